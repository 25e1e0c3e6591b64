"""Importers for tables of clips, and for the layouts of published corpora and toolkits."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, islice
from pathlib import Path

from kouyin.corpus.cells import AMBIGUOUS_TIME, SPLIT, Row, locate, prefix, trim
from kouyin.corpus.columns import carried, find_columns, key
from kouyin.corpus.folders import folder_rows
from kouyin.corpus.layout import Layout
from kouyin.corpus.splits import role as split_role
from kouyin.corpus.tables import FRAME, DataFrame, lines, open_table
from kouyin.words import Notice, notice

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
MANIFEST = re.compile(r"(.*manifest.*\.jsonl?|.*cuts.*\.jsonl|data\.list)(\.gz)?", re.I)
"""The usual names of NeMo's, lhotse's and WeNet's tables."""
_SPH2PIPE = re.compile(
    r"(?:\S*/)?sph2pipe((?:\s+(?:-f\s+\w+|-p|-c\s+[12]))*)\s+([^\s|;&<>$`'\"]+)\s*\|"
)


def table_rows(source: Path | DataFrame, where: str, layout: Layout) -> Iterator[Row]:
    """A table with a row for each clip. `where` is its name in messages."""
    table, file = open_table(source, layout), source if isinstance(source, Path) else Path(FRAME)
    columns = find_columns(table.header, layout.named, str(file))
    columns |= carried(table.header, layout.carry)
    if layout.label is None and "language" in table.header and "cuts" in file.name:
        columns.setdefault("label", "language")  # where lhotse's dialect recipes keep theirs
    names = {role: key(name) for role, name in columns.items()}
    times: dict[str, str] = {
        role: names[role] for role in ("start", "end", "duration") if role in names
    }
    is_common_voice = "clientid" in map(key, table.header)
    adapt = _common_voice(source, file.parent, layout, columns) if is_common_voice else None
    records = table.records(columns, "path")
    base, split, first = prefix(file.parent), "", list(islice(records, 20))
    if isinstance(source, Path):
        split = split_of(file) or _split_in(file.absolute().parent.name)
        if MANIFEST.fullmatch(file.name) or file.suffix in (".list", ".gz"):
            base = _recipe_folder([], file.parent, [fields["path"] for _, fields, _ in first])
    for number, fields, problem in chain(first, records):
        if adapt:
            adapt(fields)
        if "split" not in fields:
            folders = fields["path"].replace("\\", "/").rpartition("/")[0]
            fields["split"] = split or _split_in(folders, fields.get("speaker"))
        problem = _locate(base, fields) or problem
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


def _locate(base: str, fields: dict[str, str]) -> Notice | None:
    """Set the path. No command is run, but a plain one of sph2pipe only names a file and a side."""
    if command := _SPH2PIPE.fullmatch(fields["path"]):
        fields["path"] = command[2]
        if side := re.search(r"-c\s+(\d)", command[1]):
            fields["channel"] = str(int(side[1]) - 1)
    elif fields["path"].endswith("|"):
        return notice("row_is_command")
    fields["path"] = locate(base, fields["path"])
    return None


def _above(folder: Path) -> list[Path]:
    return [Path(os.path.normpath(folder.joinpath(*[".."] * steps))) for steps in (1, 2, 3)]


def _recipe_folder(likely: Sequence[Path], folder: Path, first: Sequence[str]) -> str:
    """A toolkit's paths start wherever its recipe ran: find the place that has the first files."""

    def is_there(base: str, fields: dict[str, str]) -> bool:
        return not _locate(base, fields) and os.path.isfile(fields["path"])  # noqa: PTH113

    places = map(prefix, [*likely, folder, *_above(folder), Path()])
    return max(places, key=lambda base: sum(is_there(base, {"path": path}) for path in first))


def split_of(file: Path) -> str:
    """The part that a table's name states, as `train.csv` and `cuts_dev.jsonl.gz` do."""
    return next(filter(SPLIT.fullmatch, re.split(r"[-_.]", file.stem)), "")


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
            return media.streams.audio[0].codec_context.rate
    except (OSError, ValueError, IndexError, av.FFmpegError):
        return None


def _common_voice(
    source: Path | DataFrame, folder: Path, layout: Layout, columns: dict[str, str]
) -> Callable[[dict[str, str]], None]:
    """Recordings lie in `clips/`, and an accent is a birthplace or else free text."""
    has_clips = (folder / "clips").is_dir()
    has_accents = key(columns.get("label", "")) in ("accent", "accents")

    @cache
    def is_relabelled() -> bool:
        rows = open_table(source, layout).records(columns, "path")
        answers = {(row.get("speaker"), row["label"]) for _, row, _ in rows if row["label"]}
        others = sorted(label for _, label in answers if not _BIRTHPLACE.search(label))
        if 2 * len(others) > len(answers):
            return True
        file = source if isinstance(source, Path) else FRAME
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
    roots = [root for root in _above(folder) if (root / "Metadata").is_dir()]
    # The directory outranks Metadata, and utt2 outranks spk2.
    files = [*(f for root in roots for f in root.glob("Metadata/spk2*")), *sorted(folder.iterdir())]
    maps = {f.name[4:]: f for f in files if re.fullmatch(r"(utt|spk)2(?!spk$|utt$)\w+", f.name)}
    label = find_columns(sorted(maps), layout.named, str(folder), ["label"]).get("label")
    label = label or ("lang" if layout.label is None else "")  # where dialect recipes keep theirs
    joined = {"speaker": folder / "utt2spk", "text": folder / "text"}
    joined |= {
        r: maps[name] for r, name in [("gender", "gender"), ("label", label)] if name in maps
    }
    joined |= {role: maps[name] for role, name in carried(maps, layout.carry).items()}
    joins = [(role, _kaldi_join(path, layout)) for role, path in joined.items()]
    first = [audio for _, _, audio in islice(_kaldi_entries(file, layout), 20)]
    base, name = _recipe_folder(roots, folder, first), folder.absolute().name
    for origin, fields, problem in _kaldi_utterances(file, where, layout):
        for role, look_up in joins:
            fields[role] = look_up(fields)
            if role == "speaker" and roots and not fields[role]:
                fields[role] = "".join(_KESPEECH_SPEAKER.findall(fields["path"])[:1])
        problem = _locate(base, fields) or problem
        yield Row(origin, fields | {"split": name if split_role(name) else ""}, problem)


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
KESPEECH = ("Tasks/ASR", "Tasks/SubdialectID")
"""The folders that list all of its clips, and those of its official split for accents."""
_KESPEECH_SPEAKER = re.compile(r"\bAudio/([^/]+)/phase\d/")
