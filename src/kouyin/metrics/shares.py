"""The shares of the labels in a collection, corrected for a model's errors (quantification).

Mean probabilities lean towards even shares. So the collection's mean lean is matched with a mixture
of the leans of held-out speakers, one family of siblings at a time. Each lean is taken relative to
the mean squared lean: short or poor audio shrinks both alike, and so does not shrink the answer.
"""

from collections.abc import Iterator

import numpy as np

from kouyin.arrays import Array, Arrays
from kouyin.decision.decision import log_softmax
from kouyin.decision.hierarchy import Hierarchy
from kouyin.metrics.intervals import Estimate

_DRAWS = 1000
_SAMPLE = 50_000  # speakers; more would add nothing beside the model's own uncertainty
_BUCKETS = 1024


class ShareCounter:
    """Takes results in batches, in fixed memory. `held_out` is that of a model, or empty.

    Without it, probabilities are taken at their word, as if checked on `speakers` a label.
    """

    def __init__(self, tree: Hierarchy, held_out: Arrays, speakers: int) -> None:
        self._tree, self._held_out, self._speakers = tree, held_out, speakers
        self._covers = [tree.cover(family).T.astype(float) for family in tree.families.values()]
        sizes = [len(family) + 1 for family in tree.families.values()]
        self._columns = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        # What a clip and a whole speaker are like: log seconds, and each family's squared lean.
        self._lengths, self._scales = np.arange(2.0), np.ones((2, sum(sizes)))
        if held_out:
            squares = np.repeat([own[-1] for own in self._columns], sizes)
            leans = self._leans(held_out["probabilities"])[:, squares]
            kinds = np.array([held_out["weights"] * (held_out["pooled"] == k) for k in (0, 1)])
            kinds /= kinds.sum(axis=1, keepdims=True)
            self._lengths = kinds @ np.log(held_out["seconds"]) + [0, 1e-3]
            self._scales = kinds @ leans + 1e-30
        # Sums have two more columns: how much like a whole speaker the rows are, and their weight.
        self._keys, self._sample = np.zeros(0, np.uint64), np.zeros((0, sum(sizes) + 2))
        self._hours = np.zeros((_BUCKETS, sum(sizes) + 2))

    def add(self, probabilities: Array, seconds: Array, speakers: Array) -> None:
        """Rows of (leaves,) under even priors. `speakers` are well-mixed hashes."""
        length = np.interp(np.log(seconds), self._lengths, [0, 1])
        scales = np.c_[1 - length, length] @ self._scales
        rows = np.c_[self._leans(probabilities) / scales, length, np.ones(len(length))]
        self._hours += _sums(speakers % _BUCKETS, rows * seconds[:, None], _BUCKETS)
        # The speakers with the lowest hashes are a random sample, in whatever order rows come.
        keys, index = np.unique(np.r_[self._keys, speakers], return_inverse=True)
        self._keys = keys[:_SAMPLE]
        self._sample = _sums(index, np.r_[self._sample, rows], len(keys))[:_SAMPLE]

    def by_speaker(self) -> dict[str, Estimate]:
        means = self._sample / self._sample[:, -1:]
        return self._shares(_sums(np.arange(len(means)) % _BUCKETS, means, _BUCKETS))

    def by_hours(self) -> dict[str, Estimate]:
        return self._shares(self._hours)

    def _leans(self, probabilities: Array) -> Array:
        """For each family, how far each child is from an even share, then the sum of squares."""
        columns = []
        for cover in self._covers:
            own = probabilities @ cover
            lean = own - own.mean(axis=1, keepdims=True)
            columns += [lean, np.square(lean).sum(axis=1) / (own.sum(axis=1) + 1e-30)]
        return np.column_stack(columns)

    def _shares(self, sums: Array) -> dict[str, Estimate]:
        """A Bayesian bootstrap, both of the collection's speakers and of the held-out ones."""
        if not len(sums := sums[sums[:, -1] > 0]):
            return {}
        rng, mean = np.random.default_rng(0), sums.sum(axis=0) / sums[:, -1].sum()
        count = len(self._keys) if len(sums) > _BUCKETS / 2 else 1 / _concentration(sums[:, -1])
        drawn = rng.standard_exponential((_DRAWS, len(sums))) @ sums * count / sums[:, -1].sum()
        held_out = self._held_out or self._calibrated(mean[self._columns[0][-1]], rng)
        shares, values = {"": np.ones(_DRAWS)}, {"": 1.0}
        for (parent, family), own in zip(self._tree.families.items(), self._columns, strict=True):
            known = np.stack(list(self._classes(held_out, parent, own, mean[-2], rng)), axis=2)
            # One speaker more, of any label, keeps a handful who agree from looking certain.
            unmet = rng.standard_gamma(1 / len(family), (_DRAWS, len(family), 1))
            seen = drawn[:, own] + (known[:, :, :-1] @ unmet)[..., 0]
            ratio = seen[:, :-1] / (seen[:, -1:] + 1e-30)
            misfit = known[:, :-1] - ratio[:, :, None] * known[:, -1:]
            mixtures = np.array(list(map(_mixture, misfit, shares[parent])))
            shares |= dict(zip(family, mixtures.T, strict=True))
            # Doubt draws a mean towards even shares, which a guessed doubt should not do.
            centre = mixtures.mean(axis=0) if self._held_out else np.median(mixtures, axis=0)
            values |= dict(
                zip(family, (values[parent] * centre / centre.sum()).tolist(), strict=True)
            )
        return {
            label: _estimate(values[label], shares[label]) for label in sorted(self._tree.nodes)
        }

    def _classes(
        self, held_out: Arrays, parent: str, own: Array, length: float, rng: np.random.Generator
    ) -> Iterator[Array]:
        """Draws of the mean leans of each child's speakers, and then of everyone else's."""
        tree, pooled = self._tree, held_out["pooled"].astype(int)
        weights = held_out["weights"] * np.where(pooled, length, 1 - length)
        leans = (self._leans(held_out["probabilities"]) / self._scales[pooled])[:, own]
        members = [tree.place(tree.nodes, [child]) == 0 for child in tree.families[parent]]
        members.append(~(tree.cover(tree.nodes) @ tree.cover([parent])[0]))
        for member in members:
            if not (rows := member[held_out["labels"]] & (weights > 0)).any():
                yield np.zeros((_DRAWS, len(own)))
                continue
            _, first, index = np.unique(
                held_out["speakers"][rows], return_index=True, return_inverse=True
            )
            sums = _sums(index, np.c_[leans[rows], np.ones(rows.sum())] * weights[rows, None])
            # The collection may sound like any of the corpora, and hold any mix of finer labels.
            cells = held_out["corpora"].astype(int) * len(tree.nodes) + held_out["labels"]
            cells = np.unique(cells[rows][first], return_inverse=True)[1]
            masses = rng.standard_exponential((_DRAWS, len(sums)))
            masses *= rng.standard_gamma(4, (_DRAWS, cells.max() + 1))[:, cells]
            drawn, mean = masses @ sums, sums.sum(axis=0) / sums[:, -1].sum()
            # The bootstrap of few speakers is too narrow: widen it as Student's t does.
            freedom = max((len(sums) if self._held_out else self._speakers) - 1, 1)
            # The collection's speakers may be as untypical as these, hence twice the variance.
            widen = np.sqrt(2 * (len(sums) + 1) / rng.chisquare(freedom, (_DRAWS, 1)))
            yield (mean + widen * (drawn / drawn[:, -1:] - mean))[:, :-1]

    def _calibrated(self, square: float, rng: np.random.Generator) -> Arrays:
        """The held-out speakers of a perfectly calibrated model that leans as far as this one."""
        tree, each = self._tree, max(4000 // len(self._tree.leaves), 40)
        truth = np.repeat(np.arange(len(tree.leaves)), each)
        noise = [rng.standard_normal((len(truth), cover.shape[1])) for cover in self._covers]
        # A speaker from outside a family sounds like any one of it.
        places = [
            np.where(c[truth].any(1), c[truth].argmax(1), np.arange(len(truth)) % c.shape[1])
            for c in self._covers
        ]

        def probabilities(gap: float) -> Array:
            logs = (
                log_softmax(gap * (own + gap * np.eye(own.shape[1])[place])) @ cover.T
                for own, place, cover in zip(noise, places, self._covers, strict=True)
            )
            return np.exp(sum(logs))

        def misfit(gap: float) -> float:
            return abs(self._leans(probabilities(gap))[:, self._columns[0][-1]].mean() - square)

        # Each speaker is there twice, as a clip and as a whole.
        said = probabilities(min(np.geomspace(0.3, 4, 16), key=misfit))
        speakers = np.tile(np.arange(len(truth)), 2)
        return {
            "probabilities": said[speakers],
            "labels": np.array([tree.nodes.index(leaf) for leaf in tree.leaves])[truth[speakers]],
            "speakers": speakers,
            "corpora": np.zeros(len(speakers)),
            "weights": tree.even_priors[truth[speakers]],
            "pooled": np.repeat([False, True], len(truth)),
        }


def _mixture(misfit: Array, total: float) -> Array:
    """The children's shares, which sum to `total`, with the least misfit. The rest are outside."""
    from scipy.optimize import nnls

    misfit = misfit / (np.abs(misfit).max() + 1e-30)
    children = misfit.shape[1] - 1
    system = np.r_[misfit[:, :-1], np.full((1, children), 100.0), 1e-4 * np.eye(children)]
    wanted = np.r_[-(1 - total) * misfit[:, -1], 100 * total, np.zeros(children)]
    shares = nnls(system, wanted, maxiter=50 * children)[0] + 1e-12
    return total * shares / shares.sum()


def _sums(index: Array, rows: Array, least: int = 0) -> Array:
    return np.column_stack([np.bincount(index.astype(int), column, least) for column in rows.T])


def _concentration(masses: Array) -> float:
    return float(np.square(masses / masses.sum()).sum())


def _estimate(value: float, draws: Array) -> Estimate:
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return Estimate(value, min(low, value), max(high, value))
