from pathlib import Path

import pytest

from kouyin.errors import CorpusError, UsageError


def test_accent_and_speaker_folders(make, listed):
    make("c/North/007/b.WAV", "c/North/007/a.mp4", "c/south/x.pcm")
    make("c/.DS_Store", "c/south/._x.wav", "c/south/Thumbs.db", "c/south/x.TextGrid")
    make("c/__MACOSX/south/x.wav", {"c/notes.csv": "path,text\nsouth/x.pcm,你好\n"})
    assert listed("c", "path label speaker corpus") == [
        ("c/North/007/a.mp4", "north", "007", "c"),
        ("c/North/007/b.WAV", "north", "007", "c"),
        ("c/south/x.pcm", "south", None, "c"),
    ]


def test_a_flat_folder_is_unlabelled(make, listed):
    make("a.wav", "clips/b.wav")
    assert listed(".", "path label") == [("a.wav", None), ("clips/b.wav", None)]


def test_links_are_followed_but_not_in_circles(make, listed):
    make("elsewhere/a.wav", "c/notes.md")
    Path("c/north").symlink_to("../elsewhere")
    Path("elsewhere/back").symlink_to("../c")
    assert listed("c", "path") == ["c/north/a.wav"]


@pytest.mark.parametrize("pattern", [None, "{label}/*/{speaker}/**/{label}_*.pcm"])
def test_iflytek(make, listed, pattern):
    make("c/hefei/train/speaker01/hefei_1.pcm", "c/hefei/dev/speaker31/long/hefei_2.pcm")
    make("c/kejia/train/speaker01/kejia_1.pcm")
    assert listed("c", "label speaker person", pattern=pattern) == [
        ("hefei", "speaker31", "speaker31"),
        ("hefei", "hefei/speaker01", "speaker01"),
        ("kejia", "kejia/speaker01", "speaker01"),
    ]


def test_deep_folders_need_a_pattern(make, listed):
    make("c/south/min/s1/a.wav")
    with pytest.raises(CorpusError, match="`pattern=`"):
        listed("c", "label")
    assert listed("c", "label speaker", pattern="{label}/{label}/{speaker}/*") == [
        ("south/min", "s1")
    ]


def test_fields_within_a_name(make, listed):
    make("c/CQF001_12.dat", "c/readme.dat")
    pattern = "{city:2}{gender:1}{speaker}_*.dat"
    assert listed("c", "label gender speaker", pattern=pattern, label="city") == [
        ("cq", "female", "001")
    ]


def test_a_pattern_that_does_not_fit(make, listed):
    make("c/north/a.wav")
    with pytest.raises(CorpusError, match=r"north/a\.wav"):
        listed("c", "path", pattern="{label}/{speaker}/*")
    with pytest.raises(UsageError, match="stray"):
        listed("c", "path", pattern="{label/*")


def test_splits_with_a_table_each(make, listed):
    make({f"c/{split}/metadata.csv": "file_name,label\na.wav,n\n" for split in ["train", "test"]})
    assert listed("c", "path origin") == [
        ("c/test/a.wav", "test/metadata.csv row 2"),
        ("c/train/a.wav", "train/metadata.csv row 2"),
    ]


def test_a_labelled_table_under_any_name(make, listed):
    make("c/a.wav", {"c/标注.csv": "path,accent\na.wav,north\n"})
    make({"c/results.csv": "path,accent,speech_seconds\nc/a.wav,south,3\n"})
    assert listed("c", "label") == ["north"]
    make({"c/old.csv": "path,accent\na.wav,south\n"})
    with pytest.raises(CorpusError, match=r"old\.csv and 标注"):
        listed("c", "label")
