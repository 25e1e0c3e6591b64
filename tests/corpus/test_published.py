"""Kaldi directories and the published corpora, laid out as they are downloaded."""

import re
from pathlib import Path

import pytest

from kouyin.corpus.published import PROVINCES
from kouyin.errors import CorpusError


def test_kaldi_segments(make, listed):
    make(
        "audio/a b.wav",
        {
            "data/train/wav.scp": "r1 audio/a b.wav\r\nr2 touch ran |\r\n",
            "data/train/segments": "u1 r1 0.5 2\nu2 r1 3 -1\n\nu3 r2 0 1\nu4 r9 0 1\nu5 r1\n",
            "data/train/utt2spk": "u2 008\nu1 007\n",
            "data/train/spk2gender": "007 m\n008 f\n",
            "data/train/spk2accent": "007 North\n008 south\n",
            "data/train/utt2lang": "u1 zh\nu2 zh\n",
            "data/train/text": "u2 你好 吗\n",
        },
    )
    assert listed("data/train", "path id speaker label gender start end text")[:2] == [
        ("audio/a b.wav", "u1", "007", "north", "male", 0.5, 2, None),
        ("audio/a b.wav", "u2", "008", "south", "female", 3, None, "你好 吗"),
    ]
    bad = listed("data/train/wav.scp", "origin problem")[2:]
    assert [origin for origin, _ in bad] == [f"segments row {row}" for row in (4, 5, 6)]
    for (_, problem), cause in zip(bad, ["shell command", "'r9'", "a start"], strict=True):
        assert cause in problem
    assert not Path("ran").exists()


def test_kaldi_utt2lang(make, listed):
    make({"d/wav.scp": "u1 /a.wav\n", "d/utt2lang": "u1 minnan\n"})
    assert listed("d", "path label speaker") == [("/a.wav", "minnan", None)]


@pytest.mark.parametrize("source", ["ke", "ke/Tasks/ASR/test"])
def test_kespeech(make, listed, source):
    make(
        {
            "ke/Tasks/ASR/test/wav.scp": "1_a Audio/1/phase1/1_a.wav\n1_b Audio/1/phase1/1_b.wav\n",
            "ke/Tasks/ASR/test/utt2spk": "1_a 1\n1_b 1\n",
            "ke/Tasks/ASR/test/utt2subdialect": "1_a Mandarin\n1_b Southwestern\n",
            "ke/Metadata/spk2city": "1 Chengdu\n",
            "ke/Metadata/spk2gender": "1 Female\n",
        }
    )
    assert listed(source, "path speaker label gender") == [
        ("ke/Audio/1/phase1/1_a.wav", "1", "mandarin", "female"),
        ("ke/Audio/1/phase1/1_b.wav", "1", "southwestern", "female"),
    ]
    assert listed(source, "label", label="city") == ["chengdu"] * 2
    with pytest.raises(CorpusError, match="city, gender, subdialect"):
        listed(source, "label", label="town")


@pytest.mark.parametrize(
    ("column", "accent", "gender"),
    [("accent", "310000", "male"), ("accents", "出生地：31 上海市,有点口音", "male_masculine")],
)
def test_common_voice(make, listed, column, accent, gender):
    table = (
        f"client_id\tpath\tsentence\tgender\t{column}\n"
        f'a\tcommon_voice_zh-CN_1.mp3\t"你好\t{gender}\t{accent}\n'
        'b\tcommon_voice_zh-CN_2.mp3\t"好"\t\t普通话\n'
    )
    make("cv/zh-CN/clips/x.mp3", {"cv/zh-CN/validated.tsv": table, "cv/zh-CN/test.tsv": table})
    for source in ["cv", "cv/zh-CN", "cv/zh-CN/test.tsv"]:
        assert listed(source, "path speaker label gender text", label="accent") == [
            ("cv/zh-CN/clips/common_voice_zh-CN_1.mp3", "a", "shanghai", "male", '"你好'),
            ("cv/zh-CN/clips/common_voice_zh-CN_2.mp3", "b", None, None, '"好"'),
        ]


def test_the_documented_merge_names_real_provinces():
    page = (Path(__file__).parents[2] / "docs/corpora.md").read_text(encoding="utf-8")
    block = page.partition("### Provinces into regions")[2]
    names = ",".join(re.findall(r"--merge (\S+)=", block)).split(",")
    assert len(names) == len(set(names)) > 20
    assert set(names) <= set(PROVINCES.values())


def test_aishell3(make, listed):
    info = "# name; age group; gender; accent\n#\n\nS1\tB\tfemale\tnorth\nS2\tC \tmale\tsouth"
    make({"a/spk-info.txt": info}, "a/test/wav/S2/2.wav", "a/train/wav/S1/1.wav")
    assert listed("a", "path speaker label gender origin") == [
        ("a/test/wav/S2/2.wav", "S2", "south", "male", "spk-info.txt row 5"),
        ("a/train/wav/S1/1.wav", "S1", "north", "female", "spk-info.txt row 4"),
    ]
    make("a/train/wav/S3/3.wav")
    assert "'S3'" in listed("a", "problem")[-1]
