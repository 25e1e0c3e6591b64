import os
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest
import voices

import kouyin
from kouyin import methods
from kouyin.files import cache_folder

# In the background, Ctrl-C is ignored, and the commands that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

ENCODERS = cache_folder() / "encoders"
# Small enough for a few seconds of generated speech, and for a quick suite.
SMALL = {
    "neural": {"encoder": "tiny", "layers": 1, "units": 16, "dimensions": 32},
    "mfcc-gmm": {"gaussians": 8},
    "pitch-gmm": {"gaussians": 4},
    "gmm-svm": {"gaussians": 4},
    "bag-of-phonemes": {"codewords": 32},
    "gmm-tokens": {"gaussians": 16},
}
assert set(SMALL) == set(methods.NAMES)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Features go to a scratch cache. Encoders are kept between runs, as a user's are."""
    folder = tmp_path_factory.mktemp("cache")
    ENCODERS.mkdir(parents=True, exist_ok=True)
    (folder / "encoders").symlink_to(ENCODERS, target_is_directory=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KOUYIN_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="session")
def shared():
    """Real speech and reference files, which the repository may not hold."""
    folder = Path(os.environ.get("KOUYIN_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "speech").is_dir():
        pytest.skip(
            "needs real speech and reference files: see KOUYIN_TEST_DATA in docs/architecture.md"
        )
    return folder


@pytest.fixture(scope="session")
def make_corpus(tmp_path_factory):
    """Writes label/speaker/clip.wav. Speakers are numbered from `first`."""

    def make(accents=None, *, speakers=6, clips=3, first=0, seconds=2.5, name="corpus"):
        folder = tmp_path_factory.mktemp("corpora") / name
        accents = accents or {"north": voices.STANDARD, "south": voices.OTHER_BOTH}
        for index, (label, accent) in enumerate(accents.items()):
            for speaker in range(first + index * speakers, first + (index + 1) * speakers):
                (own := folder / label / f"s{speaker:03}").mkdir(parents=True)
                for clip in range(clips):
                    samples = voices.utterance(accent, speaker, speaker * 100 + clip, seconds)
                    voices.write_wav(own / f"{clip}.wav", samples)
        return folder

    return make


@pytest.fixture(scope="session")
def corpus(make_corpus):
    return make_corpus()


@pytest.fixture(scope="session")
def held_out(make_corpus):
    return make_corpus(speakers=4, clips=2, first=100, name="held-out")


@pytest.fixture(scope="session")
def small_settings():
    return SMALL


@pytest.fixture(scope="session")
def model(corpus):
    """North or south, on generated speech. It needs no encoder."""
    return kouyin.train(corpus, method="mfcc-gmm", **SMALL["mfcc-gmm"])


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "generated.kouyin"
    model.save(path)
    return path


@pytest.fixture(scope="module")  # its event loop must not outlive the tests that use it
def browser(tmp_path_factory):
    """Chromium, with a microphone that plays generated speech."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    heard = tmp_path_factory.mktemp("microphone") / "speech.wav"
    voices.write_wav(heard, voices.utterance(voices.OTHER_BOTH, 200, 0, 6))
    flags = (
        "disable-gpu disable-quic no-first-run disable-background-networking disable-sync "
        "disable-component-update use-fake-ui-for-media-stream use-fake-device-for-media-stream"
    )
    flags = [*(f"--{flag}" for flag in flags.split()), f"--use-file-for-fake-audio-capture={heard}"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="session")
def profile():
    """A reading from 3 s on: 十 sounds like sí, 是 has tone 1, and the last is skipped."""
    from kouyin.sounds.profile import Contrast, Phone, SoundProfile, Syllable, Tone
    from kouyin.sounds.text import parse

    def said(index, text, pinyin, leans, heard_tone=None):
        start = 3 + index / 2
        phones = Phone(pinyin[:-2], start, start + 0.1), Phone("i", start + 0.1, start + 0.4)
        tone, cubic = int(pinyin[-1]), (0, -3, 0, 0)
        return Syllable(
            text, pinyin, start, start + 0.4, leans, index, phones, tone, heard_tone, cubic
        )

    blank = SoundProfile(status="ok", pieces=parse("十是四，十"), pitch_hz=200)
    ranks = dict.fromkeys(kouyin.load().labels, 0.1)
    return replace(
        blank,
        contrasts=blank.contrasts | {"zh-z": Contrast(0.2, -0.4, 0.4, (31, 12), "merged", ranks)},
        withheld=dict.fromkeys(list(blank.contrasts)[1:], "few_tokens"),
        tones=blank.tones | {"4": Tone((0, -3, 0, 0), 2)},
        syllables=[
            said(0, "十", "shi2", {"zh-z": 0.9}),
            said(1, "是", "shi4", {}, heard_tone=1),
            said(2, "四", "si4", {}),
        ],
    )
