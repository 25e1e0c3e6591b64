"""Labels as a tree: `south/southwest` lies under `south`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from kouyin.arrays import Array
from kouyin.corpus.cells import MAX_LABEL_LEVELS
from kouyin.errors import UsageError, check_range


def is_under(label: str, node: str) -> bool:
    """Whether `label` is `node` or lies below it. Every label lies below the root, ""."""
    return not node or label == node or label.startswith(f"{node}/")


def without_only_children(labels: Iterable[str]) -> dict[str, str]:
    """Each label, cut back to its parent where it has no sibling to be told from."""
    cut = {label: label for label in labels}
    for parent in reversed(Hierarchy(cut).families):
        tree = Hierarchy(cut.values())
        child, *siblings = tree.families[parent]
        if parent and not siblings and (child in tree.leaves or parent in cut):
            cut = {old: parent if is_under(new, parent) else new for old, new in cut.items()}
    return cut


def typed_priors(text: str) -> dict[str, float]:
    """From `north=0.7,south=0.3`."""
    pairs = [item.rpartition("=") for item in text.split(",") if item]
    try:
        return {label.strip(): float(prior) for label, _, prior in pairs}
    except ValueError:
        raise UsageError("priors are written LABEL=NUMBER, such as north=0.7") from None


class Hierarchy:
    def __init__(self, labels: Iterable[str]) -> None:
        children: dict[str, set[str]] = {}
        for label in set(labels):
            check_range("the depth of a label", label.count("/") + 1, 1, MAX_LABEL_LEVELS)
            while label:
                parent = label.rpartition("/")[0]
                children.setdefault(parent, set()).add(label)
                label = parent
        self.families = {parent: tuple(sorted(children[parent])) for parent in sorted(children)}
        """The children of each inner node. Parents come before their children."""
        self.nodes = tuple(child for family in self.families.values() for child in family)
        self.leaves = tuple(sorted(node for node in self.nodes if node not in self.families))

    @cached_property
    def levels(self) -> list[tuple[str, ...]]:
        """The labels that may be answers, by how many choices lead to them.

        An only child is none: nothing has told it from the rest of its parent.
        """
        choices = {"": 0}
        levels: dict[int, list[str]] = defaultdict(list)
        for parent, family in self.families.items():
            choices |= dict.fromkeys(family, choices[parent] + (len(family) > 1))
            if len(family) > 1:
                levels[choices[parent]] += family
        return [tuple(levels[level]) for level in sorted(levels)]

    @property
    def broadest(self) -> tuple[str, ...]:
        return self.levels[0] if self.levels else self.leaves

    def can_check(self, label: str, level: int) -> bool:
        """Whether `label` says if answers of that level are right. `south` cannot for regions."""
        return not any(node.startswith(f"{label}/") for node in self.levels[level])

    def nearest(self, label: str) -> str:
        """The finest node that `label` lies under, or ""."""
        return max((node for node in self.nodes if is_under(label, node)), key=len, default="")

    @staticmethod
    def place(labels: Sequence[str], among: Sequence[str]) -> Array:
        """For each label, which of `among` it lies under, or -1."""
        found = {
            label: next((i for i, node in enumerate(among) if is_under(label, node)), -1)
            for label in set(labels)
        }
        return np.array([found[label] for label in labels], int)

    def cover(self, nodes: Sequence[str]) -> Array:
        """(nodes, leaves) of bool: which leaves lie under each node."""
        covered = [[is_under(leaf, node) for leaf in self.leaves] for node in nodes]
        return np.array(covered, bool).reshape(len(nodes), len(self.leaves))

    @cached_property
    def even_priors(self) -> Array:
        """The prior of each leaf when siblings are equally likely."""
        priors = np.ones(len(self.leaves))
        for parent, family in self.families.items():
            priors[self.cover([parent])[0]] /= len(family)
        return priors

    def node_scores(self, nodes: Sequence[str], scores: Array) -> Array:
        """(..., nodes) from (..., leaves): a node scores the mean of its leaves."""
        shares = self.cover(nodes) * self.even_priors
        return scores @ (shares / shares.sum(axis=1, keepdims=True)).T

    def priors(self, given: Mapping[str, float]) -> Array:
        """The prior of each leaf. Leaves that `given` does not reach share what is left of 1."""
        for label, prior in given.items():
            if label not in self.nodes:
                raise UsageError(f"no label {label!r} to give a prior: {', '.join(self.nodes)}")
            check_range(f"the prior of {label}", prior, 0)
        priors, unset = np.zeros(len(self.leaves)), np.ones(len(self.leaves), bool)
        for label, prior in sorted({**given, "": 1}.items(), reverse=True):  # children first
            below = self.cover([label])[0]
            if (rest := below & unset).any():
                if (left := prior - priors[below].sum()) < -1e-6:
                    raise UsageError(f"the priors within {label or 'the whole'} exceed {prior:g}")
                priors[rest] = max(left, 0) * self.even_priors[rest] / self.even_priors[rest].sum()
            unset &= ~below
        if not priors.any():
            raise UsageError("at least one prior must be above 0")
        return priors / priors.sum()

    def balance(self, labels: Array, corpora: Array, weights: Array) -> Array:
        """`weights`, rescaled to a mean of 1 so that siblings weigh the same.

        They are balanced within each corpus first, or a corpus's sound would stand in for a label.
        """
        weights = weights.astype(float)
        names, index = np.unique(labels, return_inverse=True)
        scopes = [corpora == corpus for corpus in np.unique(corpora)]
        for family in self.families.values():
            members = [np.array([is_under(n, child) for n in names])[index] for child in family]
            for scope in [*scopes, True]:
                present = [rows for member in members if (rows := member & scope).any()]
                total = sum(weights[rows].sum() for rows in present)
                for rows in present:
                    weights[rows] *= total / len(present) / weights[rows].sum()
        return weights / weights.mean()


def share_by_speaker(speakers: Array, labels: Array, amounts: Array, power: float = 0) -> Array:
    """Weights by which a speaker, within a label, counts as their total amount to `power`."""
    pairs = np.rec.fromarrays([speakers, labels])
    index = np.unique(pairs, return_inverse=True)[1]
    return amounts * np.bincount(index, amounts)[index] ** (power - 1)
