"""Learns which directions of whisper-small's matrices matter on speech, for graph version 3.

    python recipes/encoder_bases.py FOLDER_OF_OPUS_CLIPS [FOLDER ...]

It needs the `reference` extra. The shipped file came from two CC0 selections of Common Voice:
Mandarin speakers who are in no test set, and 46 other languages. No label is used. Stored models
rely on the shipped file, so a new one needs a new graph version.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from scipy.fft import dct
from torch.nn import functional

from kouyin.arrays import RATE
from kouyin.audio.augment import degraded
from kouyin.audio.recording import Recording
from kouyin.audio.segment import normalised
from kouyin.features.whisper import graph, low_rank
from kouyin.features.whisper.encoder import Encoder
from kouyin.features.whisper.log_mel import mel_filters, power_spectrogram
from kouyin.features.whisper.store import bases_file, resolve

LAYERS, HEADS, EXAMPLES = 6, 12, 90
TAPS = {2: 0.3, 4: 0.3, 6: 1.0}  # how much an error counts in the frames of each layer
PRICE = 5.5e-6  # the error in a frame that saving one multiplication is worth
# The time, in multiplications, of a dimension of every head, of a neuron, and of a second factor
# for each row and column of its matrix.
HEAD_COST, NEURON_COST, FACTOR_COST = 45_000, 900, 32
LEVELS = 127


def speech(corpora, rng):
    """40% is clean, and the rest is in a room, in noise or on the telephone.

    A third is 12 s long, as the longest segments are, because the matrices also carry position.
    """
    for corpus in corpora:
        paths = rng.permutation(sorted(Path(corpus).rglob("*.opus")))
        clips = (segment.samples for path in paths for segment in Recording(path).segments())
        for index in range(EXAMPLES // len(corpora)):
            samples = next(clips)
            while len(samples) < (RATE if index % 3 else 12 * RATE):
                samples = np.concatenate([samples, next(clips)])
            samples = normalised(samples[: 12 * RATE])
            condition = ("room", "noise", "telephone", "", "")[index % 5]
            yield degraded(samples, condition, rng) if condition else samples


def trace(weights, samples):
    """Each matrix's inputs and outputs, with the gradients of a random view of the frames."""
    seen = {}

    def linear(x, name):
        y = x @ weights[f"{name}.weight"].T
        if y.requires_grad:
            seen[name] = x, y
            x.retain_grad()
            y.retain_grad()
        return y + weights[f"{name}.bias"]

    def norm(x, name):
        gain, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return functional.layer_norm(x, x.shape[1:], gain, bias)

    def convolve(x, name, stride):
        padded = functional.pad(x, (0, 0, 1, 1))
        taps = torch.cat([padded[start : start + len(x) : stride] for start in range(3)], 1)
        return functional.gelu(linear(taps, name))

    log = np.log10(np.maximum(power_spectrogram(samples) @ mel_filters(80), 1e-10)) / 4
    x = convolve(torch.tensor(np.maximum(log, log.max() - 2) + 1).float(), "conv1", 1)
    x = convolve(x.requires_grad_(), "conv2", 2)
    x, view = x + weights["embed_positions.weight"][: len(x)], 0
    for layer in range(LAYERS):
        name = f"layers.{layer}"
        qkv = linear(norm(x, f"{name}.self_attn_layer_norm"), f"{name}.qkv")
        mixed = functional.scaled_dot_product_attention(
            *qkv.reshape(1, len(x), 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        )
        x = x + linear(mixed[0].transpose(0, 1).flatten(1), f"{name}.out_proj")
        hidden = functional.gelu(linear(norm(x, f"{name}.final_layer_norm"), f"{name}.fc1"))
        x = x + linear(hidden, f"{name}.fc2")
        if layer + 1 in TAPS:
            frames = functional.layer_norm(x, x.shape[1:])
            frames = frames / frames.detach().std(0)
            view = view + TAPS[layer + 1] * (frames * torch.randn_like(frames)).sum()
    view.backward()
    return {name: (x.detach(), y.detach(), x.grad, y.grad) for name, (x, y) in seen.items()}


def tamed(rows):
    """A few frames are huge. Each may count as much as a large ordinary one, and no more."""
    norms = rows.norm(dim=1, keepdim=True)
    return rows * (3 * norms.median() / norms).clamp(max=1)


def statistics(weights, clips):
    """Second moments, by the frame, of values and of their gradients: on each matrix's narrow
    side, and in attention's keys and values. Also the error from leaving out each neuron."""
    torch.manual_seed(0)
    tensors = {name: torch.tensor(values) for name, values in weights.items()}
    sums, frames = defaultdict(float), 0

    def add(name, *values_and_gradients):
        sums[name] += torch.stack([rows.T @ rows for rows in map(tamed, values_and_gradients)])

    for samples in clips:
        for name, (x, y, dx, dy) in trace(tensors, samples).items():
            add(name, *((x, dx) if x.shape[1] < y.shape[1] else (y, dy)))
            layer, _, part = name.rpartition(".")
            if part == "qkv":
                keys = y.chunk(3, 1)[1]
                add(f"{layer}.keys", keys - keys.mean(0), dy.chunk(3, 1)[1])
            elif part == "out_proj":
                add(f"{layer}.values", x, dx)
            elif part == "fc2":
                sums[f"{layer}.neurons"] += (x * dx).square().sum(0)
        frames += len(x)
    return {name: (total / frames).double().numpy() for name, total in sums.items()}


def directions(moments):
    """The error that each direction saves, largest first, and matrices `down` and `up` such that
    the first rows of both approximate x as x @ down.T @ up with the least error in the frames."""
    variances, axes = np.linalg.eigh(moments)
    floor = 1e-4 * np.median(variances, axis=1, keepdims=True)
    values, gradients = axes * np.sqrt(np.maximum(variances, floor))[:, None]
    left, strength, right = np.linalg.svd(values.T @ gradients)
    balance = np.sqrt(strength)[:, None]  # the split that suffers least from rounding
    return strength**2, right @ gradients.T / balance, left.T @ values.T / balance


def rounded(name, down, up):
    """Mixing the directions evens out their variances, so that a few bits serve them all."""
    pair = dct(np.stack([down, up]), type=4, norm="ortho", axis=-2)
    step = (np.abs(pair).max(axis=-2, keepdims=True) / LEVELS).astype(np.float32)
    return {name: np.rint(pair / step).astype(np.int8), f"{name}.step": step}


def choose(weights, measured, price):
    """Keep each neuron and direction that saves more error than `price` a multiplication."""
    bases = {}
    for layer in (f"layers.{index}" for index in range(LAYERS)):
        bases[f"{layer}.neurons"] = measured[f"{layer}.neurons"] > price * NEURON_COST
        heads = np.arange(len(measured[f"{layer}.keys"][0])).reshape(HEADS, -1)
        found = {
            name: [directions(measured[name][:, head[:, None], head]) for head in heads]
            for name in (f"{layer}.keys", f"{layer}.values")
        }
        errors = sum(head[0] for part in found.values() for head in part)
        sizes = range(16, len(errors) + 1, 16)
        size = min(sizes, key=lambda size: errors[size:].sum() + price * HEAD_COST * size)
        if size < len(errors):
            for name, part in found.items():
                _, down, up = map(np.stack, zip(*part, strict=True))
                bases |= rounded(name, down[:, :size], up[:, :size])
    smaller = low_rank.reduced(weights, bases)
    for name in (name for name in measured if f"{name}.weight" in weights):
        errors, down, up = directions(measured[name])
        matrix = smaller[f"{name}.weight"]
        cost = sum(matrix.shape)
        rank = -(-max(np.sum(errors > price * cost), 1) // 16) * 16
        if errors[rank:].sum() < price * (matrix.size - (rank + FACTOR_COST) * cost):
            bases |= rounded(name, down[:rank], up[:rank])
    return bases


if __name__ == "__main__":
    name, revision, _ = resolve("whisper-small")
    weights, _ = graph.from_graph(Encoder(name, revision, LAYERS, 2).fetch().read_bytes())
    measured = statistics(weights, speech(sys.argv[1:], np.random.default_rng(0)))
    np.savez_compressed(bases_file(revision), **choose(weights, measured, PRICE))
