"""What the text frames of telephone platforms mean. Each platform is known by what it sends."""

import base64
import json
import re
from dataclasses import dataclass, field
from typing import Any

from kouyin.audio.formats import HEADERLESS
from kouyin.server.protocol import MAX_ID

# Asterisk's connection_id may be the same for all calls, so it comes last.
_IDS = ("id", "callSid", "channel_id", "uuid", "call_id", "callId", "connection_id")
_MEDIA_TYPES = {"audio/x-mulaw": "mulaw", "audio/x-alaw": "alaw", "audio/l16": "s16le"}


@dataclass(frozen=True)
class Opening:
    """What a platform says of a call before its audio."""

    platform: str
    ids: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    """As in the query string, which they outrank."""
    token: str | None = field(default=None, repr=False)
    track: str | None = None
    """The one to judge, where audio comes in JSON."""


@dataclass(frozen=True)
class Media:
    track: str
    audio: bytes


class Stop:
    """Twilio's last frame."""


def read_frame(text: str) -> Opening | Media | Stop | None:
    """None for a frame that says nothing of use, such as a key press."""
    try:
        if text.startswith("MEDIA_START "):
            return _asterisk(dict(re.findall(r" (\w+):(\S+)", text)))
        return _json_frame(json.loads(text))
    except (ValueError, RecursionError):
        return None


def _json_frame(frame: Any) -> Opening | Media | Stop | None:
    match frame:
        case {"event": "media", "media": {"payload": str(payload), **media}}:
            return Media(str(media.get("track", "inbound")), base64.b64decode(payload))
        case {"event": "stop"}:
            return Stop()
        case {"event": "start", "start": dict(start)}:
            return _twilio(start)
        case {"event": "MEDIA_START"}:
            return _asterisk(frame)
        case {"event": "websocket:connected"}:
            kind, _, rate = str(frame.get("content-type", "audio/l16")).lower().partition(";")
            form = {"encoding": _encoding(kind), "sample_rate": rate.partition("rate=")[2] or None}
            return _opening("vonage", frame | _part(frame, "headers"), form)
        case dict():  # jambonz, or whatever a FreeSWITCH dialplan chose to say
            form = {"sample_rate": frame.get("sampleRate", frame.get("sample_rate"))}
            form["channels"] = 2 if frame.get("mixType") == "stereo" else None
            platform = "jambonz" if "callSid" in frame else "other"
            opening = _opening(platform, frame | _part(frame, "metadata"), form)
            return None if opening == Opening("other") else opening
    return None


def _asterisk(said: dict[str, Any]) -> Opening:
    name = str(said.get("format"))
    encoding, rate = HEADERLESS.get("." + name.replace("slin", "sln"), (name, None))
    return _opening("asterisk", said, {"encoding": encoding, "sample_rate": rate})


def _twilio(start: dict[str, Any]) -> Opening:
    """Its URL may have no query string, so options come as custom parameters."""
    own, form = _part(start, "customParameters"), _part(start, "mediaFormat")
    options = {"encoding": _encoding(form.get("encoding", "audio/x-mulaw"))}
    options |= {"sample_rate": form.get("sampleRate", 8000), "priors": own.get("priors")}
    outbound = own.get("channel") in ("1", "right") or start.get("tracks") == ["outbound"]
    return _opening("twilio", start | own, options, "outbound" if outbound else "inbound")


def _opening(
    platform: str, said: dict[str, Any], options: dict[str, Any], track: str | None = None
) -> Opening:
    ids = [str(said[key]) for key in _IDS if isinstance(said.get(key), str | int)]
    return Opening(
        platform,
        [id for id in ids if 0 < len(id) <= MAX_ID],
        {name: value for name, value in options.items() if value is not None},
        token if isinstance(token := said.get("token"), str) else None,
        track,
    )


def _encoding(media_type: object) -> Any:
    return _MEDIA_TYPES.get(str(media_type).strip(), media_type)


def _part(frame: dict[str, Any], name: str) -> dict[str, Any]:
    return frame[name] if isinstance(frame.get(name), dict) else {}
