"""Whether the voices of a recording may share an answer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kouyin.decision.decision import Decision, Priors
from kouyin.decision.hierarchy import is_under
from kouyin.decision.scores import ScoredRecording, seconds_of
from kouyin.result import Result
from kouyin.words import notice

_LEANING = ("ok", "uncertain")


def decide_agreed(
    decision: Decision, recordings: Sequence[ScoredRecording], priors: Priors | None
) -> Result:
    """One result for the recordings whose voices agree, or no answer if there is none such."""
    heard = [recording for recording in recordings if recording.segments]
    leans = [_shared_lean(decision, recording, priors) for recording in heard]
    agreed = [recording for recording, lean in zip(heard, leans, strict=True) if lean != ""]
    result = decision.decide([s for own in agreed or heard for s in own.segments], priors)
    if len(heard) == 1 and result.accent:
        if (lean := leans[0]) and is_under(result.accent, lean):
            result = replace(result, accent=lean, confidence=min(1, _share(result, lean)))
        if _is_contradicted(decision, heard[0], result.accent or "", priors):
            agreed = []
    if len(agreed) == len(heard):
        return result
    if agreed or result.status not in _LEANING:
        result = result.noting(notice("several_voices"))
    else:
        result = replace(result, status="uncertain").because(notice("several_voices"))
    in_stereo = any(voice.channel is not None for own in heard for voice in own.voices)
    return result.noting(notice("several_sides")) if in_stereo else result


def _shared_lean(
    decision: Decision, recording: ScoredRecording, priors: Priors | None
) -> str | None:
    """The finest label that the voices and their blend lean to before they part, if they ever do.

    It is "" if they part at once. A voice with no vote, such as hold music, has no lean; but if
    a whole side of a call has none, the other side cannot speak for it.
    """
    if len(recording.voices) < 2:
        return None
    voices = [(decision.decide(own.segments, priors), own.channel) for own in recording.voices]
    leaning = [(result, side) for result, side in voices if result.status in _LEANING]
    unfamiliar = {side for result, side in voices if result.status == "unfamiliar"}
    if unfamiliar - {None, *(side for _, side in leaning)}:
        return ""
    blend = decision.decide(recording.segments, priors)
    results = [result for result, _ in leaning] + [blend] * (blend.status in _LEANING)
    node, families = "", decision.hierarchy.families
    while results and node in families:
        leans = {max(families[node], key=lambda label: _share(r, label)) for r in results}
        if len(leans) > 1:
            return node if any(is_under(node, top) for top in decision.hierarchy.broadest) else ""
        (node,) = leans
    return None


def _is_contradicted(
    decision: Decision, recording: ScoredRecording, accent: str, priors: Priors | None
) -> bool:
    """Whether a quarter of the speech is sure of another label, as two like voices would be."""
    voters, tree = decision.voters(recording.segments), decision.hierarchy
    if len(voters) < 2 or not recording.voices:
        return False
    others = tree.cover([top for top in tree.broadest if not is_under(accent, top)])
    sure = (decision.probabilities(voters, priors) @ others.T).max(axis=1) >= decision.threshold
    return bool(sure @ np.array([voter.seconds for voter in voters]) >= seconds_of(voters) / 4)


def _share(result: Result, label: str) -> float:
    return sum(p for leaf, p in result.probabilities.items() if is_under(leaf, label))
