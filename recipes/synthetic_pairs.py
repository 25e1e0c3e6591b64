"""Make synthetic readings of the passage: in each voice, one plain and one for each merger.

    python recipes/synthetic_pairs.py package/voices pairs [--voices zf_xiaoni zm_yunxi]

It needs what synthetic_samples.py needs. `benchmarks/sounds.py` measures on the folder.
"""

import argparse
import re
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
from misaki.zh import ZHG2P
from synthetic_samples import Kokoro, write_m4a

from kouyin.sounds.text import passage

_TONE = "[→↗↓↘]?"
MERGERS = {
    "plain": lambda said: said,
    "zh-z": lambda said: said.translate(str.maketrans("ꭧʂ", "ʦs")),
    "ing-in": lambda said: re.sub(f"(?<!a)(i{_TONE})ŋ", r"\1n", said),
    "eng-en": lambda said: re.sub(f"(ə{_TONE})ŋ", r"\1n", said),
    "ang-an": lambda said: re.sub(f"(?<!j)(a{_TONE})ŋ", r"\1n", said),
    "n-l": lambda said: re.sub("^n", "l", said),
    "h-f": lambda said: re.sub("^f", "x", said),
    "r-l": lambda said: re.sub("^ɻ", "l", said),
}
"""Each changes one syllable, in the synthesiser's phonetic alphabet."""


def spell(phrase: str, merger: str) -> str:
    plain = ZHG2P.py2ipa
    with patch.object(ZHG2P, "py2ipa", lambda pinyin: MERGERS[merger](plain(pinyin))):
        return ZHG2P()(phrase)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the folder of Kokoro's voices")
    parser.add_argument("out", type=Path)
    parser.add_argument("--voices", nargs="+", help="by default, all the Chinese ones")
    args = parser.parse_args()
    kokoro, rng = Kokoro(), np.random.default_rng(0)
    # Only the phrases that a merger changes are synthesised again.
    phrases = re.findall(r"\w.{3,}?[，。！、：]", re.sub("[“”]", "", passage()))

    @cache
    def speak(phonemes: str, voice: str) -> np.ndarray:
        return kokoro.speak(phonemes, np.fromfile(args.folder / f"{voice}.bin", np.float32))

    for voice in args.voices or sorted(path.stem for path in args.folder.glob("z*.bin")):
        (args.out / voice).mkdir(parents=True, exist_ok=True)
        for merger in MERGERS:
            samples = np.concatenate([speak(spell(text, merger), voice) for text in phrases])
            # No microphone is as silent as the synthesiser.
            samples += rng.normal(0, 0.01 * samples.std(), len(samples))
            write_m4a(args.out / voice / f"{merger}.m4a", samples)


if __name__ == "__main__":
    main()
