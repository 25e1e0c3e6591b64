"""What sets Common Voice's tables apart: a `clips` folder, and birthplaces as codes."""

import re

# The first two digits of China's administrative division codes (GB/T 2260).
PROVINCES = {
    "11": "beijing", "12": "tianjin", "13": "hebei", "14": "shanxi", "15": "inner-mongolia",
    "21": "liaoning", "22": "jilin", "23": "heilongjiang",
    "31": "shanghai", "32": "jiangsu", "33": "zhejiang", "34": "anhui", "35": "fujian",
    "36": "jiangxi", "37": "shandong",
    "41": "henan", "42": "hubei", "43": "hunan", "44": "guangdong", "45": "guangxi", "46": "hainan",
    "50": "chongqing", "51": "sichuan", "52": "guizhou", "53": "yunnan", "54": "tibet",
    "61": "shaanxi", "62": "gansu", "63": "qinghai", "64": "ningxia", "65": "xinjiang",
    "71": "taiwan", "81": "hong-kong", "82": "macau",
}  # fmt: skip
SPEAKER_COLUMN = "client_id"
_CODE = re.compile(r"^(\d\d)0000(?:\.0+)?$|出生地\s*[：:]\s*(\d\d)")


def adapt(fields: dict[str, str], *, accents: bool, clips_folder: bool) -> None:
    """Turn one row's fields into those of an ordinary table."""
    path = fields["path"]
    if clips_folder and path and "/" not in path and "\\" not in path:
        fields["path"] = f"clips/{path}"
    if not accents:
        return
    if code := _CODE.search(fields["label"]):
        fields["label"] = PROVINCES.get(code[1] or code[2], "")
    elif "zh-CN" in path and fields["label"].lower() not in PROVINCES.values():
        fields["label"] = ""  # free text would make a label of each contributor
