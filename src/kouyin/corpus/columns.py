"""Which column plays which role. Kaldi suffixes and pattern fields count as columns."""

import re
import unicodedata
from collections.abc import Sequence

from kouyin.corpus.layout import Layout
from kouyin.errors import CorpusError

# A name outranks those after the next bar; two columns of equal rank are ambiguous.
_USUAL = {
    "path": "filename path filepath audiofilepath audiopath wavpath wavfilename 路径 文件路径 "
    "音频路径 | file audio wav audiofile wavfile 文件 文件名 音频 音频文件 录音文件 "
    "| clip recording 录音",
    "id": "id | uttid utteranceid | clipid | segmentid | utt | key | 编号",
    "speaker": "speakerid spkid clientid 说话人id 说话人编号 发音人编号 | speaker spk 说话人 "
    "发音人 | speakername | talker",
    "gender": "gender | sex | 性别",
    "text": "text | sentence | transcript | transcription | 文本 | 转写",
    "start": "start starttime starts startsec startseconds begin 开始 开始时间 | startms | offset",
    "end": "end endtime ends endsec endseconds stop 结束 结束时间 | endms",
    "duration": "duration | durationms",
    "channel": "channel | 声道",
    "label": "accent accents 口音 | label dialect subdialect accentlabel 标签 方言 "
    "| region 地区 区域 | province 省份 | class category 类别",
}
_RANKS = {role: [rank.split() for rank in names.split("|")] for role, names in _USUAL.items()}
_ROLE_OF = {name: role for role, ranks in _RANKS.items() for rank in ranks for name in rank}


class LabelError(CorpusError):
    """The clips can be listed, but it is not clear where their labels are."""


class NoSuchLabelError(LabelError):
    """The corpus lacks the column that `--label` names."""


def key(name: str) -> str:
    """`Speaker ID`, `speaker_id` and `speakerId` are one name."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower()) or name.strip()


def roles_among(cells: Sequence[str], layout: Layout) -> set[str]:
    """The roles that a row would fill if it were the header."""
    known = _ROLE_OF | {key(name): role for role, name in _named(layout).items() if name}
    return {known[name] for name in map(key, cells) if name in known}


def find_columns(header: Sequence[str], layout: Layout, where: str) -> dict[str, int]:
    """Role -> position, for the roles that the header fills."""
    keys = [key(name) for name in header]
    named = _named(layout)
    taken = {key(name) for role, name in named.items() if role != "label"}
    found = {}
    for role, usual in _RANKS.items():
        option = "--label NAME" if role == "label" else f"--column {role}=NAME"
        name = named.get(role)
        if name == "":
            continue
        if name is None:
            ranks = [set(rank) - taken for rank in usual]
        else:
            ranks = [{key(name)}]
            if role == "label" and key(name) in usual[0]:
                ranks.append(set(usual[0]))
        matches = ([i for i, k in enumerate(keys) if k in rank] for rank in ranks)
        best = next(filter(None, matches), [])
        best = [i for i in best if header[i] == name] or best
        if len(best) > 1:
            rivals = " and ".join(repr(header[i]) for i in best)
            raise (LabelError if role == "label" else CorpusError)(
                f"{where}: {rivals} could each be the {role}. "
                f"Choose with {option}, or rename one of them."
            )
        if best:
            found[role] = best[0]
        elif name:
            raise (NoSuchLabelError if role == "label" else CorpusError)(
                f"{where} has no {name!r} to use as the {role}. "
                f"{option} can be: {', '.join(filter(None, header)) or 'nothing here'}."
            )
    return found


def find_label(names: Sequence[str], layout: Layout, where: str) -> str | None:
    """The name that holds labels, in a format that fixes all the other roles."""
    others = Layout(layout.label, dict.fromkeys(["path", "speaker", "start", "end"], ""))
    position = find_columns(names, others, where).get("label")
    return None if position is None else names[position]


def _named(layout: Layout) -> dict[str, str]:
    return ({} if layout.label is None else {"label": layout.label}) | dict(layout.columns)
