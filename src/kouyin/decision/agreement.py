"""Whether the voices of one recording may share an answer."""

from collections.abc import Sequence
from dataclasses import replace

from kouyin.decision.decision import Decision, Priors
from kouyin.decision.hierarchy import is_under
from kouyin.decision.scores import ScoredVoice
from kouyin.result import Result


def shared_lean(
    decision: Decision, voices: Sequence[ScoredVoice], priors: Priors | None
) -> str | None:
    """The finest label that all the voices lean to before they part, or None if they never do.

    It is "" if they part at once. A voice with no vote, such as hold music, has no lean.
    """
    results = [decision.decide(voice.segments, priors) for voice in voices if len(voices) > 1]
    results = [result for result in results if result.status in ("ok", "uncertain")]
    node, families = "", decision.hierarchy.families
    while results and node in families:
        leans = {max(families[node], key=lambda label: _share(r, label)) for r in results}
        if len(leans) > 1:
            return node if any(is_under(node, top) for top in decision.hierarchy.broadest) else ""
        (node,) = leans
    return None


def no_finer_than(label: str | None, result: Result) -> Result:
    if not (label and result.accent and is_under(result.accent, label)):
        return result
    return replace(result, accent=label, confidence=min(1, _share(result, label)))


def _share(result: Result, label: str) -> float:
    return sum(p for leaf, p in result.probabilities.items() if is_under(leaf, label))
