import io
import os
import struct

import numpy as np
import pytest
import voices
from hypothesis import given, settings
from hypothesis import strategies as st
from media import RATE, encode, heard, seconds_of_speech, speech

from kouyin.audio.listening import Listening
from kouyin.audio.recording import Recording
from kouyin.errors import AudioError, UsageError

SPEECH = speech(4)
WAV = encode(SPEECH, "wav", "pcm_s16le")
PCM = (SPEECH * 32768).round().astype("<i2")


def decoded(audio, **listening):
    return np.concatenate(list(Recording(audio, Listening(**listening)).samples()))


@pytest.mark.parametrize(
    ("container", "codec", "rate"),
    [
        ("wav", "pcm_s24le", 96000),
        ("wav", "pcm_mulaw", 8000),
        ("flac", "flac", 44100),
        ("mp3", "mp3", 44100),
        ("mp4", "aac", 48000),
        ("adts", "aac", 16000),
        ("ogg", "libopus", 48000),
        ("webm", "libopus", 48000),
        ("avi", "mp3", 44100),
        ("flv", "aac", 44100),
        ("mpegts", "mp2", 48000),
        ("ac3", "ac3", 48000),
        ("wv", "wavpack", 16000),
        ("aiff", "pcm_s16be", 22050),
    ],
)
def test_containers_give_the_same_speech(container, codec, rate):
    content = encode(SPEECH, container, codec, rate)
    assert len(decoded(content)) / RATE == pytest.approx(4, abs=0.2)
    assert seconds_of_speech(content) == pytest.approx(seconds_of_speech(SPEECH), abs=0.5)


def test_every_form_of_input_gives_the_same_samples(tmp_path, monkeypatch):
    class Pipe:
        read = io.BytesIO(WAV).read

    monkeypatch.chdir(tmp_path)
    names = ["take:1.wav", "重庆 (1).WAV", "pipe:0", "wrong.mp3"]
    for name in names:
        (tmp_path / name).write_bytes(WAV)
    (tmp_path / "bare.pcm").write_bytes(PCM.tobytes())
    for audio in [*names, tmp_path / names[0], bytearray(WAV), io.BytesIO(WAV), Pipe()]:
        np.testing.assert_allclose(decoded(audio), SPEECH, atol=1e-4)
    for audio in ["bare.pcm", PCM.tobytes(), PCM, PCM.tolist(), SPEECH, SPEECH[:, None], WAV]:
        np.testing.assert_allclose(decoded(audio, sample_rate=RATE), SPEECH, atol=1e-4)


@pytest.mark.parametrize("claimed", [0, 32000])
def test_a_wav_whose_header_was_never_finished_is_read_whole(claimed):
    at = WAV.index(b"data") + 4
    riff, data = struct.pack("<I", claimed and claimed + at - 4), struct.pack("<I", claimed)
    assert len(decoded(WAV[:4] + riff + WAV[8:at] + data + WAV[at + 4 :])) == len(SPEECH)


def test_tags_are_neither_sound_nor_an_obstacle():
    assert len(decoded(WAV + b"ID3" + bytes(4000))) == len(SPEECH)
    tagged = encode(SPEECH, "wav", "pcm_s16le", title="abcd").replace(b"abcd", "重庆".encode("gbk"))
    assert len(decoded(tagged)) == len(SPEECH)


def test_a_truncated_file_gives_what_it_holds_and_says_so():
    content = encode(SPEECH, "flac", "flac")
    recording, _ = heard(content[: len(content) * 4 // 5])
    assert recording.damaged
    assert 2.5 < recording.seconds < 3.6


def test_joined_files_may_change_rate():
    joined = encode(SPEECH, "adts", "aac", 16000) + encode(SPEECH, "adts", "aac", 44100)
    assert len(decoded(joined)) / RATE == pytest.approx(8, abs=0.4)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        ("不是录音\n".encode() * 50, "not audio"),
        (b"\x02#!SILK_V3" + bytes(400), "SILK"),
        (encode(SPEECH, "mp4", "aac")[:9000], "index"),
        (encode(np.r_[SPEECH, np.nan], "wav", "pcm_f32le"), "NaN"),
        (encode(SPEECH, "wav", "pcm_s16le", 2000), "sample rate"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_their_cause(content, cause):
    with pytest.raises(AudioError, match=cause):
        heard(content)


def test_what_is_not_a_file_is_refused(tmp_path):
    (tmp_path / "bare.pcm").write_bytes(PCM.tobytes())
    cases = {"absent.wav": "no such file", "bare.pcm": "sample rate", ".": "regular", "\0": "read"}
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "fifo")
        cases["fifo"] = "regular"
    for name, cause in cases.items():
        with pytest.raises(AudioError, match=cause):
            heard(tmp_path / name)
    with pytest.raises(AudioError, match="no such file"):
        heard("http://localhost/clip.wav")


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile real.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:30\n#EXTINF:30,\nreal.wav\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_never_opens_its_sibling(playlist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    voices.write_wav("real.wav", SPEECH)
    (tmp_path / "list.wav").write_text(playlist)
    with pytest.raises(AudioError, match="playlist"):
        heard("list.wav")


@pytest.mark.parametrize("form", ["wav", "flac", "raw", "array"])
def test_a_span_is_cut_at_the_right_samples(form):
    whole = speech(12)
    audio = {
        "wav": encode(whole, "wav", "pcm_s16le"),
        "flac": encode(whole, "flac", "flac"),
        "raw": (whole * 32768).round().astype("<i2").tobytes(),
        "array": whole,
    }[form]
    span = decoded(audio, sample_rate=RATE, start=7.25, end=9.5)
    np.testing.assert_allclose(span, whole[116_000:152_000], atol=1e-4)
    with pytest.raises(AudioError, match="ends before"):
        decoded(audio, sample_rate=RATE, start=60)


def test_audio_past_the_limit_is_refused():
    for audio in (WAV, SPEECH):
        with pytest.raises(AudioError, match="limit"):
            heard(audio, max_seconds=2)
    with pytest.raises(AudioError, match="limit"):
        next(
            Recording(
                encode(np.tile(SPEECH, 5), "flac", "flac"), Listening(max_seconds=15)
            ).samples()
        )


def test_a_header_that_promises_too_much_is_no_ground_for_refusal():
    at = WAV.index(b"data") + 4
    for size in (0xFFFFFFFF, 0x7FFFFFFF, 0x7FFF0000):
        claim = struct.pack("<I", size)
        streamed = WAV[:4] + claim + WAV[8:at] + claim + WAV[at + 4 :]
        assert len(decoded(streamed, max_seconds=60)) == len(SPEECH)


@pytest.mark.parametrize(
    "options",
    [
        {"sample_rate": 1},
        {"encoding": "mp3"},
        {"channel": -1},
        {"start": 3, "end": 2},
        {"max_speech": 0},
    ],
)
def test_wrong_options_are_refused(options):
    with pytest.raises(UsageError):
        Listening(**options)


SMALL_FILES = [
    encode(SPEECH[:RATE], *kind)
    for kind in [("wav", "pcm_s16le"), ("mp4", "aac"), ("ogg", "libopus")]
]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.sampled_from(range(3)), st.integers(0, 120), st.binary(min_size=1, max_size=4), st.booleans()
)
def test_a_damaged_file_gives_audio_or_our_own_error(which, at, junk, from_end):
    content = bytearray(SMALL_FILES[which])
    at = len(content) - 5 * at - 4 if from_end else at
    content[at : at + len(junk)] = junk
    try:
        _, stretches = heard(bytes(content))
    except AudioError as error:
        assert str(error)
    else:
        assert all(np.isfinite(stretch.samples).all() for stretch in stretches)


@pytest.mark.parametrize(("suffix", "codec"), [("ulaw", "mulaw"), ("alaw", "alaw")])
def test_g711_needs_no_options_beyond_its_name(tmp_path, suffix, codec):
    bare = encode(SPEECH, codec, f"pcm_{codec}", 8000)
    (path := tmp_path / f"call.{suffix}").write_bytes(bare)
    expected = decoded(encode(SPEECH, "wav", f"pcm_{codec}", 8000))
    np.testing.assert_allclose(decoded(path), expected, atol=1e-4)
    np.testing.assert_allclose(decoded(bare, encoding=suffix), expected, atol=1e-4)
