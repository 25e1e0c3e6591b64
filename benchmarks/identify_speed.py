"""`kouyin identify` against the same encoder in PyTorch, and against a bare process.

    python benchmarks/identify_speed.py CORPUS [--only PART...]

kouyin is timed as a whole process over the whole corpus, decoding included. The peers are timed on
a sample of the same clips, already decoded and loaded, which favours them.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import KOUYIN, choose, run, show, timed

import kouyin
from kouyin.arrays import RATE
from kouyin.audio.recording import Recording
from kouyin.corpus import read_corpus
from kouyin.workers import cores

BARE = """
import os, sys; os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
session.run(None, {"power": numpy.ones((600, 201), "f"), "depth": numpy.array(6)})
"""


def decode(path):
    return np.concatenate(list(Recording(path).samples()))


def peers(clips, layers):
    """Times real time of the stock encoder, and of its first layers without padding."""
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    torch.set_grad_enabled(False)
    torch.set_num_threads(cores())
    extract = WhisperFeatureExtractor()
    encoder = WhisperModel.from_pretrained("openai/whisper-small").encoder.eval()

    def mel(samples, **options):
        return extract(samples, sampling_rate=RATE, return_tensors="pt", **options).input_features

    def stock(samples):
        encoder(mel(samples))

    def unpadded(samples, depth):
        x = mel(samples, padding="longest").to(encoder.dtype)
        x = torch.nn.functional.gelu(encoder.conv2(torch.nn.functional.gelu(encoder.conv1(x)))).mT
        x = x + encoder.embed_positions.weight[: x.shape[1]]
        for layer in encoder.layers[:depth]:
            x = layer(x, None)

    def rate(job, chosen, *more):
        job(chosen[0], *more)
        return sum(map(len, chosen)) / RATE / timed(lambda: [job(c, *more) for c in chosen])

    # The stock encoder costs the same for every clip, so a few clips give its time for all.
    mean = np.mean([len(clip) for clip in clips])
    rates = {"stock": rate(stock, clips[:4]) * mean / np.mean([len(c) for c in clips[:4]])}
    for depth in {8, layers}:
        rates[depth] = rate(unpadded, clips, depth)
    encoder.to(torch.bfloat16)
    for depth in {8, layers}:
        if rate(unpadded, clips[:1], depth) > rates[depth] / 2:  # emulated where it is far slower
            rates[depth] = max(rates[depth], rate(unpadded, clips, depth))
    return rates


def throughput(args):
    paths = [clip.path for clip in read_corpus(args.corpus)]
    ours = run(*KOUYIN, "identify", args.corpus, "--json")
    heard = sum(
        kouyin.Result(**json.loads(line)).speech_seconds for line in ours.output.splitlines()
    )
    audio = sum(len(decode(path)) for path in paths) / RATE
    layers = kouyin.load().method.layers
    rates = peers([decode(path) for path in paths[:: -(-len(paths) // 40)]], layers)
    speed = audio / ours.seconds
    show("kouyin, times real time", speed)
    show("  share of the audio that is encoded", heard / audio)
    show("  peak memory", ours.mib, most=600, unit=" MiB")
    show("stock transformers encoder, times real time", rates["stock"])
    show("  kouyin over it", speed / rates["stock"], least=55, unit="x")
    for depth in sorted({8, layers}):
        show(f"{depth} unpadded layers in PyTorch, times real time", rates[depth])
        show("  kouyin over it", speed / rates[depth], least=3, unit="x")


def one_file(args):
    clip = min(
        (clip.path for clip in list(read_corpus(args.corpus))[:40]),
        key=lambda path: abs(len(decode(path)) - 6 * RATE),
    )
    graph = kouyin.load().method.streams["frames"].fetch()
    commands = (
        [*KOUYIN, "identify", clip],
        [sys.executable, "-c", BARE, graph],
        [*KOUYIN, "--help"],
    )
    ours, bare, usage = np.median([[run(*c).seconds for c in commands] for _ in range(7)], axis=0)
    show("one 6 s file, whole process", ours, unit=" s")
    show("  over a bare process", ours / bare, most=2.5, unit="x")
    show("kouyin --help", usage, unit=" s")


def matrix_rate(args):
    """How much of the encoder's time goes to integer products, and how fast they run."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_profiling = 1, True
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = f"{folder}/profile"
        graph = kouyin.load().method.streams["frames"].fetch()
        session = onnxruntime.InferenceSession(graph, options)
        for _ in range(20):
            session.run(None, {"power": np.random.default_rng(0).random((500, 201), "f")})
        events = [
            e for e in json.loads(Path(session.end_profiling()).read_text()) if e["cat"] == "Node"
        ]
    products = [e for e in events if e["args"]["op_name"] == "DynamicQuantizeMatMul"]

    def operations(event):
        (inputs,), (outputs,) = (
            event["args"][f"{side}_type_shape"][0].values() for side in ("input", "output")
        )
        return 2 * np.prod(inputs) * outputs[-1]

    total = sum(map(operations, products)) / 1e3
    show("integer products, a core", total / sum(e["dur"] for e in products), unit=" GOP/s")
    show(
        "the same work over the whole encoder's time",
        total / sum(e["dur"] for e in events),
        unit=" GOP/s",
    )
    show(
        "the fastest single product",
        max(operations(e) / 1e3 / e["dur"] for e in products),
        unit=" GOP/s",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    run(*KOUYIN, "download")
    choose(parser, {part.__name__: part for part in (one_file, throughput, matrix_rate)})
