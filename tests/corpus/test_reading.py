import pytest

from kouyin.corpus import Clip, Layout, read_corpora, read_inputs
from kouyin.errors import CorpusError, UsageError

LABELS = "path,label\n1.wav,north\n2.wav,south/min\n3.wav,south/wu\n4.wav,sichuan\n5.wav,\n"


@pytest.mark.parametrize(
    ("layout", "labels"),
    [
        ({"keep": ["South"]}, ["south/min", "south/wu"]),
        ({"drop": ["south", "sichuan"]}, ["north", None]),
        ({"keep": ["south"], "drop": ["south/wu"]}, ["south/min"]),
        ({"merge": {"south": "south"}}, ["north", "south", "south", "sichuan", None]),
        (
            {"merge": {"sichuan": "South/SW", "yunnan": "south/sw"}, "keep": ["south/sw"]},
            ["south/sw"],
        ),
    ],
)
def test_keep_drop_and_merge(make, listed, layout, labels):
    make({"t.csv": LABELS})
    assert listed("t.csv", "label", **layout) == labels


@pytest.mark.parametrize("layout", [{"keep": ["sou"]}, {"drop": ["sou"]}, {"merge": {"sou": "s"}}])
def test_a_choice_that_matches_nothing(make, layout):
    make({"t.csv": LABELS})
    with pytest.raises(UsageError, match=r"sou matches no label.*north, sichuan, south, south/min"):
        read_corpora(["t.csv"], Layout(**layout))


def test_several_corpora(make):
    make({"a/c/metadata.csv": "path,accent,region\n1.wav,south,south/min\n"})
    make({"b/c/metadata.csv": "path,accent\n1.wav,North\n"}, "d/east/1.wav", "e/1.wav")
    clips = read_corpora(["a/c", "b/c", "d", "e", "./d/"], Layout("region", drop=["east"]))
    assert [(clip.corpus, clip.label) for clip in clips] == [
        ("a/c", "south/min"),
        ("b/c", "north"),
        ("e", None),
    ]
    with pytest.raises(CorpusError, match="no 'region'"):
        read_corpora(["b/c", "d"], Layout("region"))


@pytest.mark.parametrize(
    ("source", "cause"),
    [("gone", "no corpus"), ("a.wav", "not a corpus"), ("t.xls", "xlsx or CSV"), ("e", "no rec")],
)
def test_what_is_no_corpus(make, source, cause):
    make("a.wav", "t.xls", "e/readme.md")
    with pytest.raises(CorpusError, match=cause):
        read_corpora([source])


def test_inputs_keep_their_spelling():
    given = ["./a.wav", "gone.csv", "x" * 5000, "", "a//b"]
    assert list(read_inputs(given)) == [Clip(path) for path in given]


@pytest.mark.parametrize("label", [None, "city"])
def test_label_trouble_does_not_stop_identify(make, label):
    make({"t.csv": "path,label,dialect,speaker\na.wav,x,y,7\n"}, "d/2024/05/01/b.wav")
    clips = read_inputs(["t.csv", "d"], Layout(label))
    assert [(clip.path, clip.speaker) for clip in clips] == [
        ("a.wav", "7"),
        ("d/2024/05/01/b.wav", None),
    ]


def test_a_transcript_among_the_inputs_is_one_bad_input(make):
    make({"a.txt": "你好"})
    bad, good = read_inputs(["a.txt", "a.wav"])
    assert (bad.path, bool(bad.problem), good) == ("a.txt", True, Clip("a.wav"))
