"""Trying each cue on each label, and saying what was found and what could not be checked."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from kouyin.arrays import Array
from kouyin.audio.listening import Listening
from kouyin.audit.channel import Traits, measure
from kouyin.audit.cues import CUES, listed
from kouyin.audit.sample import Contrast, Speaker, contrasts, draw, group_speakers, in_turn
from kouyin.corpus import Clip
from kouyin.decision.hierarchy import Hierarchy
from kouyin.words import notice
from kouyin.workers import Progress, local_workers, quiet, single_blas

Severity = Literal["confound", "suspect", "unchecked"]

_SPEAKERS = 600
_CLIPS, _THOROUGH_CLIPS = 150, 400
_FALSE_CONFOUNDS = 0.025
"""The most that a corpus with no confound may risk, over all cues and labels together."""
_FALSE_SUSPECTS = 0.1
"""The same for each cue, which must also be nearly perfect."""
_MATTERS, _NEARLY_PERFECT = 0.6, 0.9
_ENOUGH_A_SIDE = 7
"""With fewer, even a perfect cue may fall short of significance."""
_CHECKS = {"recording": {"level"}, "gender": {"gender", "pitch"}, "text": {"text"}}
"""Each check needs enough speakers for whom one of these cues is known."""
_LUCKY_SHUFFLES, _BATCH = 20, 500


@dataclass(frozen=True)
class Finding:
    """Something that the audit found, or could not check."""

    kind: str
    """The cue, such as `bandwidth` or `gender`, or the check that could not be made."""
    text: str
    """Sentences for a person. They hold no speaker id, path or prompt: models keep them."""
    severity: Severity = "confound"
    """Shown beyond chance; nearly perfect, but it could be luck; or a check that was not made."""

    @property
    def casts_doubt(self) -> bool:
        """True of all but a want of prompts, which any corpus of spontaneous speech has."""
        return (self.kind, self.severity) != ("text", "unchecked")


def audit(
    clips: Sequence[Clip],
    listening: Listening = Listening(),
    *,
    thorough: bool = False,
    seed: int = 0,
    progress: Progress = quiet,
) -> list[Finding]:
    """Look for what, other than accent, gives the labels of a corpus away.

    Parameters
    ----------
    clips : sequence of Clip
        The corpus, as `read_corpora` returns it. Clips with no label are passed over.
    listening : Listening
        How to read the audio: its channel and, if it has no header, its sample rate in Hz.
    thorough : bool
        Hear up to 400 clips in place of 150, and up to 8 seconds of each either way.
    seed : int
        Fixes the sample and the permutation tests.
    progress : callable
        Called with the name of the step, the clips heard and their total.

    Returns
    -------
    list of Finding
        Worst first: confounds, then suspects, then what could not be checked. The list is empty
        only if every check was made and none found anything.

    Examples
    --------
    >>> from kouyin.audit import audit
    >>> from kouyin.corpus import read_corpora
    >>> for finding in audit(read_corpora(["corpus/"])):
    ...     print(finding.severity, finding.kind, finding.text)
    """
    speakers = group_speakers(clip for clip in clips if clip.label and not clip.problem)
    leaves = Hierarchy(speaker.label for speaker in speakers).leaves
    if len(leaves) < 2:
        return [_unchecked("labels")]
    named = [speaker for speaker in speakers if speaker.person]
    nameless, total = len(speakers) - len(named), sum(len(speaker.clips) for speaker in speakers)
    ids = {speaker.label for speaker in named}.issuperset(leaves)
    rng = np.random.default_rng(seed)
    speakers = draw(named if ids else speakers, _SPEAKERS, rng)
    traits = [[listed(clip) for clip in speaker.clips] for speaker in speakers]
    turns = ([(row, clip) for clip in speaker.clips] for row, speaker in enumerate(speakers))
    heard = in_turn(turns, _THOROUGH_CLIPS if thorough else _CLIPS)
    with local_workers() as workers:
        measured = workers.map(partial(measure, listening), (clip for _, clip in heard))
        for done, ((row, _), found) in enumerate(zip(heard, measured, strict=True), 1):
            traits[row].append(found)
            progress("Auditing", done, len(heard))
    with single_blas:
        findings = judge(speakers, traits, rng)
    if nameless:
        findings.append(_unchecked("speakers", count=nameless, total=total))
    return findings


def judge(
    speakers: Sequence[Speaker], traits: Sequence[Sequence[Traits]], rng: np.random.Generator
) -> list[Finding]:
    """The findings, worst first, from the traits of each speaker's clips."""
    names = [speaker.person or f"/{row}" for row, speaker in enumerate(speakers)]
    people = np.unique(names, return_inverse=True)[1]
    ids = all(speaker.person for speaker in speakers)
    every = list(contrasts([speaker.label for speaker in speakers], people))
    varying = []
    for cue in CUES:
        values = [[clip[cue.kind] for clip in own if cue.kind in clip] for own in traits]
        if any(values) and np.ptp(similarity := cue.similarity([own for own in values if own])):
            varying.append((cue, values, similarity))
    ranked = []
    for cue, values, similarity in varying:
        known, candidates = np.array([bool(own) for own in values]), []
        for contrast in (whole.among(known) for whole in every):
            if min(contrast.sizes) < 2:  # one is held out, and must have another to resemble
                continue
            inside, rows = contrast.inside, np.cumsum(known)[contrast.rows] - 1
            pairs = similarity[np.ix_(rows, rows)]
            votes = _held_out_votes(pairs, inside, people[contrast.rows])
            accuracy = round(0.5 + (votes[inside].mean() + votes[~inside].mean()) / 4, 9)
            compared = [values[row] for row in contrast.rows]
            if accuracy >= _MATTERS and (facts := cue.difference(compared, inside)):
                candidates.append((accuracy, contrast, pairs, votes, facts))
        found: dict[Severity, tuple[float, Finding]] = {}
        for accuracy, contrast, pairs, votes, facts in sorted(candidates, key=lambda c: -c[0]):
            significant = partial(_beyond_chance, pairs, contrast.inside, rng)
            # A perfect split and its mirror image are all that a handful of speakers can show.
            least_p = 3 / math.comb(len(votes), contrast.sizes[0])
            severity: Severity
            # Clips that name no speaker may all be of one, so they prove nothing.
            if ids and significant(_FALSE_CONFOUNDS / len(varying) / len(every)):
                severity = "confound"
            elif accuracy > _NEARLY_PERFECT and significant(
                max(_FALSE_SUSPECTS / len(every), least_p)
            ):
                severity = "suspect"
            else:
                continue
            text = _worded(cue.kind, severity, contrast, votes if ids else None, facts)
            found.setdefault(severity, (accuracy, Finding(cue.kind, text, severity)))
            if severity == "confound":
                break
        if worst := found.get("confound") or found.get("suspect"):
            ranked.append(worst)
    ranked.sort(key=lambda pair: (pair[1].severity != "confound", -pair[0]))
    findings = [finding for _, finding in ranked]
    kinds = [finding.kind for finding in findings]
    if {"gender", "pitch"} <= set(kinds):  # two views of one fault
        del findings[max(kinds.index("gender"), kinds.index("pitch"))]
    return findings + list(_gaps(every, traits))


def _worded(
    kind: str, severity: Severity, contrast: Contrast, votes: Array | None, facts: dict[str, object]
) -> str:
    """Counts and no accuracy: the best of many tries on a few speakers would overstate one."""
    sides = {"label": contrast.label, "others": contrast.others}
    evidence = notice("audit_evidence_without_ids")
    if votes is not None:
        right = [int((votes[side] > 0).sum()) for side in (contrast.inside, ~contrast.inside)]
        evidence = notice(f"audit_evidence_{severity}", right=right, sizes=contrast.sizes, **sides)
    claim = notice(f"audit_{severity}", **sides)
    return str(notice(f"audit_{kind.replace(' ', '_')}", claim=claim, evidence=evidence, **facts))


def _gaps(every: Sequence[Contrast], traits: Sequence[Sequence[Traits]]) -> Iterator[Finding]:
    """The checks that had too few speakers. A label too small for all of them is named once."""
    large = [contrast for contrast in every if min(contrast.sizes) >= _ENOUGH_A_SIDE]
    checks = {"sample size": every}
    for check, kinds in _CHECKS.items():
        known = np.array([any(kinds & clip.keys() for clip in own) for own in traits])
        checks[check] = [contrast.among(known) for contrast in large]
    for check, tried in checks.items():
        labels = [
            name
            for contrast in tried
            for name, size in zip((contrast.label, contrast.others), contrast.sizes, strict=True)
            if size < _ENOUGH_A_SIDE and isinstance(name, str)
        ]
        if labels:
            shown = ", ".join(labels[:5]) + (f" (+{len(labels) - 5})" if labels[5:] else "")
            yield _unchecked(check, labels=shown, enough=_ENOUGH_A_SIDE)


def _unchecked(kind: str, **facts: object) -> Finding:
    text = str(notice(f"audit_unchecked_{kind.replace(' ', '_')}", **facts))
    return Finding(kind, text, "unchecked")


def _held_out_votes(similarity: Array, inside: Array, people: Array) -> Array:
    """1 for each speaker who is most like the other people of their own side, -1 if not, or 0."""
    strangers = people[:, None] != people
    first, second = (
        (similarity * strangers) @ side / np.maximum((strangers & side).sum(axis=1), 1)
        for side in (inside, ~inside)
    )
    return np.sign(np.round(first - second, 12)) * np.where(inside, 1, -1)


def _beyond_chance(
    similarity: Array, inside: Array, rng: np.random.Generator, alpha: float
) -> bool:
    """A permutation test of the mean discrepancy between the sides, at the level `alpha`.

    It is exact for a handful of speakers, where a binomial test of the accuracy is not.
    """
    pairs = (similarity - np.diag(similarity.diagonal())).astype(np.float32)
    signs = (inside - inside.mean()).astype(np.float32)
    observed, lucky = signs @ pairs @ signs, 0
    batches = max(4, round(_LUCKY_SHUFFLES / alpha / _BATCH))
    for _ in range(batches):
        shuffled = rng.permuted(np.tile(signs, (_BATCH, 1)), axis=1)
        lucky += ((shuffled @ pairs * shuffled).sum(1) >= observed - 1e-4 * abs(observed)).sum()
        if lucky >= alpha * batches * _BATCH:
            return False
    return True
