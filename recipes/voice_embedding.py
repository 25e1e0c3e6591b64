"""Rebuild the network that tells voices apart. It needs PyTorch, and twelve minutes of one core.

    python recipes/voice_embedding.py COMMON_VOICE AISHELL_3 UNLABELLED OTHER_LANGUAGES

Any corpora with speaker ids will do. Half of the speakers who have an accent label are left out,
for `benchmarks/conversations.py`.
"""

import argparse
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy import fft

from kouyin.arrays import RATE
from kouyin.audio.recording import Recording
from kouyin.audio.vad import HOP
from kouyin.corpus import read_corpora
from kouyin.voices.embedding import BANDS, DIMENSIONS, FLOOR, LAYERS, WEIGHTS, band_powers, network

SPEEDS = [0.82, 0.91, 1, 1.1, 1.22]  # a speaker at another speed counts as another speaker
VOICES, FRAMES = 32, 100  # in a scene, each voice has two excerpts of this many frames


def role(clip):
    """`train`, `tune` (for the settings of the clustering) or `test`."""
    tenth = zlib.crc32(clip.person.encode()) % 10
    return "train" if tenth >= 5 or not clip.label else "tune" if tenth >= 3 else "test"


def speech_by_speaker(clips):
    speech = defaultdict(list)
    for clip in clips:
        segments = Recording(clip.path).segments()
        speech[clip.person, clip.gender] += [s.samples for s in segments if s.seconds >= 1]
    return {speaker: parts for speaker, parts in speech.items() if sum(map(len, parts)) > 2 * RATE}


def excerpt(parts, speed, rng):
    """From one of the clips, at a speed. Resampling is cutting or padding the spectrum."""
    samples, wanted = parts[rng.integers(len(parts))], round(FRAMES * speed) * HOP
    start = rng.integers(max(1, len(samples) - wanted))
    spectrum = fft.rfft(np.resize(samples[start : start + wanted], wanted))
    samples = fft.irfft(spectrum, FRAMES * HOP)
    return samples / samples.std() * np.float32(10 ** rng.uniform(-0.2, 0.2))


def through_channel(excerpts, rng):
    """(excerpts, samples) in one room, with one noise, on one line."""
    size = excerpts.shape[1]
    hz = fft.rfftfreq(size, 1 / RATE)
    spectrum = fft.rfft(excerpts)
    if rng.random() < 0.55:  # each voice stands in its own place, or all in the same
        places = 1 if rng.random() < 0.5 else VOICES
        decay = 10 ** (-3 * np.arange(size) / RATE / rng.uniform(0.12, 0.8))
        room = rng.standard_normal((places, size), np.float32) * decay.astype(np.float32)
        room *= 10 ** (rng.uniform(-12, 8) / 20) / np.linalg.norm(room, axis=1, keepdims=True)
        room[:, 0] = 1
        spectrum *= np.repeat(fft.rfft(room), len(excerpts) // places, axis=0)
    if rng.random() < 0.25:
        spectrum /= np.sqrt(1 + (hz / rng.uniform(1200, 6000)) ** rng.uniform(2, 10))
    if rng.random() < 0.5:
        noise = rng.standard_normal((len(excerpts), 2 * len(hz)), np.float32).view(np.complex64)
        noise *= (hz + 50) ** rng.uniform(-1, 0)
        spectrum += noise * (spectrum.std() / noise.std() * 10 ** (-rng.uniform(8, 35) / 20))
    if rng.random() < 0.4:  # a telephone's band
        low, high = rng.uniform(50, 300), rng.uniform(3400, 4000)
        spectrum *= (hz < 4000) * (hz / low) ** 2 / np.hypot(1, (hz / low) ** 2)
        spectrum /= np.hypot(1, (hz / high) ** 16)
    return fft.irfft(spectrum).ravel()


def make_scenes(speech, count, rng):
    """Log powers of (scenes, 2 x VOICES, FRAMES, BANDS), and the class of each excerpt.

    The voices of a scene share a channel, so the network cannot tell them apart by it.
    """
    parts = list(speech.values())
    shares = np.array([min(sum(map(len, p)) / RATE, 60) ** 0.6 for p in parts])
    shares *= [2.5 if gender == "female" else 1 for _, gender in speech]  # women are few
    shares = np.outer(shares, [1, 1.5, 2.5, 1.5, 1]).ravel()
    logs, classes = np.empty((count, 2 * VOICES, FRAMES, BANDS), np.float16), []
    for scene in logs:
        classes.append(rng.choice(len(shares), VOICES, False, shares / shares.sum()).repeat(2))
        speakers, speeds = np.divmod(classes[-1], len(SPEEDS))
        excerpts = [
            excerpt(parts[i], SPEEDS[j], rng) for i, j in zip(speakers, speeds, strict=True)
        ]
        powers = band_powers(through_channel(np.array(excerpts), rng))
        scene[:] = np.log(powers + 1e-12).reshape(scene.shape)
    return logs, np.array(classes)


def train(logs, classes, steps, rng):
    import torch
    from torch import nn
    from torch.nn.functional import cross_entropy, normalize, one_hot

    torch.manual_seed(0)
    layers, channels = nn.Sequential(), 1
    for width, strides in LAYERS:
        convolution = nn.Conv2d(channels, channels := width, 3, strides, 1, bias=False)
        layers.append(nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)))
    layers.to(memory_format=torch.channels_last)
    pooled = 2 * channels * BANDS // np.prod([strides[1] for _, strides in LAYERS])
    head = nn.Sequential(nn.Dropout(0.1), nn.Linear(pooled, DIMENSIONS), nn.BatchNorm1d(DIMENSIONS))
    centres = nn.Parameter(0.05 * torch.randn(classes.max() + 1, DIMENSIONS))
    parameters = [*layers.parameters(), *head.parameters(), centres]
    optimiser = torch.optim.AdamW(parameters, weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, steps, pct_start=0.1)
    ripples = torch.cos(torch.arange(1, 7)[:, None] * torch.linspace(0, np.pi, BANDS))
    bands = torch.arange(BANDS)

    def forward(x):
        x = layers(x[..., None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(2)
        mean = x.mean(1)
        spread = ((x * x).mean(1) - mean**2).clamp(min=1e-5).sqrt()
        return normalize(head(torch.cat([mean, spread], 1)))

    for step in range(steps):
        chosen, length = rng.integers(len(logs)), 8 * rng.integers(4, 8)
        start = rng.integers(FRAMES - length)
        x = torch.from_numpy(logs[chosen, :, start : start + length]).float()
        # Another microphone for each voice, a little change within it, and some bands lost.
        colour = 0.45 * torch.randn(len(x) // 2, 6).repeat_interleave(2, 0)
        x = (x + ((colour + 0.25 * torch.randn(len(x), 6)) @ ripples)[:, None]).exp()
        x = (x / x.mean((1, 2), keepdim=True) + FLOOR).log() + 4
        x *= (bands - BANDS * torch.rand(len(x), 1, 1)).abs() > 4 * torch.rand(len(x), 1, 1)
        vectors, targets = forward(x), torch.from_numpy(classes[chosen])
        margins = 0.2 * min(1, 3 * step / steps) * one_hot(targets, len(centres))
        loss = cross_entropy(24 * (vectors @ normalize(centres).T - margins), targets)
        # Each excerpt must also find its voice's other one within the scene.
        loss += cross_entropy(12 * vectors[::2] @ vectors[1::2].T, torch.arange(VOICES))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 250 == 0:
            print(f"step {step} of {steps}: loss {loss.item():.2f}", flush=True)

    weights = {}
    for layer, (convolution, norm, _) in enumerate(layers):
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        weights[f"kernel{layer}"] = convolution.weight.permute(2, 3, 1, 0).flatten(0, 2) * scale
        weights[f"bias{layer}"] = norm.bias - norm.running_mean * scale
    _, linear, norm = head
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    weights["projection"] = linear.weight.T * scale
    weights["centre"] = (norm.running_mean - linear.bias) * scale - norm.bias
    return {name: values.detach().contiguous().numpy() for name, values in weights.items()}


def finished(weights, logs):
    """Centred, and with what varies within a voice scaled down, in half precision.

    `channel` has the three directions in which whole scenes differ most.
    """
    scenes = (np.exp(scene[:, 30:70], dtype=np.float32) for scene in logs)
    vectors = np.array([[network(x, weights) for x in scene] for scene in scenes])
    within = (vectors[:, ::2] - vectors[:, 1::2]).reshape(-1, DIMENSIONS)
    variances, axes = np.linalg.eigh(np.cov(within.T))
    whitening = axes / np.sqrt(variances / variances.max() + 0.05)
    means = vectors.mean(axis=1)
    weights = weights | {
        "projection": weights["projection"] @ whitening,
        "centre": (weights["centre"] + means.mean(axis=0)) @ whitening,
        "channel": np.linalg.svd((means - means.mean(axis=0)) @ whitening)[2][:3],
    }
    return {name: np.ascontiguousarray(values, np.float16) for name, values in weights.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    parser.add_argument("--scenes", type=int, default=600)
    parser.add_argument("--steps", type=int, default=7000)
    args = parser.parse_args()
    clips = [clip for clip in read_corpora(args.corpora) if role(clip) == "train"]
    logs, classes = make_scenes(speech_by_speaker(clips), args.scenes, np.random.default_rng(0))
    weights = train(logs, classes, args.steps, np.random.default_rng(1))
    save_file(finished(weights, logs), args.out)


if __name__ == "__main__":
    main()
