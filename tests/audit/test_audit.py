from dataclasses import replace
from functools import cache

import av
import numpy as np
import pytest
import voices

from kouyin.audio.listening import Listening
from kouyin.audit import audit, findings
from kouyin.audit.channel import measure
from kouyin.corpus import Clip, read_corpora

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
            clips.append(
                Clip(str(path), speaker=path.name, label=label, gender=gender, text="你好")
            )
    return clips


def kinds(clips, **keywords):
    found = audit(clips, **keywords)
    assert not any("secret" in finding.text for finding in found)
    return [finding.kind for finding in found]


def graded(clips):
    return [(finding.severity, finding.kind) for finding in audit(clips)]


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
    assert "64 against 128 kbit/s" in finding.text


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
    assert "north can be told from south by the recording level" in finding.text
    assert "8 of 8 held-out speakers of north" in finding.text
    assert finding.severity == "confound"
    assert audit(quiet_south, seed=3) == [finding]


def test_many_clips_of_few_speakers_prove_nothing(quiet_south):
    found = graded(quiet_south[SPEAKERS - 3 : SPEAKERS + 3] * 20)
    assert found == [("suspect", "level"), ("unchecked", "sample size")]


def women_against_men(folder, count, mens_writer):
    clips = []
    for speaker in range(2 * count):
        woman, path = voices.gender(speaker) == "female", folder / f"secret{speaker}"
        (write if woman else mens_writer)(path, spoken(voices.STANDARD, speaker))
        clips.append(Clip(str(path), speaker=path.name, label="north" if woman else "south"))
    return clips


def telephone(path, samples):
    hz = np.fft.rfftfreq(len(samples), 1 / voices.RATE)
    band = np.fft.irfft(np.fft.rfft(samples) * ((hz > 300) & (hz < 3400)))
    voices.write_wav(path, band[::2], 8000)


def test_five_studio_women_against_five_men_on_a_telephone(tmp_path):
    found = graded(women_against_men(tmp_path, 5, telephone))
    assert found[:3] == [("suspect", "format"), ("suspect", "pitch"), ("suspect", "bandwidth")]
    assert found[-1] == ("unchecked", "sample size")


def test_pitch_tells_women_from_men_and_a_gender_column_does_not_repeat_it(tmp_path):
    clips = women_against_men(tmp_path, SPEAKERS, write)
    assert graded(clips)[0] == ("confound", "pitch")
    listed = kinds([replace(clip, gender=voices.gender(i)) for i, clip in enumerate(clips)])
    assert listed[0] == "gender"
    assert "pitch" not in listed


@pytest.mark.parametrize("writer", [write, telephone])
@pytest.mark.parametrize(("first", "hz"), [(0, 125), (1, 205)])
def test_pitch_survives_a_telephone_line(tmp_path, writer, first, hz):
    pitches = []
    for speaker in range(first, 10, 2):  # each has a pitch of their own, around `hz`
        writer(path := tmp_path / "clip", spoken(voices.STANDARD, speaker))
        pitches.append(measure(Listening(), Clip(str(path)))["pitch"])
    assert 2 ** np.mean(pitches) == pytest.approx(hz, rel=0.1)


def test_what_could_not_be_checked_is_said(clean):
    def gaps(clips):
        found = audit(clips)
        assert {finding.severity for finding in found} == {"unchecked"}
        return [(f.kind, "south" in f.text, "north" in f.text, f.casts_doubt) for f in found]

    assert gaps(clean[: SPEAKERS + 1]) == [("sample size", True, False, True)]
    assert gaps([replace(c, text=None) for c in clean]) == [("text", True, True, False)]
    gone = [replace(c, path="gone", gender=None) if c.label == "south" else c for c in clean]
    assert gaps(gone) == [("recording", True, False, True), ("gender", True, False, True)]


def test_a_cue_within_a_branch_beside_partial_and_missing_labels(tmp_path):
    writers = {"south": write, "south/east": write, "south/west": quieter, None: quieter}
    (finding,) = audit(make(tmp_path, writers))
    assert "south/east can be told from south/west" in finding.text
    assert "8 of 8 of south/west" in finding.text


def test_without_ids_there_is_no_accuracy(quiet_south):
    found = audit([replace(clip, speaker=None) for clip in quiet_south])
    assert [finding.kind for finding in found] == ["level", "speakers"]
    assert found[0].severity == "suspect"
    assert not any("%" in finding.text or "held-out" in finding.text for finding in found)


def test_bad_clips_are_passed_over(quiet_south, tmp_path):
    (tmp_path / "junk").write_text("not audio")
    write(tmp_path / "silent", np.zeros(voices.RATE))
    first = quiet_south[0]
    bad = [replace(first, path=str(tmp_path / name), speaker=name) for name in ("junk", "gone")]
    bad += [replace(first, start=99), replace(first, channel=5), replace(first, problem="bad")]
    assert kinds(quiet_south + bad) == ["level"]
    assert kinds(bad) == kinds([]) == ["labels"]
    assert kinds([replace(clip, path=str(tmp_path / "silent")) for clip in quiet_south]) == []


def test_a_name_gives_the_format_and_length_of_a_headerless_file(tmp_path):
    (path := tmp_path / "call.sln").write_bytes((spoken(voices.STANDARD, 0) * 32767).astype("<i2"))
    traits = measure(Listening(), Clip(str(path)))
    assert (traits["format"], 2 ** traits["length"]) == ("8 kHz headerless s16le", 4)


def test_spans_of_one_headerless_recording(tmp_path):
    parts = [spoken(voices.STANDARD, s) / (1 if s < SPEAKERS else 4) for s in range(2 * SPEAKERS)]
    (path := tmp_path / "all.pcm").write_bytes((np.concatenate(parts) * 32767).astype("<i2"))
    clips = [
        Clip(str(path), speaker=str(s), label="ab"[s // SPEAKERS], start=2 * s, end=2 * s + 2)
        for s in range(2 * SPEAKERS)
    ]
    assert kinds(clips, listening=Listening(voices.RATE)) == ["level", "text"]


@pytest.mark.parametrize(("thorough", "most"), [(False, 150), (True, 400)])
def test_the_sample_is_bounded_and_reaches_a_rare_label(monkeypatch, thorough, most):
    heard = []
    monkeypatch.setattr(findings, "measure", lambda _, clip: heard.append(clip) or {})
    clips = [Clip("", speaker=str(i // 5), label="ab"[i < 50]) for i in range(20_000)]
    audit(clips, thorough=thorough)
    assert len(heard) == len({clip.speaker for clip in heard}) == most
    assert sum(clip.label == "b" for clip in heard) == 10


@pytest.mark.parametrize("name", ["mandarin-cv", "vietnamese"])
def test_ordinary_corpora_raise_no_doubt(shared, name):
    assert not [f for f in audit(read_corpora([shared / "speech" / name])) if f.casts_doubt]
