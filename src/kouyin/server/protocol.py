"""The options of a request, and its reply in JSON. Every refusal is an `error` result."""

from dataclasses import replace

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException

from kouyin.audio.listening import ENCODINGS, Listening, channel_number
from kouyin.decision.hierarchy import typed_priors
from kouyin.errors import KouyinError, UsageError
from kouyin.result import Result, to_json
from kouyin.words import Wording, notice

HTTP = Wording("?{}=".format)
_REASONS = {400: "wrong_request", 401: "wrong_token", 403: "forbidden", 408: "timed_out"}
_REASONS |= {413: "too_large", 503: "busy"}


class Reply(JSONResponse):
    def render(self, content: object) -> bytes:
        return to_json(content).encode()


def failure(error: Exception) -> tuple[int, Result]:
    """The HTTP status and the result that explain an exception."""
    match error:
        case KouyinError():
            status, cause = 400 if isinstance(error, UsageError) else 500, error.notice
        case HTTPException():
            status, cause = error.status_code, notice("other", text=error.detail)
        case RequestValidationError() | ValidationError():
            wrong = "; ".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors())
            status, cause = 400, notice("other", text=f"{wrong}. /docs lists the options.")
        case _:
            status, cause = 500, notice("other", text="the server failed: its log has the cause")
    result = Result(status="error").because(cause).worded(HTTP)
    return status, replace(result, reason=_REASONS.get(status, result.reason))


def refusal(error: Exception) -> Reply:
    status, result = failure(error)
    headers = error.headers if isinstance(error, HTTPException) else None
    return Reply(result.to_dict(), status, headers)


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
