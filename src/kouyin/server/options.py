"""The options in a query string."""

from pydantic import BaseModel, ConfigDict, Field

from kouyin.audio.listening import ENCODINGS, Listening, channel_number
from kouyin.decision.hierarchy import typed_priors


class CallOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt option must not pass unnoticed

    sample_rate: int | None = Field(None, description="Of headerless audio, in Hz.")
    encoding: str | None = Field(None, description=f"Of headerless audio: {', '.join(ENCODINGS)}.")
    priors: str = Field("", description="How common labels are: north=0.7,south=0.3.")

    def priors_by_label(self) -> dict[str, float]:
        return typed_priors(self.priors)


class UploadOptions(CallOptions):
    channel: str | None = Field(None, description="left, right, or a number from 0.")
    start: float | None = Field(None, description="Begin at this second.")
    end: float | None = Field(None, description="Stop at this second.")
    max_speech: float | None = Field(None, description="Stop after this many seconds of speech.")

    def listening(self, max_seconds: float) -> Listening:
        given = self.model_dump(exclude={"priors", "channel"})
        return Listening(**given, channel=channel_number(self.channel), max_seconds=max_seconds)
