"""How well `kouyin sounds` measures, on speakers that its aligner and detectors never learnt from.

    python benchmarks/sounds.py SPEECH --cache FOLDER --rooms FOLDER --pairs FOLDER [--only PART]

SPEECH holds mandarin-cv, mandarin-aishell3 and mandarin-unlabelled. The recipe is run on each of
three folds of speakers, and never on AISHELL-3. The pairs come from recipes/synthetic_pairs.py.
"""

import argparse
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from pathlib import Path
from zlib import crc32

sys.path.insert(0, str(Path(__file__).parents[1] / "recipes"))

import numpy as np
from common import choose, show
from scipy.signal import fftconvolve, resample_poly
from sklearn.metrics import roc_auc_score
from sounds_model import cached, learn, load

import kouyin
from kouyin.arrays import RATE
from kouyin.audio.augment import degraded
from kouyin.audio.recording import Recording
from kouyin.sounds.contrasts import CONTRASTS
from kouyin.sounds.detectors import Detectors, Frames
from kouyin.sounds.measure import Reading, profile
from kouyin.sounds.text import parse, passage
from kouyin.sounds.tokens import find_tokens
from kouyin.workers import limit_workers

KEYS = list(CONTRASTS)


@dataclass
class Speaker:
    corpus: str
    examples: list
    detectors: Detectors
    tokens: list
    """Those of each example."""

    @property
    def clip(self):
        return self.examples[0].clip

    def profile(self, tokens=None):
        """As though the clips were one reading."""
        pieces, joined = [], []
        for example, own in zip(self.examples, tokens or self.tokens, strict=True):
            joined += [replace(token, index=token.index + len(pieces)) for token in own]
            pieces += example.pieces
        return profile([Reading(pieces, joined)], self.detectors) if joined else None


@cache
def held_out(speech, folder):
    corpora = {name: load(speech / f"mandarin-{name}", folder) for name in ("cv", "aishell3")}
    unlabelled, speakers = load(speech / "mandarin-unlabelled", folder), []
    for fold in range(3):
        own, others = defaultdict(list), []
        for name, examples in corpora.items():
            for example in examples:
                if crc32(example.clip.speaker.encode()) % 3 == fold:
                    own[name, example.clip.speaker].append(example)
                elif name == "cv":
                    others.append(example)
        detectors = learn(others + unlabelled)
        for (name, _), examples in own.items():
            tokens = [find_tokens(detectors.hear(e.frames), e.pieces) for e in examples]
            speakers.append(Speaker(name, examples, detectors, tokens))
    return sorted(speakers, key=lambda speaker: speaker.clip.speaker)


def speakers_of(args, corpus=None):
    return [s for s in held_out(args.speech, args.cache) if corpus in (None, s.corpus)]


def clear(clips):
    return [token for tokens in clips for token in tokens if token.clear]


def separation(clips, k, least=1):
    """A figure however few the tokens, and with no allowance for poor sound."""
    sides = [[t.scores[k] for t in clear(clips) if t.sides[k] == side] for side in (1, -1)]
    return np.mean(sides[0]) - np.mean(sides[1]) if min(map(len, sides)) >= least else np.nan


def texts(args):
    rng, right, wrong, unread, kept = np.random.default_rng(0), [], [], [], []
    everyone, default = [e for s in speakers_of(args) for e in s.examples], parse(passage())
    for speaker in speakers_of(args):
        right += map(bool, speaker.tokens)
        for example in speaker.examples:
            other = rng.choice([e for e in everyone if e.clip.text != example.clip.text])
            wrong.append(not find_tokens(speaker.detectors.hear(example.frames), other.pieces))
        unread.append(not find_tokens(speaker.detectors.hear(example.frames), default))
    show(f"Right texts accepted, of {len(right)}", 100 * np.mean(right), least=97, unit="%")
    show("Other clips' texts refused", 100 * np.mean(wrong), least=99, unit="%")
    show("The passage refused, a clip a speaker", 100 * np.mean(unread), unit="%")
    for speaker in [s for s in speakers_of(args, "cv") if len(s.examples) > 12][::4]:
        order = [*range(4), *range(5, 9), *range(8, len(speaker.examples))]
        starts = np.cumsum([0, *(len(example.pieces) for example in speaker.examples)])
        evidence = speaker.detectors.hear(f for n in order for f in speaker.examples[n].frames)
        tokens = find_tokens(evidence, [p for example in speaker.examples for p in example.pieces])
        found = {(token.index, token.times[1]) for token in tokens}
        kept += [
            (t.index + starts[n], t.times[1]) in found for n in order for t in speaker.tokens[n]
        ]
    show(
        "Syllables unmoved by a skip and a repeat in a long reading", 100 * np.mean(kept), unit="%"
    )


def syllables(args):
    groups = {
        "men": [s for s in speakers_of(args) if s.clip.gender == "male"],
        "women": [s for s in speakers_of(args) if s.clip.gender == "female"],
        "northerners": [s for s in speakers_of(args) if s.clip.label == "north"],
    }
    for name, group in groups.items():
        tokens = clear(clip for speaker in group for clip in speaker.tokens)
        sides, scores = (
            np.array([getattr(t, part) for t in tokens]) for part in ("sides", "scores")
        )
        for k, key in enumerate(KEYS):
            own, least = sides[:, k] != 0, {"ing-in": 0.82, "eng-en": 0.93}.get(key, 0.96)
            show(
                f"Token AUC, {name}: {key}",
                roc_auc_score(sides[own, k], scores[own, k]),
                least=least,
            )
        tones, areas = np.array([t.tones[0] * (len(t.tones) == 1) for t in tokens]), []
        for a, b in combinations(range(1, 5), 2):
            own = np.isin(tones, (a, b))
            areas.append(roc_auc_score(tones[own] == a, scores[own, 6 + a] - scores[own, 6 + b]))
        show(f"Token AUC, {name}: the worst pair of tones", min(areas), least=0.92)


def speakers(args):
    rng, readers = np.random.default_rng(0), speakers_of(args, "cv")
    halves, agree = [], []
    for _ in range(10):
        for speaker in readers:
            first = rng.permutation(len(speaker.tokens)) % 2
            two = [
                [t * (f == h) for t, f in zip(speaker.tokens, first.tolist(), strict=True)]
                for h in (0, 1)
            ]
            halves.append([[separation(half, k, 3) for k in range(7)] for half in two])
            if all(map(any, two)):
                a, b = (
                    profile([Reading([], clear(half)), Reading()], speaker.detectors)
                    for half in two
                )
                pairs = zip(a.contrasts.values(), b.contrasts.values(), strict=True)
                agree += [
                    abs(x.kept - y.kept) <= np.hypot(x.high - x.kept, y.high - y.kept)
                    for x, y in pairs
                    if x and y
                ]
    for key, pairs in zip(KEYS, np.transpose(halves, (2, 0, 1)), strict=True):
        least = {"zh-z": 0.9, "ing-in": 0.75, "eng-en": 0.75, "n-l": 0.75}.get(key)
        show(
            f"Split-half r: {key}", np.corrcoef(pairs[~np.isnan(pairs).any(1)].T)[0, 1], least=least
        )
    show("Halves that agree within their 95% intervals", 100 * np.mean(agree), unit="%")
    for corpus in ("cv", "aishell3"):
        group = speakers_of(args, corpus)
        figures = np.array([[separation(s.tokens, k) for k in range(3)] for s in group])
        known = ~np.isnan(figures).all(axis=1)
        mean = np.nan_to_num(figures - np.nanmean(figures, axis=0)).mean(axis=1)
        area = roc_auc_score([s.clip.label == "north" for s in group], mean)
        show(f"Speaker AUC, {corpus} ({known.sum()} of {len(group)} have tokens)", area, least=0.8)
    profiles = [(speaker.clip.label, speaker.profile()) for speaker in readers]
    print("Median figure, and speakers with a merger (merged or reduced) of those with a figure:")
    for region in sorted({label for label, _ in profiles}):
        cells = []
        for key in KEYS:
            own = [c for label, p in profiles if label == region and p and (c := p.contrasts[key])]
            merging = sum(c.verdict in ("merged", "reduced") for c in own)
            cells.append(f"{key} {np.median([c.kept for c in own]):.2f} {merging:2}/{len(own):2}")
        print(f"  {region:20}", " | ".join(cells))


def marks(args):
    rng, marked, tones, planted = np.random.default_rng(0), defaultdict(list), [], []
    for speaker in speakers_of(args, "cv"):
        if not (own := speaker.profile()):
            continue
        for token, syllable in zip(sum(speaker.tokens, []), own.syllables, strict=True):  # noqa: RUF017
            for key, side in zip(KEYS, token.sides, strict=True):
                if side and own.contrasts[key]:
                    marked[own.contrasts[key].verdict].append(key in syllable.leans)
        tones += [bool(s.heard_tone) for s in own.syllables] * (speaker.clip.label == "north")
        wrong = [
            [
                replace(t, tones=((t.tones[0] + rng.integers(3)) % 4 + 1,))
                for t in clip
                if t.tones in ((1,), (2,), (3,), (4,))
            ]
            for clip in speaker.tokens
        ]
        planted += [bool(s.heard_tone) for s in speaker.profile(wrong).syllables]
    for verdict in ("distinct", "merged"):
        show(
            f"Syllables marked, in a contrast that is {verdict}",
            100 * np.mean(marked[verdict]),
            unit="%",
        )
    show("Northerners' syllables marked for their tone", 100 * np.mean(tones), unit="%")
    show("Syllables marked when the text is given a wrong tone", 100 * np.mean(planted), unit="%")


def samples_of(path):
    return np.concatenate(list(Recording(path).samples()))


def frames_in(condition, clip, args):
    def make():
        samples, rate = samples_of(clip.path), RATE
        if condition == "8 kHz":
            samples, rate = resample_poly(samples, 1, 2), 8000
        elif condition == "line":  # a band limit, then G.711 or G.723.1
            samples = degraded(samples, "telephone", np.random.default_rng(len(samples)))
        elif condition.startswith("room"):
            samples = fftconvolve(samples, samples_of(args.rooms / f"{condition}.wav"))
        else:
            noise = np.resize(samples_of(args.rooms / f"{condition}.wav"), len(samples))
            samples = samples + noise * samples.std() / noise.std() * 10 ** (-10 / 20)
        recording = Recording(samples / np.abs(samples).max(), kouyin.Listening(rate))
        return list(map(Frames.of, recording.segments()))

    return cached(args.cache, (clip.path, condition), make)


def conditions(args):
    group = speakers_of(args, "cv")[::7]
    print(f"Of {len(group)} speakers: the share of the separation that is left; the mean change in")
    print(
        "the figures that are still given; how many are withheld. Noise is 10 dB under the speech."
    )
    for condition in ("8 kHz", "line", "noise-a", "room-a", "room-muffled"):
        heard = []
        for speaker in group:
            evidence = [
                speaker.detectors.hear(frames_in(condition, e.clip, args)) for e in speaker.examples
            ]
            heard.append(
                [
                    find_tokens(x, e.pieces) if x else []
                    for x, e in zip(evidence, speaker.examples, strict=True)
                ]
            )
        show(
            f"{condition}: right texts accepted",
            100 * np.mean([bool(t) for own in heard for t in own]),
            unit="%",
        )
        both = zip(group, heard, strict=True)
        profiles = [(s.profile(), s.profile(own)) for s, own in both if any(own)]
        for k, key in enumerate(KEYS):
            left = separation([t for own in heard for t in own], k) / separation(
                [t for s in group for t in s.tokens], k
            )
            both = [(a.contrasts[key], b.contrasts[key]) for a, b in profiles]
            changes = [b.kept - a.kept for a, b in both if a and b]
            change = f"{np.mean(changes):+.2f}" if changes else "     "
            withheld = sum(b.withheld.get(key) == "poor_sound" for _, b in profiles)
            false = sum(
                a.verdict == "distinct" and b.verdict in ("merged", "reduced")
                for a, b in both
                if a and b
            )
            print(f"  {key:7} {left:4.0%} {change} {withheld:2} withheld, {false} false mergers")


def pairs(args):
    model, passed = kouyin.load(), []
    for voice in sorted(args.pairs.iterdir()):
        plain = model.sounds(voice / "plain.m4a").contrasts
        for key in KEYS:
            merged = model.sounds(voice / f"{key}.m4a").contrasts
            moves = {
                k: merged[k].kept - plain[k].kept if merged[k] and plain[k] else np.nan
                for k in KEYS
            }
            fall, others = -moves.pop(key), np.abs(list(moves.values())).max()
            passed.append(fall > 0.25 > others)
            print(f"  {voice.name:12} {key:7} falls by {fall:.2f}; others move {others:.2f}")
    show(
        "Pairs in which only that contrast moves by over 0.25",
        100 * np.mean(passed),
        least=90,
        unit="%",
    )


def speed(args):
    model, seconds = kouyin.load(), np.zeros(2)
    clips = kouyin.read_corpora([args.speech / "mandarin-cv"])[::30]
    jobs = (lambda clip: model.identify(clip.path), lambda clip: model.sounds(clip.path, clip.text))
    with limit_workers(1):
        for number, clip in enumerate(clips):
            for k, job in enumerate(jobs):
                start = time.process_time()
                job(clip)
                seconds[k] += (time.process_time() - start) * (number > 0)  # the first loads
    show("Speed against identify, in CPU time", seconds[0] / seconds[1], least=0.7)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="for frames: 4 GB")
    parser.add_argument(
        "--rooms", type=Path, required=True, help="room-a.wav, room-muffled.wav and noise-a.wav"
    )
    parser.add_argument("--pairs", type=Path, required=True)
    parts = (texts, syllables, speakers, marks, conditions, pairs, speed)
    choose(parser, {part.__name__: part for part in parts})
