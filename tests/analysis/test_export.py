import csv

import numpy as np
import pytest
import voices

import kouyin
from kouyin.analysis.export import export
from kouyin.audio.recording import Recording
from kouyin.errors import UsageError
from kouyin.features import mfcc

SPEECH = voices.utterance(voices.STANDARD, 200, 1, 2)


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def numbers(path, columns):
    options = {"delimiter": ",", "quotechar": '"', "comments": None, "encoding": "utf-8"}
    return np.loadtxt(path, skiprows=1, usecols=range(4, 4 + columns), ndmin=2, **options)


def test_bad_clips_are_listed_and_text_stays_text(model, tmp_path):
    voices.write_wav(tmp_path / "a.wav", np.r_[np.zeros(80_000), SPEECH])
    voices.write_wav(tmp_path / "quiet.wav", np.zeros(16_000))
    (tmp_path / "bad.wav").write_text("not audio")
    (tmp_path / "metadata.csv").write_text(
        'path,speaker,label,start\nbad.wav,x,南,\na.wav,"nan, ""王"" 5%",=1+1,3\nquiet.wav,y,南,\n',
        "utf-8",
    )
    done = export(tmp_path / "metadata.csv", out := tmp_path / "out", model=model)
    assert {path.stem for path in out.iterdir()} == {"clips", "mfcc", "pitch", "contours"}
    assert (done.clips, len(done.failed)) == (3, 1)
    assert [row["status"] for row in read(out / "clips.csv")] == ["error", "ok", "no_speech"]
    for name, columns in (("mfcc", 27), ("pitch", 2), ("contours", 7)):
        who = {(row["clip"], row["speaker"], row["label"]) for row in read(out / f"{name}.csv")}
        assert who == {("1", 'nan, "王" 5%', "'=1+1")}
        times = numbers(out / f"{name}.csv", columns)[:, 0]
        assert 4.9 < times.min() < 5.3 and 6.5 < times.max() < 7


def test_mfccs_are_those_that_the_model_takes(model, tmp_path):
    voices.write_wav(path := tmp_path / "a.wav", SPEECH)
    export(path, tmp_path, what="mfcc", model=model)
    (segment,) = Recording(path).segments()
    exported = numbers(tmp_path / "mfcc.csv", 27)[:, 1:]
    np.testing.assert_allclose(exported, mfcc(segment.samples, voices.RATE), rtol=1e-4, atol=1e-4)
    assert list(read(tmp_path / "mfcc.csv")[0])[-2:] == ["d_c12", "d_energy"]


def test_an_embedding_is_the_mean_frame_weighted_by_seconds(corpus, small_settings, tmp_path):
    model = kouyin.train(corpus, method="neural", clips_per_speaker=1, **small_settings["neural"])
    voices.write_wav(path := tmp_path / "a.wav", voices.utterance(voices.STANDARD, 200, 1, 15))
    export(path, tmp_path, what=["embeddings"], model=model)
    segments = list(Recording(path).segments())
    means = [model.scorer.extract(s.samples)["frames"].mean(0, float) for s in segments]
    expected = np.average(means, 0, [segment.seconds for segment in segments])
    assert len(segments) == 2
    exported = numbers(tmp_path / "embeddings.csv", len(expected))
    np.testing.assert_allclose(exported, [expected], atol=1e-4)


@pytest.mark.parametrize(
    ("what", "folder", "message"),
    [
        ("pitch", ".", "will not be overwritten"),
        ("mfcc", "pitch.csv", "is a file"),
        ("formants", ".", "choose among"),
        ("embeddings", ".", "neural model"),
    ],
)
def test_a_wrong_call_writes_nothing(model, corpus, tmp_path, what, folder, message):
    (tmp_path / "pitch.csv").write_text("mine")
    with pytest.raises(UsageError, match=message):
        export(corpus, tmp_path / folder, what=what, model=model)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_two_exports_never_mix(model, tmp_path):
    voices.write_wav(path := tmp_path / "a.wav", SPEECH)

    def intrude(*_):
        with pytest.raises(kouyin.KouyinError, match="another run"):
            export(path, out, what="pitch", model=model, force=True)

    export(path, out := tmp_path / "out", what="mfcc", model=model, progress=intrude)
    assert {path.name for path in out.iterdir()} == {"clips.csv", "mfcc.csv"}
    (out / "contours.csv").write_text("mine")
    export(path, out, what="pitch", model=model, force=True)
    assert {path.name for path in out.iterdir()} == {"clips.csv", "pitch.csv", "contours.csv"}
