"""A result in a few words."""

from kouyin.report.pages import chance
from kouyin.result import Result


def outcome(result: Result) -> str:
    if result.confidence is None:
        return result.status.replace("_", " ")
    return f"{result.accent} {chance(result.confidence)}"


def odds(result: Result, most: int | None = None) -> str:
    ranked = list(result.probabilities.items())[:most]
    return ", ".join(f"{label} {chance(p)}" for label, p in ranked)
