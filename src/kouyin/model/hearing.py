"""What came of listening to one recording, or to all of a speaker's."""

from dataclasses import dataclass, replace

from kouyin.audio.recording import Recording
from kouyin.audio.stretches import MIN_SECONDS
from kouyin.decision.evidence import Evidence
from kouyin.decision.rule import Decision, Priors
from kouyin.result import Result

TWO_VOICES = "two channels hold different voices: choose one with --channel"
DAMAGED = "part of the audio is damaged and was passed over"


@dataclass(frozen=True)
class Hearing:
    """Hearings add up. A recording that failed adds only its error."""

    evidence: Evidence = Evidence()
    mixed: Evidence = Evidence()
    """The main voice of recordings with two. It may be the wrong person, so it gives no answer."""
    audio_seconds: float = 0
    damaged: bool = False
    error: str | None = None
    """The first, if there were several."""
    failures: int = 0

    def __add__(self, other: "Hearing") -> "Hearing":
        return Hearing(
            self.evidence + other.evidence,
            self.mixed + other.mixed,
            self.audio_seconds + other.audio_seconds,
            self.damaged or other.damaged,
            self.error or other.error,
            self.failures + other.failures,
        )

    @classmethod
    def of(cls, recording: Recording, evidence: Evidence) -> "Hearing":
        clear, mixed = (Evidence(), evidence) if recording.two_voices else (evidence, Evidence())
        return cls(clear, mixed, recording.seconds, recording.damaged)

    @classmethod
    def failed(cls, cause: str) -> "Hearing":
        return cls(error=cause, failures=1)

    def verdict(self, decision: Decision, priors: Priors | None = None) -> Result:
        if self.error and not self.audio_seconds:
            return Result(status="error", message=self.error)
        result = decision.decide(self.evidence if self.evidence.seconds else self.mixed, priors)
        if result.status == "ok" and not self.evidence.seconds:
            result = replace(result, status="uncertain", accent=None, confidence=None)
        if 0 < self.audio_seconds < MIN_SECONDS:
            result = replace(result, status="too_short")
        notes = [
            TWO_VOICES if self.mixed.seconds else None,
            DAMAGED if self.damaged else None,
            f"{self.failures} of the clips failed: {self.error}" if self.error else None,
        ]
        return replace(result, message="; ".join(filter(None, notes)) or None)
