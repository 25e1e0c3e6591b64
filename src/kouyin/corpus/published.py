"""Importers for tables of clips, and for the layouts of published corpora and toolkits."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path

from kouyin.corpus.cells import AMBIGUOUS_TIME, SPLIT, Row, locate, prefix, trim
from kouyin.corpus.columns import find_columns, key
from kouyin.corpus.folders import folder_rows
from kouyin.corpus.layout import Layout
from kouyin.corpus.tables import lines, open_table
from kouyin.words import notice

_LOG = logging.getLogger("kouyin")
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
_BIRTHPLACE = re.compile(
    r"^(\d\d)0000(?:\.0+)?$|出生地\s*[：:]\s*(?:(\d\d)|(香港)|(?P<taiwan>[臺台][北中南東]|新[北竹]"
    r"|基隆|桃園|苗栗|彰化|南投|雲林|嘉義|高雄|屏東|宜蘭|花蓮|澎湖|金門|連江))?"
    r"|^(?P<old>(?:new_)?taipei|keelung|taoyuan|hsinchu|miaoli|taichung|changhua|nantou|yunlin|chiayi"
    r"|tainan|kaohsiung|pingtung|yilan|hualien|taitung|penghu|kinmen|lienchiang)_(?:city|county)$"
)


def table_rows(file: Path, where: str, layout: Layout) -> Iterator[Row]:
    """A table with a row for each clip. `where` is its name in messages."""
    table = open_table(file, layout)
    columns = find_columns(table.header, layout.named, str(file))
    names = {role: key(name) for role, name in columns.items()}
    times: dict[str, str] = {
        role: names[role] for role in ("start", "end", "duration") if role in names
    }
    adapt = _common_voice(file, layout, columns) if "clientid" in map(key, table.header) else None
    base, split = prefix(file.parent), _split_in(f"{file.stem}/{file.absolute().parent.name}")
    for number, fields, problem in table.records(columns, "path"):
        if adapt:
            adapt(fields)
        if "split" not in fields:
            folders = fields["path"].replace("\\", "/").rpartition("/")[0]
            fields["split"] = split or _split_in(folders, fields.get("speaker"))
        fields["path"] = locate(base, fields["path"])
        in_samples = bool(times) and _counts_samples(fields, times)
        for role, name in times.items():
            if table.decimal_comma and AMBIGUOUS_TIME.fullmatch(fields[role]):
                fields[role] = fields[role].replace(",", ".")
            if name.endswith("ms"):
                fields[role] = fields[role].removesuffix("ms") + "ms"
            elif in_samples and role != "duration" and fields[role].isdecimal():
                if rate := _sample_rate(fields["path"]):
                    fields[role] = str(float(fields[role]) / rate)
                else:
                    problem = problem or notice("row_in_samples")
        yield Row(f"{where} row {number}", fields, problem)


@lru_cache(4096)
def _split_in(folders: str, speaker: str | None = None) -> str:
    """The split that a relative path names. In an absolute one, `dev` may be anything."""
    names = [] if folders[:1] == "/" or ":" in folders else folders.split("/")
    return next((name for name in names if SPLIT.fullmatch(name) and name != speaker), "")


def _counts_samples(fields: dict[str, str], times: dict[str, str]) -> bool:
    """SpeechBrain's `start` and `stop` are samples: as seconds, they would outlast `duration`."""
    if times.get("end") != "stop":
        return any(name.endswith("sample") for name in times.values())
    try:
        return int(fields["end"]) - int(fields["start"]) > float(fields["duration"]) + 1
    except (KeyError, ValueError):
        return False


@lru_cache(16)
def _sample_rate(path: str) -> int | None:
    import av

    try:  # from an open file, with no protocol allowed, so that nothing is fetched
        offline = {"protocol_whitelist": "none"}
        with Path(path).open("rb") as file, av.open(file, "r", options=offline) as media:
            return media.streams.audio[0].rate
    except (OSError, ValueError, IndexError, av.FFmpegError):
        return None


def _common_voice(
    file: Path, layout: Layout, columns: dict[str, str]
) -> Callable[[dict[str, str]], None]:
    """Recordings lie in `clips/`, and an accent is a birthplace or else free text."""
    has_clips = (file.parent / "clips").is_dir()
    has_accents = key(columns.get("label", "")) in ("accent", "accents")

    @cache
    def is_relabelled() -> bool:
        rows = open_table(file, layout).records(columns, "path")
        answers = {(row.get("speaker"), row["label"]) for _, row, _ in rows if row["label"]}
        others = sorted(label for _, label in answers if not _BIRTHPLACE.search(label))
        if 2 * len(others) > len(answers):
            return True
        _LOG.warning(notice("free_text_accents", file=str(file), example=others[0]))
        return False

    def adapt(fields: dict[str, str]) -> None:
        if has_clips and re.fullmatch(r"[^/\\]+", fields["path"]):
            fields["path"] = f"clips/{fields['path']}"
        if not (has_accents and (label := fields["label"])):
            return
        if place := _BIRTHPLACE.search(label):
            code = "71" if place["taiwan"] or place["old"] else "81" if place[3] else ""
            fields["label"] = PROVINCES.get(place[1] or place[2] or code, "")
        elif label.lower() not in PROVINCES.values() and not is_relabelled():
            fields["label"] = ""  # free text would make a label of each contributor

    return adapt


def aishell3_rows(file: Path, where: str, layout: Layout) -> Iterator[Row]:
    """`spk-info.txt`, which has no header, beside `{train,test}/wav/SPEAKER/*.wav`."""
    header = ("speaker", "age", "gender", "accent")
    label = find_columns(header, layout.named, str(file), ["label"]).get("label", "")
    speakers = {
        cells[0]: (f"{where} row {number}", dict(zip(header, cells, strict=True)))
        for number, line in enumerate(lines(file, layout), 1)
        if len(cells := trim(line).split()) == len(header)
    }
    for _, fields, problem in folder_rows(file.parent, Layout(label="", speaker_table=file)):
        speaker = Path(fields["path"]).parent.name
        origin, known = speakers.get(speaker, (where, {}))
        if label and not known:
            problem = problem or notice("row_without_speaker_info", speaker=speaker)
        fields |= known | {"speaker": speaker, "label": known.get(label, "")}
        yield Row(origin, fields, problem)


def kaldi_rows(file: Path, where: str, layout: Layout) -> Iterator[Row]:
    """A data directory's `wav.scp` and the files beside it. KeSpeech adds `Metadata/` above."""
    folder = file.parent
    above = [Path(os.path.normpath(folder.joinpath(*[".."] * steps))) for steps in (1, 2, 3)]
    roots = [root for root in above if (root / "Metadata").is_dir()]
    # The directory outranks Metadata, and utt2 outranks spk2.
    files = [*(f for root in roots for f in root.glob("Metadata/spk2*")), *sorted(folder.iterdir())]
    maps = {f.name[4:]: f for f in files if re.fullmatch(r"(utt|spk)2(?!spk$|utt$)\w+", f.name)}
    label = find_columns(sorted(maps), layout.named, str(folder), ["label"]).get("label")
    label = label or ("lang" if layout.label is None else "")  # where dialect recipes keep theirs
    joined = {"speaker": folder / "utt2spk", "text": folder / "text"}
    joined |= {
        r: maps[name] for r, name in [("gender", "gender"), ("label", label)] if name in maps
    }
    joins = [(role, _kaldi_join(path, layout)) for role, path in joined.items()]

    # Paths are relative to wherever the recipe ran: find the place that has the first files.
    first = [audio for _, _, audio in islice(_kaldi_entries(file, layout), 20)]
    base = max(
        map(prefix, [*roots, folder, *above, Path()]),
        key=lambda base: sum(os.path.isfile(locate(base, audio)) for audio in first),  # noqa: PTH113
    )
    name = folder.absolute().name
    split = name if SPLIT.fullmatch(re.split("[-_]", name)[0]) else ""  # as train_phase1
    for origin, fields, problem in _kaldi_utterances(file, where, layout):
        for role, look_up in joins:
            fields[role] = look_up(fields)
        if fields["path"].endswith("|"):
            problem = notice("row_is_command")
        else:
            fields["path"] = locate(base, fields["path"])
        yield Row(origin, fields | {"split": split}, problem)


def _kaldi_utterances(file: Path, where: str, layout: Layout) -> Iterator[Row]:
    if not (segments := file.with_name("segments")).is_file():
        for number, name, audio in _kaldi_entries(file, layout):
            yield Row(f"{where} row {number}", {"id": name, "path": audio})
        return
    recordings = {name: audio for _, name, audio in _kaldi_entries(file, layout)}
    where = where.removesuffix(file.name) + segments.name
    for number, name, rest in _kaldi_entries(segments, layout):
        recording, *span = rest.split() or [""]
        problem = None if recording in recordings else notice("row_no_recording", name=recording)
        fields = {"id": name, "path": recordings.get(recording, "")}
        fields.update(zip(["start", "end", "channel"], span, strict=False))
        whole = len(span) in (2, 3)
        yield Row(f"{where} row {number}", fields, problem if whole else notice("row_bad_segment"))


def _kaldi_entries(file: Path, layout: Layout) -> Iterator[tuple[int, str, str]]:
    for number, line in enumerate(lines(file, layout) if file.is_file() else (), 1):
        name, *rest = trim(line).split(None, 1) or ["#"]
        if name != "#":
            yield number, name, "".join(rest)


def _kaldi_join(file: Path, layout: Layout) -> Callable[[dict[str, str]], str]:
    """Kaldi sorts its files alike, so reading along holds only the entries that are out of step."""
    entries = ((name, value) for _, name, value in _kaldi_entries(file, layout))
    if file.name.startswith("spk2"):
        by_speaker = dict(entries)
        return lambda fields: by_speaker.get(fields["speaker"], "")
    passed: dict[str, str] = {}

    def look_up(fields: dict[str, str]) -> str:
        while fields["id"] not in passed and (entry := next(entries, None)):
            passed[entry[0]] = entry[1]
        return passed.pop(fields["id"], "")

    return look_up


IMPORTERS = {"wav.scp": kaldi_rows, "spk-info.txt": aishell3_rows, "validated.tsv": table_rows}
"""By the name of the file that marks the layout. Any other file is read by `table_rows`."""
KESPEECH = "Tasks/ASR/*/wav.scp"
