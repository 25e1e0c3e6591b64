"""Trying each cue on each label, and saying what was found and what could not be checked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np

from kouyin.audio.listening import Listening
from kouyin.audit.channel import Traits, measure
from kouyin.audit.cues import CUES, listed
from kouyin.audit.sample import Contrast, Speaker, contrasts, draw, group_speakers, in_turn
from kouyin.audit.separation import Trial, trials
from kouyin.corpus import Clip
from kouyin.decision.hierarchy import Hierarchy
from kouyin.words import Notice, notice
from kouyin.workers import Progress, local_workers, quiet, single_blas

Severity = Literal["confound", "suspect", "unchecked"]

_SPEAKERS = 600
_CLIPS, _THOROUGH_CLIPS = 150, 400
_FALSE_CONFOUNDS = 0.025
"""The most that a corpus with no confound may risk, over all cues and labels together."""
_FALSE_SUSPECTS = 0.1
"""The same for each cue, which must also be nearly perfect."""
_ENOUGH_A_SIDE = 7
"""With fewer, even a perfect cue may fall short of significance."""
_CHECKS = {"recording": {"level"}, "gender": {"gender", "pitch"}, "text": {"text"}}
"""Each check needs enough speakers for whom one of these cues is known."""


@dataclass(frozen=True)
class Finding:
    """Something that the audit found, or could not check."""

    kind: str
    """The cue, such as `bandwidth` or `gender`, or the check that could not be made."""
    text: str
    """Sentences for a person. They hold no speaker id, path or prompt: models keep them."""
    severity: Severity = "confound"
    """Shown beyond chance; nearly perfect, but it could be luck; or a check that was not made."""
    notice: Notice | None = field(default=None, compare=False, repr=False)
    """What `text` says, for wording in another language."""

    def to_dict(self) -> dict[str, str]:
        return {"kind": self.kind, "text": self.text, "severity": self.severity}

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
    alpha = _FALSE_CONFOUNDS / max(1, len(varying)) / len(every)
    ranked = []
    for cue, values, similarity in varying:
        graded = []
        for trial in trials(cue, values, similarity, every, people):
            # Clips that name no speaker may all be of one, so they prove nothing.
            if ids and trial.is_significant(alpha, rng):
                graded = [(trial.accuracy, _finding(trial, "confound", ids))]
                break
            if not graded and trial.is_suspect(_FALSE_SUSPECTS / len(every), rng):
                graded = [(trial.accuracy, _finding(trial, "suspect", ids))]
        ranked += graded
    ranked.sort(key=lambda pair: (pair[1].severity != "confound", -pair[0]))
    findings = [finding for _, finding in ranked]
    kinds = [finding.kind for finding in findings]
    if {"gender", "pitch"} <= set(kinds):  # two views of one fault
        del findings[max(kinds.index("gender"), kinds.index("pitch"))]
    return findings + list(_gaps(every, traits))


def _finding(trial: Trial, severity: Severity, ids: bool) -> Finding:
    """With counts and no accuracy: the best of many tries on a few speakers would overstate one."""
    contrast = trial.contrast
    sides = {"label": contrast.label, "others": contrast.others}
    reason = f"audit_evidence_{severity if ids else 'without_ids'}"
    evidence = notice(reason, right=trial.right, sizes=contrast.sizes, **sides)
    claim = notice(f"audit_{severity}", **sides)
    reason = f"audit_{trial.kind.replace(' ', '_')}"
    found = notice(reason, claim=claim, evidence=evidence, **trial.difference)
    return Finding(trial.kind, str(found), severity, found)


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
    gap = notice(f"audit_unchecked_{kind.replace(' ', '_')}", **facts)
    return Finding(kind, str(gap), "unchecked", gap)
