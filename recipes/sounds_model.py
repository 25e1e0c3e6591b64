"""Rebuild the aligner and the detectors of `kouyin sounds`.

    python recipes/sounds_model.py COMMON_VOICE UNLABELLED --cache FOLDER

Any corpora of read Mandarin with texts and speakers will do. The detectors learn from the texts
alone. A `region` column sets only their scale, and the speakers that a reader is compared with.
"""

import argparse
import hashlib
import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from zlib import crc32

import numpy as np
import safetensors.numpy
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression, Ridge

import kouyin
from kouyin.arrays import widened
from kouyin.audio.augment import degraded
from kouyin.audio.recording import Recording
from kouyin.errors import CorpusError, UsageError
from kouyin.sounds.aligner import PAUSE, STEPS, align, misfits, states
from kouyin.sounds.contrasts import CONTRASTS, REGIONS
from kouyin.sounds.detectors import ENCODER, SHIPPED, Detectors, Frames
from kouyin.sounds.measure import LEAST_TOKENS
from kouyin.sounds.text import parse, phones
from kouyin.sounds.tokens import find_tokens
from kouyin.workers import local_workers

CONDITIONS = ("telephone", "room", "room", "noise")
WIDTH = 768
# The steps of a syllable that a detector averages. An initial also colours the start of its final.
INITIAL, FINAL, TONE_HALVES = [0, 1, 2], [2, 3, 4], ([1, 2], [3, 4])


@dataclass(frozen=True)
class Example:
    clip: kouyin.Clip
    pieces: list
    frames: list
    copy: list
    """The same frames in a generated room, noise or line, for two clips in five."""


def cached(folder, key, make):
    path = folder / hashlib.sha256(repr((ENCODER, key)).encode()).hexdigest()[:24]
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(pickle.dumps(make()))
        path.with_suffix(".part").replace(path)
    return pickle.loads(path.read_bytes())


def load(corpus, folder):
    def example(clip):
        rng = np.random.default_rng(crc32(Path(clip.path).name.encode()))
        condition = str(rng.choice(CONDITIONS)) if rng.random() < 0.4 else None

        def make():
            segments = list(Recording(clip.path).segments())
            copies = segments if condition else []
            copies = [replace(s, samples=degraded(s.samples, condition, rng)) for s in copies]
            return list(map(Frames.of, segments)), list(map(Frames.of, copies))

        try:
            return Example(
                clip, parse(clip.text or ""), *cached(folder, (clip.path, condition), make)
            )
        except UsageError:  # no text
            return None

    try:
        clips = kouyin.read_corpora([corpus], kouyin.Layout(label="region"))
    except CorpusError:  # it has no such column
        clips = kouyin.read_corpora([corpus])
    with local_workers() as workers:
        return [each for each in workers.map(example, clips) if each and each.frames]


def shrunk(covariance, share):
    return (1 - share) * covariance + share * covariance.diagonal().mean() * np.eye(len(covariance))


def discriminants(batches, count, shrinkage):
    """From (rows, classes) to the log-likelihoods of Gaussians that share one covariance."""
    scatter = sums = counts = 0
    for rows, classes in batches:
        members = csr_array(
            (np.ones(len(rows), "f"), (classes, range(len(rows)))), (count, len(rows))
        )
        scatter += (rows.T @ rows).astype(float)
        sums, counts = sums + members @ rows, counts + members.sum(axis=1)
    means = sums / np.maximum(counts, 1)[:, None]
    within = (scatter - (means.T * counts) @ means) / counts.sum()
    centre = sums.sum(axis=0) / counts.sum()
    weights = np.linalg.solve(shrunk(within, shrinkage), (means - centre).T)
    return np.vstack([weights, -((means + centre).T * weights).sum(axis=0) / 2]).astype("f")


def for_aligning(segments):
    return np.concatenate([frames.for_aligning() for frames in segments])


def flat_start(example):
    """Equal time for each state, and a pause in the margins that speech detection leaves."""
    times = np.concatenate([frames.times for frames in example.frames])
    cuts = np.flatnonzero(np.diff(times, prepend=-1, append=np.inf) > 0.03)
    inner = np.abs(np.arange(len(times))[:, None] + 0.5 - cuts).min(axis=1) > 3
    path = np.array([s for p in example.pieces if p.readings for s in states(p.readings[0])])
    classes = np.full(len(times), PAUSE)
    classes[inner] = path[np.linspace(0, len(path), inner.sum(), endpoint=False, dtype=int)]
    return classes


def states_of(syllables, example):
    classes = np.full(sum(len(frames.times) for frames in example.frames), PAUSE)
    for each in syllables:
        classes[each.edges[0] : each.edges[-1]] = np.repeat(
            states(each.reading), np.diff(each.edges)
        )
    return classes


def first_aligner(examples):
    """Viterbi training from a flat start."""
    rows, classes = [for_aligning(each.frames) for each in examples], map(flat_start, examples)
    for _ in range(4):
        weights = discriminants(
            [(np.concatenate(rows), np.concatenate(list(classes)))], PAUSE + 1, 0.3
        )
        classes = []
        for frames, example in zip(rows, examples, strict=True):
            syllables = [piece for piece in example.pieces if piece.readings]
            aligned, _ = align(misfits(frames @ weights[:-1] + weights[-1]), syllables)
            classes.append(states_of(aligned, example))
    return weights


@dataclass(frozen=True)
class Table:
    """A row for each clear token of a clip, and for each of its copy."""

    steps: np.ndarray
    """(tokens, steps, width): the mean of the sixth layer."""
    token: np.ndarray
    example: np.ndarray
    segment: np.ndarray
    """Its row of `segment_means`."""
    original: np.ndarray
    """The row of the same token in the clean clip."""
    segment_means: np.ndarray

    @classmethod
    def of(cls, found):
        rows, means = [], []
        for example, tokens in found:
            first = len(rows)
            for segments in filter(None, (example.frames, example.copy)):
                sixth = [widened(frames.sixth) for frames in segments]
                segment = len(means) + np.repeat(range(len(sixth)), list(map(len, sixth)))
                means += [frames.mean(axis=0) for frames in sixth]
                frames = np.concatenate(sixth)
                for original, token in enumerate((t for t in tokens if t.clear), first):
                    edges = token.edges
                    sums = np.add.reduceat(frames[edges[0] : edges[-1]], edges[:-1] - edges[0])
                    steps = (sums / np.diff(edges)[:, None]).astype(np.float16)
                    rows.append((steps, token, example, segment[edges[0]], original))
        return cls(*map(np.array, zip(*rows, strict=True)), np.array(means))

    def means(self, rows, steps):
        return widened(np.ascontiguousarray(self.steps[rows][:, steps])).mean(axis=1)


def contrast_direction(rows, sides, contexts, speakers):
    """A linear discriminant of the two sides in like contexts, and its threshold.

    Otherwise it would learn that -ing follows d, and a merger would not score 0. It learns
    most from the speakers whom it finds to keep the sides apart.
    """
    centre, kept = rows.mean(axis=0), np.ones(len(rows))
    rows = rows - centre
    for _ in range(3):
        design = np.column_stack([kept * sides / 2, contexts, np.ones(len(rows))]).astype("f")
        penalty = np.diag([0] + [1] * (design.shape[1] - 1))
        effects = np.linalg.solve(design.T @ design + penalty, design.T @ rows).astype("f")
        rest = rows - np.outer(design[:, 0] - design[:, 0].mean(), effects[0])
        weights = np.linalg.solve(shrunk(rest.T @ rest / len(rest), 0.4), effects[0]).astype("f")
        weights /= effects[0] @ weights
        evidence = 2 * sides * (rows @ weights - design[:, 1:] @ (effects[1:] @ weights))
        kept = (np.bincount(speakers, evidence) + 6) / (np.bincount(speakers) + 6)
        kept = np.clip(kept, 0, 1.5)[speakers]
    scores = rows @ weights
    middle = np.mean([np.average(scores, weights=kept * (sides == side)) for side in (1, -1)])
    return np.append(weights, -centre @ weights - middle)


def contexts_of(readings, contrast):
    """Indicators of what else is in each syllable: its other phone, its glide and its tone."""

    def facts(reading):
        initial, final = phones(reading)
        if "ng" in contrast:
            return initial, final[0] == "u", reading[-1]
        return final.replace("ʅ", "ɿ"), contrast == "zh-z" and initial[0], reading[-1]

    columns = np.array([facts(reading) for reading in readings]).T
    return np.hstack([column[:, None] == np.unique(column) for column in columns])


def learn_contrast(table, k, contrast):
    """One contrast's part of each array of `Detectors`."""
    sides = np.array([token.sides[k] for token in table.token])
    own = np.flatnonzero(sides)
    sides, steps = sides[own], FINAL if "ng" in contrast else INITIAL
    rows, original = table.means(own, steps), np.searchsorted(own, table.original[own])
    clean = original == np.arange(len(own))
    clips = [example.clip for example in table.example[own]]
    speakers = np.unique([clip.speaker for clip in clips], return_inverse=True)[1]
    contexts = contexts_of([token.reading for token in table.token[own]], contrast)

    def fit(mask):
        return contrast_direction(rows[mask], sides[mask], contexts[mask], speakers[mask])

    # All that follows is measured on speakers whom the direction was not learnt from.
    scores = np.zeros(len(own))
    for fold in range(4):
        weights, held = fit(clean & (speakers % 4 != fold)), speakers % 4 == fold
        scores[held] = rows[held] @ weights[:-1] + weights[-1]
    figures, residuals, keepers = {region: [] for region in REGIONS}, [], np.zeros(len(own), bool)
    for speaker in np.unique(speakers):
        first, second = (scores[clean & (speakers == speaker) & (sides == s)] for s in (1, -1))
        if min(len(first), len(second)) >= LEAST_TOKENS:
            kept, label = first.mean() - second.mean(), clips[np.argmax(speakers == speaker)].label
            figures.get(label, []).append(kept)
            residuals += [*(first - first.mean()), *(second - second.mean())]
            keepers |= clean & (speakers == speaker) & (kept > 0.8)
    scale = np.median(figures["north"])
    scores /= scale
    odds = LogisticRegression(C=100, class_weight="balanced").fit(
        scores[keepers, None], sides[keepers]
    )
    weights = np.zeros((WIDTH + 1, STEPS))
    weights[:, steps] = fit(clean)[:, None] / scale / len(steps)
    return {
        "scores": weights,
        "gains": learn_gain(table, table.segment[own], scores, sides, original),
        "spreads": np.std(residuals) / scale,
        "odds": [odds.coef_.item(), odds.intercept_.item()],
        "regions": [np.quantile(figures[r], np.linspace(0, 1, 21)) / scale for r in REGIONS],
    }


def learn_gain(table, segments, scores, sides, original):
    """Predict from a segment's mean frame how much of the clean scores is left in it."""
    count, paired = len(table.segment_means), np.bincount(original)[original] == 2
    weights = paired * scores[original] / np.bincount(sides + 1)[sides + 1]
    left, whole = (np.bincount(segments, weights * s, count) for s in (scores, scores[original]))
    used = whole > 0
    ridge = Ridge(40).fit(
        table.segment_means[used], left[used] / whole[used], whole[used] / whole[used].mean()
    )
    return np.append(ridge.coef_, ridge.intercept_)


def learn_tones(table):
    certain = np.array([len(token.tones) == 1 for token in table.token])
    own = np.flatnonzero(certain & (table.original == np.arange(len(certain))))
    rows = np.hstack([table.means(own, steps) for steps in TONE_HALVES])
    fitted = discriminants([(rows, [token.tones[0] - 1 for token in table.token[own]])], 5, 0.1)
    weights = np.zeros((WIDTH + 1, STEPS, 5))
    for steps, half in zip(TONE_HALVES, np.split(fitted[:-1], 2), strict=True):
        weights[:-1, steps] = half[:, None] / len(steps)
    weights[-1, 0] = fitted[-1]
    return weights


def learn(examples):
    nothing = np.zeros((WIDTH + 1, STEPS, 0), "f")
    aligner = first_aligner(examples[:: max(1, len(examples) // 400)])
    aligner = Detectors(aligner, nothing, nothing[:, 0], None, None, None)
    found = [(e, t) for e in examples if (t := find_tokens(aligner.hear(e.frames), e.pieces))]
    batches = (
        (for_aligning(segments), states_of(tokens, example))
        for example, tokens in found
        for segments in filter(None, (example.frames, example.copy))
    )
    arrays, table = {"states": discriminants(batches, PAUSE + 1, 0.1)}, Table.of(found)
    parts = [learn_contrast(table, k, contrast) for k, contrast in enumerate(CONTRASTS)]
    for name in parts[0]:
        arrays[name] = np.stack([part[name] for part in parts], -(name in ("scores", "gains")))
    arrays["scores"] = np.concatenate([arrays["scores"], learn_tones(table)], axis=-1)
    return Detectors(**{name: np.ascontiguousarray(v, "f") for name, v in arrays.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--cache", type=Path, required=True, help="for frames: 0.6 GB an hour")
    parser.add_argument("--out", type=Path, default=SHIPPED)
    args = parser.parse_args()
    examples = [example for corpus in args.corpora for example in load(corpus, args.cache)]
    args.out.write_bytes(safetensors.numpy.save(vars(learn(examples))))


if __name__ == "__main__":
    main()
