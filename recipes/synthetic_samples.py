"""Make the synthetic samples: one sentence in one voice, standard and with southern sound changes.

    pip install "misaki[zh]"
    npm pack kokoro-js && tar xzf kokoro-js-*.tgz    # its makers ship the voices there
    python recipes/synthetic_samples.py package/voices samples

The speech is Kokoro's (Apache-2.0). It shows that the tool runs, never how accurate it is.
"""

import argparse
import json
import os
import re
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import av
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from misaki.zh import ZHG2P

KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
RATE = 24_000
SENTENCE = "今天早上，城市里的人正在认真准备春节的事情，商场门口十分热闹。"
VOICE = "zm_yunyang"


def southern(phonemes: str) -> str:
    """Merge zh, ch, sh into z, c, s; r into l; and -ing, -eng into -in, -en."""
    flattened = phonemes.translate(str.maketrans("ꭧʂɻ", "ʦsl"))
    return re.sub("([iə][→↗↓↘]?)ŋ", r"\1n", flattened)


class Kokoro:
    def __init__(self) -> None:
        self._session = onnxruntime.InferenceSession(hf_hub_download(KOKORO, "onnx/model.onnx"))
        tokenizer = Path(hf_hub_download(KOKORO, "tokenizer.json")).read_text(encoding="utf-8")
        self._ids = json.loads(tokenizer)["model"]["vocab"]

    def speak(self, phonemes: str, voice: np.ndarray) -> np.ndarray:
        ids = [self._ids[symbol] for symbol in phonemes if symbol in self._ids]
        style = voice.reshape(-1, 1, 256)[len(ids)]
        inputs = {"input_ids": [[0, *ids, 0]], "style": style, "speed": np.ones(1, np.float32)}
        return self._session.run(None, inputs)[0].ravel()


def write_m4a(path: Path, samples: np.ndarray) -> None:
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.sample_rate = RATE
    with av.open(path, "w") as file:
        file.metadata["comment"] = "Synthetic speech, made with Kokoro"
        stream = file.add_stream("aac", RATE, layout="mono", bit_rate=64_000)
        file.mux(stream.encode(frame) + stream.encode(None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("voices", type=Path, help="the folder of Kokoro's voices")
    parser.add_argument("out", type=Path)
    parser.add_argument("--voice", default=VOICE)
    parser.add_argument("--sentence", default=SENTENCE)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    kokoro, (phonemes, _) = Kokoro(), ZHG2P()(args.sentence)
    voice = np.fromfile(args.voices / f"{args.voice}.bin", np.float32)
    for name, said in {"standard": phonemes, "southern": southern(phonemes)}.items():
        write_m4a(args.out / f"synthetic-{name}.m4a", kokoro.speak(said, voice))
        print(name, said)


if __name__ == "__main__":
    main()
