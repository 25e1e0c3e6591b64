import os
from pathlib import Path

import pytest
import voices

import kouyin
from kouyin import methods
from kouyin.files import cache_folder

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
