import subprocess
import sys
import tracemalloc
import wave

import numpy as np
import pytest
from voices import STANDARD, utterance

from kouyin.errors import UsageError
from kouyin.features import mfcc

SPEECH = utterance(STANDARD, 0, 0, 3)


def by_the_book(samples, rate, low_hz=0, high_hz=None, power=False):
    """c1 to c12, c0 and raw energy, a frame and a bin at a time as The HTK Book has them."""
    window, step, high_hz = int(0.02 * rate), int(0.01 * rate), high_hz or rate / 2
    size = 2 ** int(np.ceil(np.log2(window)))
    edges = np.linspace(*1127 * np.log(1 + np.array([low_hz, high_hz]) / 700), 22)
    bins = np.arange(int(low_hz * size / rate + 1.5), int(high_hz * size / rate + 0.5))
    mels = 1127 * np.log(1 + bins * rate / size / 700)
    rows = []
    for start in range(0, len(samples) - window + 1, step):
        frame = 32768 * samples[start : start + window].astype(float)
        emphasised = frame - 0.97 * np.append(frame[0], frame[:-1])
        spectrum = abs(np.fft.rfft(emphasised * np.hamming(window), size)) ** (1 + power)
        bank = [np.interp(mels, edges[j : j + 3], [0, 1, 0]) @ spectrum[bins] for j in range(20)]
        logs = np.log(np.maximum(bank, 1))
        cepstra = [
            np.sqrt(2 / 20)
            * (logs @ np.cos(np.pi * i * (np.arange(20) + 0.5) / 20))
            * (1 + 11 * np.sin(np.pi * i / 22))
            for i in [*range(1, 13), 0]
        ]
        rows.append([*cepstra, np.log(frame @ frame)])
    return np.array(rows)


@pytest.mark.parametrize(
    ("number", "settings"),
    [
        (2, {"preemphasis": 0}),
        (3, {"preemphasis": 0, "low_hz": 20}),
        (4, {}),
        (6, {"channels": 24, "low_hz": 125, "high_hz": 7800, "energy": "c0"}),
    ],
)
def test_matches_htk(shared, number, settings):
    with wave.open(str(shared / "htk/test.wav")) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
    expected = np.fromfile(shared / f"htk/test.wav.fea_htk.{number}", ">f4", offset=12)
    common = {"window_ms": 25, "channels": 23, "power": True, "energy": "raw", "deltas": 2}
    values = mfcc(samples, 16000, **common | settings)
    np.testing.assert_allclose(values, expected.reshape(142, 39), rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("rate", "settings"),
    [
        (16000, {}),
        (16000, {"power": True}),
        (8000, {"low_hz": 300, "high_hz": 3400}),
        (22050, {}),
        (44100, {"high_hz": 8000}),
    ],
)
def test_follows_the_htk_book(rate, settings):
    expected = by_the_book(SPEECH, rate, **settings)
    for energy, columns in [("c0", range(13)), ("raw", [*range(12), 13]), (None, range(12))]:
        values = mfcc(SPEECH, rate, energy=energy, deltas=0, **settings)
        np.testing.assert_allclose(values, expected[:, columns], rtol=0, atol=1e-3)


def test_energy_is_normalised_and_floored_at_50_db():
    tone = np.sin(np.arange(3200) * np.pi / 8)
    energy = mfcc(np.concatenate([tone, tone / 10, tone * 0]), 16000)[[5, 25, 45], 12]
    np.testing.assert_allclose(energy, 1 - 0.1 * np.log([1, 100, 1e5]), atol=1e-5)


def test_long_input_takes_little_memory_and_has_no_seams():
    samples = np.tile(SPEECH, 100)
    mfcc(SPEECH, 16000)
    tracemalloc.start()
    values = mfcc(samples, 16000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes + 5e6
    np.testing.assert_allclose(values[302:-2], values[2:-302], atol=1e-3)
    padded = np.pad(values[:, :13], [(2, 2), (0, 0)], "edge")
    slopes = (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
    np.testing.assert_allclose(values[:, 13:], slopes, atol=1e-5)


@pytest.mark.parametrize(("length", "frames"), [(0, 0), (319, 0), (320, 1), (479, 1), (480, 2)])
def test_short_silence(length, frames):
    values = mfcc(np.zeros(length), 16000)
    assert values.shape == (frames, 26)
    assert np.isfinite(values).all()


def test_takes_lists_and_strided_arrays():
    expected = mfcc(SPEECH[::2].copy(), 8000)
    np.testing.assert_array_equal(mfcc(SPEECH[::2], 8000), expected)
    np.testing.assert_array_equal(mfcc(SPEECH[::2].tolist(), 8000), expected)


@pytest.mark.parametrize(
    "wrong",
    [
        {"samples": np.zeros((2, 900))},
        {"samples": np.zeros(900, np.int16)},
        {"samples": np.full(900, np.nan)},
        {"samples": "call.wav"},
        {"sample_rate": 0},
        {"window_ms": 0},
        {"step_ms": np.inf},
        {"channels": 20.5},
        {"ceps": 21},
        {"high_hz": 9000},
        {"low_hz": 8000},
        {"energy": "loud"},
        {"deltas": -1},
    ],
)
def test_names_what_is_wrong(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        mfcc(**{"samples": SPEECH, "sample_rate": 16000} | wrong)


def test_importing_loads_nothing_heavy():
    code = "import sys, kouyin.features; print({'scipy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
