import pytest

from kouyin.errors import UsageError
from kouyin.sounds.contrasts import CONTRASTS, side, swapped
from kouyin.sounds.text import parse, passage, phones, text_or_file


def spelling(text):
    return " ".join(piece.readings[0] for piece in parse(text) if piece.readings)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("银行，行走。", "yin2 hang2 xing2 zou3"),
        ("銀行 頭髮", "yin2 hang2 tou2 fa4"),
        ("Nǐ hǎo, nǚ'ér", "ni3 hao3 nv3 er2"),
        ("Ni\u030c ha\u030co", "ni3 hao3"),
        ("ni3hao3 lü4 lu:4 lv4 ma0", "ni3 hao3 lv4 lv4 lv4 ma5"),
        ("ni hao", "ni5 hao5"),
        ("nǎr wan2r war2", "na3 er5 wan2 er5 wa2 er5"),
        ("我用iPhone找Linda", "wo3 yong4 zhao3"),
        ("读 shi2", "du2 shi2"),
        ("2026年", "er4 ling2 er4 liu4 nian2"),
        ("３０５人", "san1 bai3 ling2 wu3 ren2"),
        ("3,000", "san1 qian1"),
        ("4.5%", "bai3 fen1 zhi1 si4 dian3 wu3"),
        ("007", "ling2 ling2 qi1"),
        ("嗯，好😀", "hao3"),
    ],
)
def test_text_is_read_as_people_type_it(text, expected):
    assert spelling(text) == expected


def test_pieces_keep_the_text_and_offer_other_readings():
    assert "".join(piece.text for piece in parse("\ufeff長，ok\r\n好")) == "長，ok\n好"
    assert {"chang2", "zhang3"} <= set(parse("很長")[1].readings)
    assert "liang3" in parse("2个")[0].readings
    assert "zhe5" in parse("看著")[1].readings


@pytest.mark.parametrize(
    ("text", "reason"),
    [("", "no_text"), ("Hello, world!", "no_text"), ("好" * 5_001, "text_too_long")],
    ids=["empty", "English", "long"],
)
def test_what_cannot_be_read_is_refused(text, reason):
    with pytest.raises(UsageError) as caught:
        parse(text)
    assert caught.value.reason == reason


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_a_text_file_is_read_as_it_was_saved(encoding, tmp_path):
    (path := tmp_path / "课文.txt").write_bytes("四是四\r\n十是十".encode(encoding))
    assert text_or_file(str(path)) == "四是四\n十是十"


def test_a_name_is_never_taken_for_a_text(tmp_path):
    assert text_or_file(passage()) == passage()
    (tmp_path / "课文.docx").write_bytes(b"PK")
    for name in ("课文.txt", "课文.docx"):
        with pytest.raises(UsageError, match=name):
            text_or_file(str(tmp_path / name))


def test_spelling_is_not_mistaken_for_sound():
    assert [phones(r) for r in ("shi2", "si4", "ying1", "ju1")] == [
        ("sh", "ʅ"), ("s", "ɿ"), ("y", "ing"), ("j", "v"),
    ]  # fmt: skip
    assert [side(r, "ang-an") for r in ("huang2", "yan2", "juan3", "wan3")] == [1, 0, 0, -1]


@pytest.mark.parametrize("contrast", CONTRASTS)
def test_the_passage_has_both_sides_of_every_contrast(contrast):
    readings = [piece.readings[0] for piece in parse(passage()) if piece.readings]
    for own in (1, -1):
        chosen = [reading for reading in readings if side(reading, contrast) == own]
        assert len(chosen) >= 10
        assert {swapped(swapped(reading, contrast), contrast) for reading in chosen} == set(chosen)
