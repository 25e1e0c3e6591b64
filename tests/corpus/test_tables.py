import datetime
import json
import tracemalloc

import openpyxl
import pytest

from kouyin.corpus import Clip, Layout, read_corpus, tables
from kouyin.errors import CorpusError, UsageError

CLEAN = "path,accent,speaker\nwav/a.wav,north,007\nwav/b.wav,南方,张三\n"
FIELDS = "path label speaker problem"
EXPECTED = [("c/wav/a.wav", "north", "007", None), ("c/wav/b.wav", "南方", "张三", None)]
SAVED = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ["gbk", "utf-8-sig", "utf-16", "utf-16-le"]},
    "unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "chinese commas": CLEAN.replace(",", "，"),
    "title": "Audio\nRecorded in May, by phone\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "empty columns": "," + CLEAN.replace("\n", ",,\n,"),
    "spaces": CLEAN.replace(",", "\u3000, "),
    "case": CLEAN.replace("north", "North").replace("speaker", "Speaker ID"),
    "chinese header": CLEAN.replace("path,accent,speaker", "文件名,口音,说话人"),
    "backslashes": CLEAN.replace("wav/", ".\\wav\\"),
    "quotes": CLEAN.replace("007", '="007"').replace("north", ' "north" '),
    "footers": CLEAN + "path,accent,speaker\n# checked\nTotal,,2\n",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_as_people_save_it(make, listed, content):
    make({"c/metadata.csv": content})
    assert listed("c", FIELDS) == EXPECTED


def test_every_field(make):
    make({"t.csv": "\nID,File,Dialect,spk,Sex,Text,Start,End,Channel\nu,/a.wav,N,1,F,好,1,2,right"})
    assert list(read_corpus("t.csv")) == [
        Clip("/a.wav", "u", "1", "n", "female", "好", 1, 2, 1, "t", "t.csv row 3")
    ]


@pytest.mark.parametrize(
    ("label", "encoding"),
    [(label, "gbk") for label in ["南", "四川", "北方", "东北", "上海", "台湾", "粤", "闽南"]]
    + [
        ("québec", "utf-8"),
        ("teë lâlü-toçsôdô", "utf-8"),
        ("厦门郑州", "utf-8"),
        ("长沙武汉", "gbk"),
        ("廣東", "gbk"),
    ],
)
def test_short_tables_are_decoded(make, listed, label, encoding):
    make({"t.csv": f"path,label\na.wav,{label}\n".encode(encoding)})
    assert listed("t.csv", "label") == [label]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
@pytest.mark.parametrize("size", range(200, 206))
def test_the_sample_may_end_within_a_character(make, listed, monkeypatch, encoding, size):
    monkeypatch.setattr(tables, "_SAMPLE_BYTES", size)
    make({"t.csv": ("path,label\n" + "a.wav,西南官话\n" * 30).encode(encoding)})
    assert listed("t.csv", "label") == ["西南官话"] * 30


def test_a_named_encoding(make, listed):
    make({"t.csv": "path,label\na.wav,臺灣\n".encode("big5")})
    assert listed("t.csv", "label", text_encoding="big5") == ["臺灣"]
    with pytest.raises(CorpusError, match="`text_encoding=`"):
        listed("t.csv", "label", text_encoding="utf-8")


@pytest.mark.parametrize("layout", [{"text_encoding": "hex"}, {"columns": {"voice": "x"}}])
def test_a_wrong_layout(layout):
    with pytest.raises(UsageError):
        Layout(**layout)


@pytest.mark.parametrize(
    ("cell", "label"),
    [(" South / Min ", "south/min"), ("ｎｏｒｔｈ。", "north"), ("e\u0301", "é"), ("nan", "nan")]
    + [(blank, None) for blank in ["", "N/A", "n / a", "NA", "NaN", "-", "#N/A", "#REF!", "未知"]],
)
def test_labels(make, listed, cell, label):
    make({"t.csv": f"path,label\na.wav,{cell}\n"})
    assert listed("t.csv", "label") == [label]


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [("90.5", 90.5), ("90,5", 90.5), ("1:30.5", 90.5), ("01:00:01,500", 3601.5), ("2 s", 2)]
    + [(grouped, 1200.5) for grouped in ["1,200.5", "1.200,5", "1\u202f200,5"]],
)
def test_times(make, listed, cell, seconds):
    make({"t.tsv": f"path\tstart\na.wav\t{cell}\n"})
    assert listed("t.tsv", "start problem") == [(seconds, None)]


def test_other_ways_to_give_a_span(make, listed):
    make(
        {
            "ms.csv": "path,start (ms),end_ms\na.wav,1500,2500\n",
            "nemo.json": '{"audio_filepath": "a.wav", "offset": 1.5, "duration": 1}',
            "de.csv": "path;start;end\na.wav;1,500;2,500\n",
        }
    )
    for name in ["ms.csv", "nemo.json", "de.csv"]:
        assert listed(name, "start end") == [(1.5, 2.5)]


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (",1,2,0", "no audio file"),
        ("a.wav,soon,2,0", "'soon' is not a time"),
        ("a.wav,1,inf,0", "not a time"),
        ('a.wav,"1,500",,0', "1.500 or 1500"),
        ("a.wav,2,1,0", "not after"),
        ("a.wav,-2,1,0", "negative"),
        ("a.wav,1,2,phone", "--column channel="),
        ("a.wav,1,5,2,0", "more cells"),
    ],
)
def test_a_bad_row_is_reported_in_place(make, listed, row, problem):
    make({"t.csv": f"path,start,end,channel\n\n{row}\nb.wav,1,2,0\n"})
    (origin, bad), (_, good) = listed("t.csv", "origin problem")
    assert problem in bad
    assert (origin, good) == ("t.csv row 3", None)


@pytest.mark.parametrize("separator", ",\t")
def test_quotation_marks_never_swallow_rows(make, listed, separator):
    rows = 'path|text|label\na.wav|"open|n\nb.wav|shut"|s\nc.wav|"two\n""lines"""|n\nd.wav|"x" y|s'
    make({"t.txt": rows.replace("|", separator)})
    assert listed("t.txt", "text label") == [
        ('"open', "n"),
        ('shut"', "s"),
        ('two\n"lines"', "n"),
        ('"x" y', "s"),
    ]


def test_choosing_columns(make, listed):
    make({"t.csv": "take,region,accent,who,channel\na.wav,south/min,south,1,web\n"})
    columns = {"path": "Take", "speaker": "who", "channel": ""}
    assert listed("t.csv", FIELDS, columns=columns) == [("a.wav", "south", "1", None)]
    assert listed("t.csv", "label", columns=columns, label="REGION") == ["south/min"]
    with pytest.raises(CorpusError, match="path=NAME"):
        listed("t.csv", "path")
    with pytest.raises(CorpusError, match=r"no 'city'.*take, region"):
        listed("t.csv", "path", columns=columns, label="city")


@pytest.mark.parametrize(
    ("header", "fix"), [("path,label,dialect", "`label=`"), ("file,wav,label", "path=NAME")]
)
def test_rival_columns(make, listed, header, fix):
    make({"t.csv": f"{header}\na.wav,b,c\n"})
    with pytest.raises(CorpusError, match=fix):
        listed("t.csv", "path")


def test_a_bare_list_of_files(make, listed):
    make({"c/list.txt": "a.wav\nb c.mp3\n"})
    assert listed("c/list.txt", "path label") == [("c/a.wav", None), ("c/b c.mp3", None)]


def test_json_lines(make, listed):
    first = json.dumps({"audio": {"path": "a.wav"}, "speaker": 7, "region": "x"})
    make({"t.jsonl": first + '\n\n{"audio": \n{"Audio": "b.wav", "accent": "N", "speaker": 1.10}'})
    assert listed("t.jsonl", "path label speaker origin problem") == [
        ("a.wav", None, "7", "t.jsonl row 1", None),
        ("", None, None, "t.jsonl row 3", "the line is not a JSON object"),
        ("b.wav", "n", "1.10", "t.jsonl row 4", None),
    ]


def test_xlsx(make, listed, monkeypatch):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Clips")
    for row in [
        ["Survey"],
        [],
        ["File", "Accent", "Speaker", "Start"],
        ["a.wav", "North", 7, datetime.time(0, 1, 30)],
        ["b.wav", None, 12.0, 1.5],
        ["c.wav", None, "008"],
    ]:
        sheet.append(row)
    sheet["C4"].number_format = "000"
    sheet.merge_cells("B4:B5")
    book.save("t.xlsx")
    assert listed("t.xlsx", "label speaker start origin") == [
        ("north", "007", 90, "t.xlsx row 4"),
        ("north", "12", 1.5, "t.xlsx row 5"),
        (None, "008", None, "t.xlsx row 6"),
    ]

    book.copy_worksheet(sheet)
    book.save("t.xlsx")
    with pytest.raises(CorpusError, match="several sheets"):
        listed("t.xlsx", "path")
    monkeypatch.setattr(tables, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(CorpusError, match="limit"):
        listed("t.xlsx", "path")


@pytest.mark.parametrize("limit", ["MAX_TABLE_BYTES", "MAX_LINE_CHARACTERS"])
def test_limits(make, listed, monkeypatch, limit):
    make({"t.csv": CLEAN})
    monkeypatch.setattr(tables, limit, 10)
    with pytest.raises(CorpusError, match="limit"):
        listed("t.csv", "path")


def test_memory_does_not_grow_with_the_table(make):
    def peak(rows):
        make({"t.csv": "path,label\n" + "".join(f"{i}.wav,north\n" for i in range(rows))})
        tracemalloc.start()
        assert sum(1 for _ in read_corpus("t.csv", Layout(text_encoding="utf-8"))) == rows
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(10_000) < peak(1000) + 100_000
