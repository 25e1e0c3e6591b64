"""Any input gives clips or one of our own errors."""

import csv
import io
import json
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import openpyxl
from hypothesis import given, settings
from hypothesis import strategies as st

from kouyin.corpus import Layout, read_corpus
from kouyin.errors import KouyinError

quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)
NAMES = ["path", "accent", "speaker", "start", "end", "channel", "client_id", "duration"]
PIECES = [*NAMES, *'\n\n\r\t,;" /\\|#\0', "a.wav", "u1", "-1", "1e999", "1:2", "²", "北", "N/A"]
soup = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join)
contents = st.binary(max_size=60) | st.builds(
    lambda header, body, encoding: f"{','.join(header)}\n{body}".encode(encoding),
    st.permutations(NAMES),
    soup,
    st.sampled_from(["utf-8", "utf-16", "gb18030"]),
)


def read(files, **layout):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        return list(read_corpus(folder, Layout(**layout)))


def survives(files, **layout):
    with suppress(KouyinError):
        for clip in read(files, **layout):
            assert clip.problem or (clip.path and (clip.start or 0) < (clip.end or float("inf")))
            assert clip.label is None or all(clip.label.split("/"))


@quick
@given(st.sampled_from(["metadata.csv", "metadata.jsonl", "spk-info.txt"]), contents)
def test_text_tables(name, content):
    survives({name: content, "train/wav/u1/a.wav": b""})


@quick
@given(st.lists(soup.map(str.encode), min_size=4, max_size=4), st.booleans())
def test_kaldi(contents, segments):
    names = ["wav.scp", "utt2spk", "spk2accent", "segments" if segments else "text"]
    survives(dict(zip(names, contents, strict=True)))


values = st.recursive(
    st.none() | st.floats() | st.sampled_from(PIECES),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=6,
)


@quick
@given(st.lists(values, max_size=3))
def test_json_values(records):
    survives({"metadata.jsonl": "\n".join(map(json.dumps, [{"path": "a"}, *records])).encode()})


def workbook_parts():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["path", "accent", "start"])
    book.active.append(["a.wav", "north", 1.5])
    book.active.merge_cells("B2:B3")
    book.save(saved)
    with zipfile.ZipFile(saved) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


PARTS = workbook_parts()


@quick
@given(st.sampled_from(sorted(PARTS)), st.integers(0, 999), st.binary(max_size=2))
def test_damaged_workbooks(part, place, damage):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as archive:
        for name, xml in PARTS.items():
            at = place % len(xml)
            archive.writestr(name, xml[:at] + damage + xml[at + 1 :] if name == part else xml)
    survives({"metadata.xlsx": saved.getvalue()})


@quick
@given(st.lists(st.sampled_from(["{label}", "{start}", "{x:2}", *"{}*?/[(.\\a"]), max_size=8))
def test_patterns(pieces):
    survives({"a/aa/a.wav": b""}, pattern="".join(pieces))


@quick
@given(
    st.lists(st.text('好a ,;\t"\n', min_size=1).map(lambda text: f"<{text}>"), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_csv_writes_is_read_back(texts, separator, quoting):
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter=separator, quoting=quoting)
    writer.writerows([["id", "text", "path"], *(["", text, "a.wav"] for text in texts)])
    assert [clip.text for clip in read({"metadata.csv": saved.getvalue().encode()})] == texts
