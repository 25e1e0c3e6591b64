from dataclasses import replace
from functools import cache

import av
import numpy as np
import pytest
import voices

from kouyin.audio.listening import Listening
from kouyin.audit import audit, findings
from kouyin.corpus import Clip

SPEAKERS = 8
TIME = np.arange(2 * voices.RATE) / voices.RATE


@cache
def spoken(accent, speaker):
    return voices.utterance(accent, speaker, 0, 2)


def write(path, samples):
    voices.write_wav(path, samples)


def encoded(container, codec, bit_rate=0):
    def write(path, samples):
        with av.open(str(path), "w", container) as file:
            stream = file.add_stream(codec, voices.RATE, layout="mono", bit_rate=bit_rate)
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate = voices.RATE
            file.mux(stream.encode(frame) + stream.encode(None))

    return write


def changed(change):
    return lambda path, samples: write(path, change(samples))


def low_passed(samples):
    spectrum = np.fft.rfft(samples)
    return np.fft.irfft(spectrum * (np.fft.rfftfreq(len(samples), 1 / voices.RATE) < 5000))


def noisy(samples):
    return samples + np.random.default_rng(samples.argmax()).normal(0, 0.004, len(samples))


quieter = changed(lambda samples: samples / 4)


def make(folder, writers, accent=voices.OTHER_BOTH):
    """A clip a speaker. The first label has the standard accent."""
    clips = []
    for index, (label, writer) in enumerate(writers.items()):
        for speaker in range(index * SPEAKERS, (index + 1) * SPEAKERS):
            path = folder / f"secret{speaker}"
            writer(path, spoken(accent if index else voices.STANDARD, speaker))
            gender = voices.gender(speaker)
            clips.append(Clip(str(path), speaker=path.name, label=label, gender=gender))
    return clips


def kinds(clips, **keywords):
    found = audit(clips, **keywords)
    assert not any("secret" in finding.text for finding in found)
    return [finding.kind for finding in found]


@pytest.fixture
def clean(tmp_path):
    return make(tmp_path, {"north": write, "south": write})


@pytest.fixture
def quiet_south(tmp_path):
    return make(tmp_path, {"north": write, "south": quieter})


@pytest.mark.parametrize("accent", [voices.OTHER_TONES, voices.OTHER_VOWELS, voices.OTHER_BOTH])
def test_an_accent_is_not_a_channel(tmp_path, accent):
    assert kinds(make(tmp_path, {"north": write, "south": write}, accent), thorough=True) == []


@pytest.mark.parametrize(
    ("kind", "writer"),
    [
        ("level", quieter),
        ("noise", changed(noisy)),
        ("noise spectrum", changed(lambda s: s + 4e-4 * np.sin(2 * np.pi * 50 * TIME))),
        ("bandwidth", changed(low_passed)),
        ("format", encoded("flac", "flac")),
        ("format", changed(lambda s: np.column_stack([s, s]))),
        ("length", changed(lambda s: np.tile(s, 2))),
    ],
)
def test_a_planted_cue_is_named_and_no_other(tmp_path, kind, writer):
    assert kinds(make(tmp_path, {"north": write, "south": writer})) == [kind]


def test_bit_rate(tmp_path):
    writers = {"north": encoded("mp3", "mp3", 64_000), "south": encoded("mp3", "mp3", 128_000)}
    (finding,) = audit(make(tmp_path, writers))
    assert "64 kbit/s against 128 kbit/s" in finding.text


@pytest.mark.parametrize(
    ("kind", "north", "south"),
    [
        ("gender", "female", "male"),
        ("corpus", "studio", "calls"),
        ("corpus", "/secret/a/train", "/secret/b/train"),
        ("text", "secret one", "secret two"),
    ],
)
def test_a_column_tied_to_the_label(clean, kind, north, south):
    clips = [replace(c, **{kind: north if c.label == "north" else south}) for c in clean]
    assert kinds(clips) == [kind]


def test_prompts_that_all_or_none_share_are_harmless(clean):
    assert kinds([replace(c, text=text) for c in clean for text in ("one", c.speaker)]) == []


def test_a_finding_gives_its_figures_and_repeats(quiet_south):
    (finding,) = audit(quiet_south, seed=3)
    assert "north can be told from south by the recording channel alone" in finding.text
    assert "100% of unseen speakers" in finding.text
    assert audit(quiet_south, seed=3) == [finding]


def test_many_clips_of_few_speakers_prove_nothing(quiet_south):
    assert kinds(quiet_south[SPEAKERS - 3 : SPEAKERS + 3] * 20) == []


def test_a_cue_within_a_branch_beside_partial_and_missing_labels(tmp_path):
    writers = {"south": write, "south/east": write, "south/west": quieter, None: quieter}
    (finding,) = audit(make(tmp_path, writers))
    assert "south/east can be told from south/west" in finding.text
    assert f"({2 * SPEAKERS} tried)" in finding.text


def test_without_ids_there_is_no_accuracy(quiet_south):
    found = audit([replace(clip, speaker=None) for clip in quiet_south])
    assert [finding.kind for finding in found] == ["level", "speakers"]
    assert not any("%" in finding.text or "unseen" in finding.text for finding in found)


def test_bad_clips_are_passed_over(quiet_south, tmp_path):
    (tmp_path / "junk").write_text("not audio")
    write(tmp_path / "silent", np.zeros(voices.RATE))
    first = quiet_south[0]
    bad = [replace(first, path=str(tmp_path / name), speaker=name) for name in ("junk", "gone")]
    bad += [replace(first, start=99), replace(first, channel=5), replace(first, problem="bad")]
    assert kinds(quiet_south + bad) == ["level"]
    assert kinds(bad) == kinds([]) == []
    assert kinds([replace(clip, path=str(tmp_path / "silent")) for clip in quiet_south]) == []


def test_spans_of_one_headerless_recording(tmp_path):
    parts = [spoken(voices.STANDARD, s) / (1 if s < SPEAKERS else 4) for s in range(2 * SPEAKERS)]
    (path := tmp_path / "all.pcm").write_bytes((np.concatenate(parts) * 32767).astype("<i2"))
    clips = [
        Clip(str(path), speaker=str(s), label="ab"[s // SPEAKERS], start=2 * s, end=2 * s + 2)
        for s in range(2 * SPEAKERS)
    ]
    assert kinds(clips, listening=Listening(voices.RATE)) == ["level"]


@pytest.mark.parametrize(("thorough", "most"), [(False, 150), (True, 400)])
def test_the_sample_is_bounded_and_reaches_a_rare_label(monkeypatch, thorough, most):
    heard = []
    monkeypatch.setattr(findings, "measure", lambda _, clip: heard.append(clip) or {})
    clips = [Clip("", speaker=str(i // 5), label="ab"[i < 50]) for i in range(20_000)]
    audit(clips, thorough=thorough)
    assert len(heard) == len({clip.speaker for clip in heard}) == most
    assert sum(clip.label == "b" for clip in heard) == 10
