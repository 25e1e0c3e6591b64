"""The OpenAPI schema, and the /docs page that is rendered from it."""

from pathlib import Path
from typing import Any, get_args, get_type_hints

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from jinja2 import Template
from pydantic import BaseModel, ConfigDict, Field, create_model

from kouyin import result
from kouyin.server import line, recent
from kouyin.server.protocol import CallOptions
from kouyin.server.settings import Settings
from kouyin.sounds.profile import SoundProfile

DESCRIPTION = """\
Tells which accent speech sounds like, never where a person is from. Every refusal is a result \
whose status is "error". Live calls use the WebSocket /stream, which /docs describes."""
_RESULT = {
    "path": "The name of a form's file, or null.",
    "id": "The call's id, if it has one.",
    "speaker": "What the given turns call the voice.",
    "channel": "The channel that was asked for or judged, from 0.",
    "start": "As asked for, in seconds.",
    "end": "As asked for, in seconds.",
    "status": "Only ok has an accent. With uncertain, no label is likely enough; unfamiliar "
    "audio is unlike the model's training speech.",
    "accent": "The finest label that is likely enough, such as south or south/southeast.",
    "confidence": "The probability of that label.",
    "speech_seconds": "How much speech was heard.",
    "message": "The reason and any warnings, for a person to read.",
    "reason": "Why there is no answer, as a stable code for a program: low_confidence, "
    "several_voices, wrong_sample_rate, too_large, busy and so on.",
    "unfamiliar_seconds": "How much of the speech was left out of the vote.",
    "probabilities": "Of the finest labels, highest first. They sum to 1, or there are none.",
    "voice": "With by_voice: 1, 2 and so on, in order of first speaking.",
    "spans": "With by_voice: the start and end of each of that voice's turns, in seconds.",
}
_PROFILE = {name: _RESULT[name] for name in ("path", "channel", "start", "end")} | {
    "status": "Only ok has figures.",
    "reason": "Why there are none, such as text_mismatch for a text that is not what was said.",
    "message": _RESULT["message"],
    "speech_seconds": _RESULT["speech_seconds"],
    "contrasts": "For zh-z and six others, null or how far the two are kept apart: kept is 1 for "
    "a typical speaker and 0 for a full merger, and low and high are its 95% interval.",
    "withheld": "A code for why each null is one, such as few_tokens.",
    "tones": "For tones 1 to 4, the speaker's contour: a cubic, in semitones about pitch_hz.",
    "pitch_hz": "The speaker's median pitch.",
    "syllables": "What was said, with pinyin, times, and the contrasts in which it leans.",
}
_REFUSALS = {
    400: "An option or the form is wrong.",
    401: "The token is missing or wrong.",
    403: "The request came from another site's page, or named an unknown host.",
    408: "The upload stalled.",
    413: "The body is too large, or the audio too long.",
    422: "The body is not audio that can be read.",
    503: "The queue is full. Try again after the seconds in Retry-After.",
}
_FILE = {"type": "string", "format": "binary"}
_HEADERS = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'"}


def _as_sent(record: type, meanings: dict[str, str]) -> type[BaseModel]:
    """The schema of a record's `to_dict`, which leaves out optional fields that are None."""
    kinds, fields = get_type_hints(record), dict[str, Any]()
    for name, meaning in meanings.items():
        if name in result.OPTIONAL_FIELDS:
            unstated = Field(default_factory=lambda: None, description=meaning)
            fields[name] = get_args(kinds[name])[0], unstated
        else:
            fields[name] = kinds[name], Field(description=meaning)
    return create_model(record.__name__, __config__=ConfigDict(extra="forbid"), **fields)


_Result, _Profile = _as_sent(result.Result, _RESULT), _as_sent(SoundProfile, _PROFILE)


def _refusals(causes: dict[int, str]) -> dict[int, Any]:
    return {code: {"description": why, "model": _Result} for code, why in sorted(causes.items())}


def _replies(model: Any, success: str, causes: dict[int, str]) -> dict[int, Any]:
    return {200: {"description": success, "model": model}} | _refusals(causes)


def _body(**parts: dict[str, Any]) -> dict[str, Any]:
    form = {"type": "object", "properties": {"file": _FILE, **parts}, "required": ["file"]}
    kinds = {"application/octet-stream": {"schema": _FILE}, "multipart/form-data": {"schema": form}}
    return {"requestBody": {"required": True, "content": kinds}}


_READ = "The audio was read, and the status says what came of it."
IDENTIFY: dict[str, Any] = {
    "responses": _replies(_Result | list[_Result], _READ, _REFUSALS),  # type: ignore[valid-type]
    "openapi_extra": _body(ignore_voice={"type": "array", "items": _FILE}, turns=_FILE),
}
IDENTIFY["responses"][200]["content"] = {"text/plain": {"schema": {"description": "RTTM"}}}
SOUNDS: dict[str, Any] = {
    "responses": _replies(_Profile, _READ, _REFUSALS),
    "openapi_extra": _body(text={"type": "string"}),
}
SOUNDS["responses"][413]["model"] = _Result | _Profile
SOUNDS["responses"][422] = {
    "description": "The audio is unreadable, or is not a reading of the text.",
    "model": _Profile,
}
IGNORE_VOICE: dict[str, Any] = {
    "status_code": 204,
    "response_description": "The voice has no vote in the call's further results.",
    "responses": _refusals(
        {code: why for code, why in _REFUSALS.items() if code != 422}
        | {400: "The sample is unreadable or too short.", 404: "No live call has this id."}
    ),
    "openapi_extra": _body(),
}
CALLS: dict[str, Any] = {
    "responses": _replies(
        _Result,
        "The result, which is no_speech until the caller has spoken.",
        {401: _REFUSALS[401], 404: "No live or recent call has this id."},
    )
}
PUBLIC: dict[str, Any] = {"openapi_extra": {"security": []}}


def add_reference(app: FastAPI, settings: Settings) -> None:
    template = Template(Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True)
    stock = app.openapi

    def schema() -> dict[str, Any]:
        whole = stock()
        # FastAPI assumes its own 422 for a wrong option, which is never sent.
        for operation in (each for path in whole["paths"].values() for each in path.values()):
            if "HTTPValidationError" in str(operation["responses"].get("422")):
                del operation["responses"]["422"]
        for name in ("HTTPValidationError", "ValidationError"):
            whole["components"]["schemas"].pop(name, None)
        if settings.token:
            ways = {way: {"type": "http", "scheme": way} for way in ("bearer", "basic")}
            whole["components"]["securitySchemes"] = ways
            whole["security"] = [{way: []} for way in ways]
        return whole

    app.openapi = schema  # type: ignore[method-assign]

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        known = {"settings": settings, "call_options": CallOptions.model_fields}
        page = template.render(schema(), **known, line=line, recent=recent)
        return HTMLResponse(page, headers=_HEADERS)
