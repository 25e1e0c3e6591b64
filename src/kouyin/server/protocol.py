"""The options of a request, and its reply in JSON. Every refusal is an `error` result."""

from dataclasses import replace
from typing import Literal

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from kouyin.audio.listening import ENCODINGS, Listening, channel_number
from kouyin.decision.hierarchy import typed_priors
from kouyin.errors import KouyinError, UsageError
from kouyin.result import Result, to_json
from kouyin.words import Wording, notice

MAX_ID = 256
_STATUSES = {"wrong_token": 401, "forbidden": 403, "unknown_call": 404, "timed_out": 408}
_STATUSES |= {"too_large": 413, "busy": 503}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}}
_HEADERS |= {503: {"Retry-After": "1"}}


class Reply(JSONResponse):
    def render(self, content: object) -> bytes:
        return to_json(content).encode()


def wording(client: HTTPConnection) -> Wording:
    return Wording("?{}=".format, client.query_params.get("lang", "en"))


def failure(client: HTTPConnection, error: Exception) -> tuple[int, Result]:
    """The HTTP status and the result that explain an exception."""
    match error:
        case KouyinError() if error.reason in _STATUSES or not isinstance(error, UsageError):
            status, cause = _STATUSES.get(error.reason, 500), error.notice
        case UsageError():
            status, cause = 400, error.notice
        case HTTPException():
            status, cause = error.status_code, notice("other", text=error.detail)
        case RequestValidationError() | ValidationError():
            wrong = "; ".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors())
            status, cause = 400, notice("other", text=f"{wrong}. /docs lists the options.")
        case _:
            status, cause = 500, notice("server_failed")
    if cause.code == "other" and status < 500:
        cause = notice("wrong_request", cause=cause)
    result = Result(status="error").because(cause).worded(wording(client))
    return status, replace(result, reason="server_failed") if result.reason == "other" else result


def refusal(status: int, result: Result) -> Reply:
    return Reply(result.to_dict(), status, _HEADERS.get(status))


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt option must not pass unnoticed

    lang: Literal["en", "zh"] = Field("en", description="The language of messages: en or zh.")
    sample_rate: int | None = Field(None, description="Of headerless audio, in Hz.")
    encoding: str | None = Field(
        None, description=f"Of headerless audio: {', '.join(ENCODINGS)}. By default, s16le."
    )

    def whole(self, max_seconds: float) -> Listening:
        """For hearing all of a recording, such as the sample of a voice."""
        return Listening(self.sample_rate, self.encoding, max_seconds=max_seconds)


class _Priors(Options):
    priors: str = Field("", description="How common labels are: north=0.7,south=0.3.")

    def priors_by_label(self) -> dict[str, float]:
        return typed_priors(self.priors)


class CallOptions(_Priors):
    id: str | None = Field(None, max_length=MAX_ID, description="Names the call, for /calls/{id}.")
    channels: int = Field(1, ge=1, le=2, description="2 for interleaved stereo.")
    channel: str | None = Field(None, description="The side to judge: left (the default) or right.")


class UploadOptions(Options):
    channel: str | None = Field(
        None, description="left, right, or a number from 0. By default, the one with the speech."
    )
    start: float | None = Field(None, description="Begin at this second.")
    end: float | None = Field(None, description="Stop at this second.")

    def listening(self, max_seconds: float) -> Listening:
        given = self.model_dump(include={"sample_rate", "encoding", "start", "end", "max_speech"})
        return Listening(**given, channel=channel_number(self.channel), max_seconds=max_seconds)


class IdentifyOptions(_Priors, UploadOptions):
    max_speech: float | None = Field(None, description="Stop after this many seconds of speech.")
    by_voice: bool = Field(False, description="true gives a list, with a result for each voice.")
    voices: int | None = Field(None, description="With by_voice, how many there are, if known.")
    format: Literal["json", "rttm"] = Field(
        "json", description="With by_voice, rttm gives the turns as text, in place of json."
    )


class SoundsOptions(UploadOptions):
    text: str | None = Field(None, description="What was read. By default, that of /passage.")
