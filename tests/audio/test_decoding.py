import io
import os
import struct
import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest
import voices
from hypothesis import given, settings
from hypothesis import strategies as st
from media import RATE, encode, heard, remux, seconds_of_speech, silence, speech

from kouyin.audio.formats import HEADERLESS
from kouyin.audio.listening import Listening
from kouyin.audio.recording import Recording
from kouyin.errors import AudioError, UsageError
from kouyin.words import Wording
from kouyin.workers import cancelled_by

SPEECH = speech(4)
WAV = encode(SPEECH, "wav", "pcm_s16le")
PCM = (SPEECH * 32768).round().astype("<i2")


def decoded(audio, **listening):
    return np.concatenate(list(Recording(audio, Listening(**listening)).samples()))


def reason(audio, name=None, **listening):
    with pytest.raises(AudioError) as caught:
        list(Recording(audio, Listening(**listening), name).samples())
    chinese = caught.value.notice.worded(Wording(str, "zh"))
    assert chinese.endswith("。")
    return caught.value.reason


def patched(content, at, number, size=4):
    return content[:at] + number.to_bytes(size, "little") + content[at + size :]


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
        _, segments = heard(bytes(content))
    except AudioError as error:
        assert str(error)
    else:
        assert all(np.isfinite(segment.samples).all() for segment in segments)


@pytest.mark.parametrize(("suffix", "codec"), [("ulaw", "mulaw"), ("alaw", "alaw")])
def test_g711_needs_no_options_beyond_its_name(tmp_path, suffix, codec):
    bare = encode(SPEECH, codec, f"pcm_{codec}", 8000)
    (path := tmp_path / f"call.{suffix}").write_bytes(bare)
    expected = decoded(encode(SPEECH, "wav", f"pcm_{codec}", 8000))
    np.testing.assert_allclose(decoded(path), expected, atol=1e-4)
    np.testing.assert_allclose(decoded(bare, encoding=suffix), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("suffix", "container", "codec", "rate"),
    [
        (".sln", "s16le", "pcm_s16le", 8000),
        (".sln16", "s16le", "pcm_s16le", 16000),
        (".SLN44", "s16le", "pcm_s16le", 44100),
        (".al", "alaw", "pcm_alaw", 8000),
        (".ul", "mulaw", "pcm_mulaw", 8000),
        (".g722", "g722", "g722", 16000),
    ],
)
def test_a_headerless_file_is_read_by_its_name(tmp_path, suffix, container, codec, rate):
    bare = encode(SPEECH, container, codec, rate)
    (path := tmp_path / f"call{suffix}").write_bytes(bare)
    expected = decoded(encode(SPEECH, "wav", codec, rate))
    with path.open("rb") as file:
        for recording in (Recording(path), Recording(file), Recording(bare, name=path.name)):
            np.testing.assert_allclose(np.concatenate([*recording.samples()]), expected, atol=1e-4)
    np.testing.assert_allclose(decoded(path, start=3)[99:], expected[3 * RATE + 99 :], atol=1e-3)
    if suffix[-1].isdigit():  # the rate that other files of a folder need
        assert len(decoded(path, sample_rate=6000)) == len(expected)


def test_gsm_and_vox_are_decoded(tmp_path):
    (gsm := tmp_path / "call.gsm").write_bytes((b"\xd8" + bytes(range(32))) * 1000)
    assert len(decoded(gsm)) == 20 * RATE
    assert reason(PCM.tobytes(), "call.gsm") == "damaged_file"
    # Three steps up and three down, over and over: a tone of 1 kHz at 6 kHz.
    (vox := tmp_path / "call.vox").write_bytes(b"\x33\x3b\xbb" * 2000)
    tone = decoded(vox, sample_rate=6000)
    assert len(tone) == 2 * RATE
    assert np.abs(np.fft.rfft(tone - tone.mean())).argmax() == 2 * 1000
    assert reason(vox) == "sample_rate_needed"


@pytest.mark.parametrize("suffix", HEADERLESS)
def test_a_header_outranks_the_name(suffix):
    for content in (WAV, encode(SPEECH, "flac", "flac")):
        assert sum(map(len, Recording(content, name=f"call{suffix}").samples())) == len(SPEECH)


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        (b"", "a.pcm", "empty_file"),
        (encode(SPEECH, "mp4", "aac")[:9000], None, "missing_index"),
        (WAV[:12] + bytes(9000), "a.wav", "damaged_file"),
        (b"OggS" + bytes(9000), None, "damaged_file"),
        (bytes(9000), "a.m4a", "damaged_file"),
        (b"\x02#!SILK_V3" + bytes(400), "a.amr", "silk_audio"),
        (b"<!DOCTYPE html>" + b"<p>404" * 99, "a.wav", "not_audio"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_options_for_headerless_audio_do_not_hide_a_broken_file(content, name, expected):
    for options in ({}, {"sample_rate": 8000}, {"encoding": "alaw"}):
        assert reason(content, name, **options) == expected


def test_a_wav_is_read_whole_behind_a_tag_or_with_a_stale_data_size():
    tag, stale = b"ID3\3\0\0\0\0\1\0" + bytes(128), patched(WAV, WAV.index(b"data") + 4, 32000)
    cue = b"cue " + struct.pack("<I", 400) + b"\x7f" * 400
    whole = decoded(WAV)
    for content in (tag + WAV, stale, tag + stale, WAV + cue):
        np.testing.assert_array_equal(decoded(content), whole)
        np.testing.assert_array_equal(decoded(content, start=3), whole[3 * RATE :])


def test_a_wav_that_would_be_misread_is_an_error():
    header = struct.pack(">IHHIIHH", 16, 1, 1, RATE, 2 * RATE, 2, 16)
    data = b"data" + struct.pack(">I", PCM.nbytes) + PCM.astype(">i2").tobytes()
    rifx = b"RIFX" + struct.pack(">I", len(data) + 28) + b"WAVEfmt " + header + data
    g726 = encode(SPEECH, "wav", "g726", 8000)
    assert len(decoded(g726)) == pytest.approx(len(SPEECH), rel=0.1)
    assert reason(patched(WAV, 20, 0xF1AC, 2)) == "damaged_file"  # it claims to hold FLAC
    for content in (rifx, *(patched(g726, 20, tag, 2) for tag in (0x40, 0x38, 0x7777))):
        assert reason(content, sample_rate=8000) == "unsupported_codec"


@pytest.mark.parametrize("default", [0, 1])
def test_the_default_track_is_heard(default):
    tracks = [encode(silence(4), "mp4", "aac")]
    tracks.insert(default, encode(SPEECH, "mp4", "aac"))
    assert seconds_of_speech(remux("mp4", *tracks, default=default)) > 2


@pytest.mark.parametrize("codec", ["adpcm_ima_wav", "adpcm_ms"])
@pytest.mark.parametrize("byte_rate", [2000, 8110, 16000])
def test_a_span_of_an_adpcm_wav_does_not_rest_on_its_byte_rate(codec, byte_rate):
    content = patched(encode(np.tile(SPEECH, 3), "wav", codec), 28, byte_rate)
    np.testing.assert_array_equal(decoded(content, start=7.25), decoded(content)[116_000:])


@pytest.mark.parametrize("container", ["matroska", "mp4", "ogg"])
def test_a_gap_in_the_timestamps_is_silence(container):
    codec = "libopus" if container == "ogg" else "aac"
    source = encode(np.tile(SPEECH, 2), "matroska", codec)
    whole = decoded(remux(container, source))
    content = remux(container, source, shift=lambda seconds: 5 * (seconds > 2))
    assert len(decoded(content)) / RATE == pytest.approx(len(whole) / RATE + 5, abs=0.1)
    for start in (5, 9):  # within the gap, and after it
        assert len(decoded(content, start=start)) / RATE == pytest.approx(13 - start, abs=0.2)


def test_wild_timestamps_cost_nothing():
    source = encode(SPEECH, "matroska", "pcm_s16le")
    jump = remux("matroska", source, shift=lambda seconds: 80_000 * (seconds > 2))
    np.testing.assert_array_equal(decoded(jump), decoded(source))
    source = encode(SPEECH, "matroska", "aac")
    jumps = remux("matroska", source, shift=lambda seconds: 400 * int(seconds * 4))
    assert sum(map(len, Recording(jumps).samples())) / RATE == pytest.approx(404, abs=1)


def test_too_many_samples_are_refused_whatever_the_header_says():
    dense = encode(np.zeros((8, RATE)), "flac", "flac", 192_000)
    unstated = dense[:22] + bytes(4) + dense[26:]
    for content in (dense, unstated):
        assert reason(content, max_seconds=2) == "too_large"
        assert reason(content, max_seconds=2, start=0.9, end=1) == "too_large"
        assert len(decoded(content, max_seconds=5)) == RATE


@pytest.mark.parametrize("audio", [WAV, PCM.tobytes(), SPEECH], ids=["wav", "raw", "array"])
def test_decoding_stops_once_its_caller_has_gone(audio):
    stop = threading.Event()
    stop.set()
    with cancelled_by(stop), pytest.raises(CancelledError):
        decoded(audio, sample_rate=RATE)
