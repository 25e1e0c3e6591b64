"""Trying each cue on each label, and saying what was found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from kouyin.audio.listening import Listening
from kouyin.audit.channel import Traits, measure
from kouyin.audit.cues import CUES, Cue, listed
from kouyin.audit.sample import Contrast, Voice, contrasts, draw_voices, in_turn
from kouyin.audit.separation import beyond_chance, held_out_accuracy
from kouyin.corpus import Clip
from kouyin.decision.hierarchy import Hierarchy
from kouyin.workers import Progress, local_workers, quiet, single_blas

_VOICES = 600
_CLIPS, _THOROUGH_CLIPS = 150, 400
_FALSE_ALARMS = 0.025
"""The most that a corpus with no confound may risk, over all cues and labels together."""
_MATTERS, _MATTERS_WITHOUT_IDS = 0.6, 0.9
_LEAST_A_SIDE = 3


@dataclass(frozen=True)
class Finding:
    kind: str
    """`speakers`, or the kind of a cue."""
    text: str
    """Sentences for a person. They hold no speaker id, path or prompt: models keep them."""
    severity: Literal["confound", "suspect", "unchecked"] = "confound"
    """Shown beyond chance; seen, but it could be luck; or a check that could not be made."""


def audit(
    clips: Sequence[Clip],
    listening: Listening = Listening(),
    *,
    thorough: bool = False,
    seed: int = 0,
    progress: Progress = quiet,
) -> list[Finding]:
    """What gives the labels away. `thorough` listens to a larger sample."""
    clips = [clip for clip in clips if clip.label and not clip.problem]
    named = [clip for clip in clips if clip.speaker]
    findings = (
        [_lacking_ids(len(clips) - len(named), len(clips))] if len(named) < len(clips) else []
    )
    leaves = Hierarchy(clip.label or "" for clip in clips).leaves
    if len(leaves) < 2:
        return findings
    ids = {clip.label for clip in named}.issuperset(leaves)
    rng = np.random.default_rng(seed)
    voices = draw_voices(named if ids else clips, _VOICES, rng)
    traits = [[listed(clip) for clip in voice.clips] for voice in voices]
    turns = ([(row, clip) for clip in voice.clips] for row, voice in enumerate(voices))
    heard = in_turn(turns, _THOROUGH_CLIPS if thorough else _CLIPS)
    with local_workers() as workers:
        measured = workers.map(partial(measure, listening), (clip for _, clip in heard))
        for done, ((row, _), found) in enumerate(zip(heard, measured, strict=True), 1):
            traits[row].append(found)
            progress("Auditing", done, len(heard))
    with single_blas:
        return list(judge(voices, traits, rng, ids=ids)) + findings


def judge(
    voices: Sequence[Voice],
    traits: Sequence[Sequence[Traits]],
    rng: np.random.Generator,
    *,
    ids: bool = True,
) -> Iterator[Finding]:
    """For each cue, the label that it gives away most, if that is neither slight nor luck."""
    among = list(contrasts(voices))
    varying = []
    for cue in CUES:
        values = [[clip[cue.kind] for clip in own if cue.kind in clip] for own in traits]
        if any(values) and np.ptp(alike := cue.alike([own for own in values if own])):
            varying.append((cue, values, alike))
    people = np.unique([voice.person for voice in voices], return_inverse=True)[1]
    for cue, values, alike in varying:
        known = np.flatnonzero([bool(own) for own in values])
        suspects = []
        for contrast in among:
            has_value = np.isin(contrast.rows, known)
            rows, inside = contrast.rows[has_value], contrast.inside[has_value]
            if min(inside.sum(), (~inside).sum()) < _LEAST_A_SIDE:
                continue
            pairs = alike[np.ix_(*[np.searchsorted(known, rows)] * 2)]
            accuracy = held_out_accuracy(pairs, inside, people[rows])
            if accuracy >= (_MATTERS if ids else _MATTERS_WITHOUT_IDS):
                suspects.append((accuracy, contrast, rows, inside, pairs))
        alpha = _FALSE_ALARMS / max(1, len(varying) * len(among))
        for accuracy, contrast, rows, inside, pairs in sorted(suspects, key=lambda s: -s[0]):
            difference = cue.difference([values[row] for row in rows], inside)
            if difference and beyond_chance(pairs, inside, alpha, rng):
                yield _finding(cue, contrast, difference, accuracy if ids else None, len(rows))
                break


def _finding(
    cue: Cue, contrast: Contrast, difference: str, accuracy: float | None, speakers: int
) -> Finding:
    if accuracy is None:
        figure = "Without speaker ids, this may be true of only a few speakers."
    else:
        figure = (
            f"That is right for {accuracy:.0%} of unseen speakers, where chance is 50% "
            f"({speakers} tried)."
        )
    claim = f"The label {contrast.label} can be told from {contrast.others} by {cue.name}"
    return Finding(cue.kind, f"{claim}: {difference}. {figure} {cue.advice}")


def _lacking_ids(count: int, total: int) -> Finding:
    return Finding(
        "speakers",
        f"{count} of {total} labelled clips name no speaker, so a model that learns their voices "
        "cannot be told from one that learns accents. Add a speaker column, or a folder for each "
        "speaker.",
        "unchecked",
    )
