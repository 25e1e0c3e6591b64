"""Which column plays which role. Kaldi suffixes and pattern fields count as columns."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from kouyin.corpus.cells import LabelError
from kouyin.errors import CorpusError
from kouyin.words import notice

# A name outranks those after the next bar; two columns of equal rank are ambiguous.
_USUAL = {
    "path": "filename path filepath audiofilepath audiopath wavpath wavfilename 路径 文件路径 "
    "音频路径 | file audio wav audiofile wavfile 文件 文件名 音频 音频文件 录音文件 "
    "| clip recording 录音 | 档名 档案名称 档案路径 音档 档案",
    "id": "id | uttid utteranceid | clipid | segmentid | utt | key | 编号",
    "speaker": "speakerid spkid clientid 说话人id 说话人编号 发音人编号 | speaker spk 说话人 "
    "发音人 | speakername | talker | 语者 说话者",
    "gender": "gender | sex | 性别",
    "text": "text | sentence | transcript | transcription | txt | 文本 | 转写",
    "start": "start starttime starts startsec startseconds begin 开始 开始时间 | startms | offset "
    "| startsample",
    "end": "end endtime ends endsec endseconds stop 结束 结束时间 | endms | endsample",
    "duration": "duration | durationms",
    "channel": "channel | 声道",
    "split": "split",
    "label": "accent accents 口音 | label dialect subdialect accentlabel 标签 方言 | 腔调 "
    "| region 地区 区域 | province 省份 | class category 类别",
}
_RANKS = {role: [rank.split() for rank in names.split("|")] for role, names in _USUAL.items()}
_ROLE_OF = {name: role for role, ranks in _RANKS.items() for rank in ranks for name in rank}
_SIMPLIFIED = str.maketrans(
    "徑頻錄檔稱編號說説話發語別轉寫開時間結聲標籤簽調區類計總",
    "径频录档称编号说说话发语别转写开时间结声标签签调区类计总",
)


class NoSuchLabelError(LabelError):
    """The corpus lacks the column that was named as the label."""


@lru_cache(4096)
def key(name: str) -> str:
    """`Speaker ID`, `speaker_id` and `speakerId` are one name, as are `說話人` and `说话人`."""
    plain = unicodedata.normalize("NFKC", name).lower().translate(_SIMPLIFIED)
    return re.sub(r"[\W_]", "", plain) or name.strip()


def roles_among(cells: Sequence[str], named: Mapping[str, str]) -> set[str]:
    """The roles that a row would fill if it were the header."""
    known = _ROLE_OF | {key(name): role for role, name in named.items() if name}
    return {known[name] for name in map(key, cells) if name in known}


def carried(header: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """`input.NAME` -> column, for those of `names` that the header has."""
    columns = {key(column): column for column in header}
    return {f"input.{name}": columns[key(name)] for name in names if key(name) in columns}


def role_of(name: str) -> str:
    return _ROLE_OF.get(key(name), "")


def find_columns(
    header: Sequence[str], named: Mapping[str, str], where: str, roles: Iterable[str] = _RANKS
) -> dict[str, str]:
    """Role -> column, for those of `roles` that the header fills."""
    taken = {key(name) for role, name in named.items() if role != "label"}
    found = {}
    for role in roles:
        name, usual, is_label = named.get(role), _RANKS[role], role == "label"
        if name == "":
            continue
        ranks = [set(rank) - taken for rank in usual] if name is None else [{key(name)}]
        if is_label and name and key(name) in usual[0]:  # Common Voice renamed accent to accents
            ranks.append(set(usual[0]))
        matches = ([cell for cell in header if key(cell) in rank] for rank in ranks)
        best = next(filter(None, matches), [])
        best = [cell for cell in best if cell == name] or best
        option = notice("label_option") if is_label else notice("column_option", role=role)
        facts = {"where": where, "role": role, "choice": option}
        if len(best) > 1:
            rivals = notice("rival_columns", names=", ".join(best), **facts)
            raise (LabelError if is_label else CorpusError)(rivals)
        if best:
            found[role] = best[0]
        elif name:
            names = ", ".join(filter(None, header)) or "-"
            absent = notice("no_such_column", name=name, names=names, **facts)
            raise (NoSuchLabelError if is_label else CorpusError)(absent)
    return found
