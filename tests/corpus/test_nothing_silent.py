"""What a corpus says is read, or the user hears why not."""

import wave
import zipfile
from pathlib import Path

import openpyxl
import pytest

from kouyin.corpus import Layout, corpus_names, read_corpora, read_inputs
from kouyin.errors import CorpusError, UsageError


@pytest.fixture
def told(caplog):
    """The facts of each logged notice, by its reason."""
    return lambda: {r.msg.reason: r.msg.facts for r in caplog.records if str(r.msg)}


def test_none_is_a_label_but_no_speaker_or_gender(make, listed):
    make({"t.csv": "path,label,speaker,gender\na.wav,无,无,无\nb.wav,None,none,none\n"})
    assert listed("t.csv", "label speaker gender") == [("无", None, None), ("none", None, None)]
    assert listed("t.csv", "label", keep=["none"]) == ["none"]


@pytest.mark.parametrize(
    ("accents", "labels"),
    [
        (["north", "south", "310000"], ["north", "south", "shanghai"]),
        (["出生地：臺北市", "new_taipei_city", "出生地：其他"], ["taiwan", "taiwan", None]),
        (["出生地：高雄市,有點口音", "台灣國語", "出生地：香港"], ["taiwan", None, "hong-kong"]),
    ],
)
def test_common_voice_accents(make, listed, accents, labels):
    rows = [f"{n}\tcommon_voice_zh-CN_{n}.mp3\t{accent}\n" for n, accent in enumerate(accents)]
    make({"validated.tsv": "client_id\tpath\taccents\n" + "".join(rows)})
    assert listed(".", "label") == labels


def test_people_named_like_packaging(make, listed):
    make("c/train/north/Long/a.wav", "c/train/south/Dev/wav/a.wav", "c/dev/south/Wei/long/a.wav")
    assert listed("c", "speaker split") == [("Wei", "dev"), ("Long", "train"), ("Dev", "train")]


def test_a_label_that_one_corpus_lacks(make, told):
    make({"t.csv": "path,city\na.wav,x\n"}, "d/north/a.wav")
    assert [clip.label for clip in read_corpora(["t.csv", "d"], Layout("city"))] == ["x", "north"]
    assert told()["usual_labels_used"] == {"corpus": "d", "name": "city"}
    assert len(list(read_inputs(["d"], Layout("city")))) == 1
    assert told()["labels_left_out"]["cause"].facts["name"] == "city"


PEOPLE = [("007", "北方", "male"), ("G2", "南方", "female"), ("G3", None, None)]


@pytest.mark.parametrize("above", ["", "batch1/", "wav/train/x/y/"])
@pytest.mark.parametrize(
    "table",
    [
        {"c/说话人信息.csv": "说话人,性别,口音\n007,男,北方\ng2,女,南方\n".encode("gbk")},
        {"c/SPKINFO.txt": "SPKID\tGender\tDialect\n007\tmale\t北方\nG2\tfemale\t南方\n"},
        {"c/metadata.csv": "ID,sex,accent\n007,m,北方\nG2,f,南方\n"},
    ],
)
def test_a_table_of_speakers_is_joined(make, listed, told, table, above):
    make(table, *(f"c/{above}{name}/a.wav" for name, _, _ in PEOPLE))
    assert listed("c", "speaker label gender") == PEOPLE
    assert told()["speakers_not_in_table"]["example"] == "G3"
    assert "files_passed_over" not in told()


def test_a_table_of_speakers_beside_one_of_clips(make, listed):
    make({"c/metadata.csv": "path,speaker\na.wav,1\n", "c/who.csv": "spk,accent,city\n1,n,x\n"})
    make({"d/wav.scp": "u a.wav\n", "d/utt2spk": "u 1\n"}, "e/1_a.wav")
    assert listed("c", "speaker label") == [("1", "n")]
    assert listed("c", "label", label="city") == ["x"]
    assert listed("d", "label", speaker_table=Path("c/who.csv")) == ["n"]
    assert listed("e", "label", speaker_table="c/who.csv", pattern="{speaker}_*") == ["n"]


def test_speaker_folders_never_become_labels(make, listed, told):
    make({"c/who.csv": "speaker,home\nS1,x\n"}, "c/S1/a.wav", "c/north/S2/a.wav")
    assert listed("c", "speaker label") == [("S1", None), ("S2", "north")]
    assert "home" in told()["speaker_table_without_labels"]["names"]
    assert listed("c", "speaker label", label="home") == [("S1", "x"), ("S2", None)]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"c/metadata.xls": ""}, "xlsx or CSV"),
        ({"c/metadata.parquet": ""}, "damaged"),
        ({"c/speakers.xls": ""}, "xlsx or CSV"),
        ({"c/speakers.xlsx": "x"}, "damaged"),
        ({"c/who.csv": "speaker,accent\n7,n\n"}, "leading zeros"),
        ({"c/who.csv": "speaker,accent\n007,n\n007,s\n"}, "row 3.*another label"),
    ],
)
def test_a_table_that_cannot_be_used_stops_all_but_identify(make, listed, told, table, cause):
    make(table, "c/007/a.wav")
    with pytest.raises(CorpusError, match=cause):
        listed("c", "label")
    assert [clip.path for clip in read_inputs(["c"])] == ["c/007/a.wav"]
    assert "labels_left_out" in told()


def test_files_passed_over_are_counted(make, listed, told):
    make("c/a.sln", "c/b.VOX", "c/a.txt", "c/x/b.txt", "c/c.xyz", "c/.DS_Store", "c/Thumbs.db")
    make({"c/notes.csv": "when,what\n1,2\n"})
    assert listed("c", "path") == ["c/a.sln", "c/b.VOX"]
    assert told()["files_passed_over"]["kinds"] == "2 .txt, 1 .xyz, 1 .csv"
    assert told()["tables_passed_over"]["names"] == "notes.csv"


def test_chinese_encodings_and_headers(make, listed):
    def table(first, second):
        return "檔名,口音,說話人\n" + "".join(
            f"{n}.wav,{first},1\n{n}.mp3,{second},2\n" for n in range(9)
        )

    make(
        {
            "big5.csv": table("高雄", "新竹").encode("big5"),
            "gbk.csv": table("粤", "闽").encode("gbk"),
        }
    )
    assert listed("gbk.csv", "label speaker")[:2] == [("粤", "1"), ("闽", "2")]
    assert listed("big5.csv", "label", text_encoding="big5")[:2] == ["高雄", "新竹"]
    with pytest.raises(CorpusError, match=r"Big5.*text_encoding"):
        listed("big5.csv", "label")


def test_speechbrain_counts_samples(make, listed):
    rows = "1,9.5,a.wav,8000,32000\n2,2.0,a.wav,1,3\n3,1,gone.wav,0,8000\n"
    make({"t.csv": "ID,duration,wav,start,stop\n" + rows})
    with wave.open("a.wav", "wb") as audio:
        audio.setparams((1, 2, 8000, 0, "NONE", ""))
        audio.writeframes(bytes(1600))
    samples, seconds, gone = listed("t.csv", "start end problem")
    assert (samples, seconds) == ((1, 4, None), (1, 3, None))
    assert "samples" in gone[2]


def test_ids_that_repeat_a_clips_name_are_no_speakers(make, listed, told):
    make({"k/wav.scp": "u1 a.wav\nu2 b.wav\n", "k/utt2spk": "u1 u1\nu2 u2\n"})
    make({"k/spk2accent": "u1 n\nu2 s\n", "t.csv": "path,speaker\nx/Li.wav,Li\nb.wav,b.wav\n"})
    assert listed("k", "speaker label") == [(None, "n"), (None, "s")]
    assert told()["speakers_repeat_names"]["count"] == 2
    assert listed("t.csv", "speaker") == [None, None]
    assert listed("k", "speaker", columns={"speaker": "utt2spk"}) == ["u1", "u2"]
    assert listed("t.csv", "speaker", columns={"speaker": "speaker"}) == ["Li", "b.wav"]


def test_an_id_may_match_by_chance(make, listed):
    make({"t.csv": "id,path,speaker\n1,1.wav,1\n2,2.wav,1\n3,3.wav,2\n"})
    assert listed("t.csv", "speaker") == ["1", "1", "2"]


def test_files_named_in_a_table_of_speakers(make, listed):
    make({"c/who.csv": "speaker,accent\nLi,n\n"}, "c/Li.wav")
    assert listed("c", "speaker label") == [(None, "n")]
    assert listed("c", "speaker label", columns={"speaker": "speaker"}) == [("Li", "n")]


def test_splits(make, listed):
    make({"a.csv": "path,split\na.wav,Dev\n", "test.csv": "path\na.wav\n"})
    make({"b.csv": "path,speaker\ntrain/a.wav,1\nDev/a.wav,Dev\n/home/dev/a.wav,1\n"})
    make({"k/train_phase1/wav.scp": "u a.wav\n", "c/test/metadata.csv": "path\na.wav\n"})
    sources = ["a.csv", "test.csv", "b.csv", "k", "c"]
    splits = [clip.split for clip in read_corpora(sources)]
    assert splits == ["dev", "test", "train", None, None, "train_phase1", "test"]


def test_corpus_names_are_short_and_distinct(make, tmp_path):
    sources = [tmp_path / name for name in ["a/c", "b/c", "x/b/c", "d"]]
    make(*(f"{source}/1.wav" for source in sources))
    names = ["a/c", "b/c", "b/c-2", "d"]
    assert [clip.corpus for clip in read_corpora(sources)] == names
    assert [corpus_names(reversed(sources))[source.resolve()] for source in sources] == names


def test_a_label_too_deep(make, listed):
    deep = "a/" * 10_000
    make({"deep.csv": f"path,label\na.wav,{deep}\n", "t.csv": "path,label\na.wav,n\n"})
    with pytest.raises(CorpusError, match=r"row 2.*16 levels"):
        listed("deep.csv", "label")
    with pytest.raises(UsageError, match="16 levels"):
        listed("t.csv", "label", merge={"n": deep})


@pytest.mark.parametrize(
    "rows",
    [
        ("<row>" + "<c/>" * 1000 + "</row>") * 3000,
        "".join(f'<row r="{n}"><c r="XFD{n}"/></row>' for n in range(2, 5000)),
    ],
    ids=["written", "implied"],
)
def test_a_workbook_of_empty_cells(make, listed, rows):
    book = openpyxl.Workbook()
    book.active.append(["path"])
    book.save("a.xlsx")
    with zipfile.ZipFile("a.xlsx") as old, zipfile.ZipFile("t.xlsx", "w", 8) as new:
        for name in old.namelist():
            new.writestr(
                name, old.read(name).decode().replace("</sheetData>", f"{rows}</sheetData>")
            )
    with pytest.raises(CorpusError, match="empty cells"):
        listed("t.xlsx", "path")
