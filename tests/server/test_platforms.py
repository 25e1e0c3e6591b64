"""Replays of what each telephone platform's documentation says that it sends."""

import base64
import json
import time
from pathlib import Path

import numpy as np
import pytest
import voices
from cachetools import TTLCache
from calling import dial, eventually, last_result, metric, mulaw, remaining, s16le
from scipy.signal import resample_poly
from websockets.exceptions import InvalidStatus

import kouyin
from kouyin.audio.recording import Recording
from kouyin.model.stream import Stream
from kouyin.server import recent

TOKEN = "s3:cret"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
BASIC = {"Authorization": "Basic " + base64.b64encode(f"pbx:{TOKEN}".encode()).decode()}
ASTERISK = "MEDIA_START connection_id:kouyin channel:WebSocket/1 channel_id:c1 format:{} ptime:20"


@pytest.fixture
def client(serve):
    (client := serve(token=TOKEN)).headers.update(BEARER)
    return client


@pytest.fixture(scope="module")
def agent():
    return voices.utterance(voices.STANDARD, 201, 1, 6)


def packets(audio, size=320):
    return [audio[at : at + size] for at in range(0, len(audio), size)]


def twilio(tracks, **parameters):
    form = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
    start = {"callSid": "c1", "tracks": list(tracks), "mediaFormat": form}
    frames = [{"event": "connected", "protocol": "Call", "version": "1.0.0"}]
    frames += [{"event": "start", "start": start | {"customParameters": parameters}}]
    for moment in zip(*(packets(audio, 160) for audio in tracks.values()), strict=True):
        for track, packet in zip(tracks, moment, strict=True):
            media = {"track": track, "payload": base64.b64encode(packet).decode()}
            frames.append({"event": "media", "media": media})
    return [*frames, {"event": "dtmf", "dtmf": {"digit": "1"}}, {"event": "mark"}]


def play(call, frames):
    for frame in frames:
        call.send(json.dumps(frame) if isinstance(frame, dict) else frame)


def replay(platform, speech, agent):
    """The query, subprotocol, headers and frames of a call, and the caller's audio in it."""
    narrow, wide, law = s16le(speech[::2]), s16le(speech), mulaw(speech[::2])
    stereo = s16le(np.column_stack([speech, agent])[::2])
    heard = {narrow: (8000, "s16le"), wide: (16000, "s16le"), law: (8000, "mulaw")}
    jambonz = {"callSid": "c1", "sampleRate": 8000, "mixType": "stereo", "id": None}
    vonage = {"event": "websocket:connected", "content-type": "audio/l16;rate=8000", "id": "c1"}
    query, subprotocol, headers, frames, audio = {
        "mod_audio_stream": (
            "id=c1&sample_rate=8000&channels=2", None, BEARER, ["你好", *packets(stereo)], narrow,
        ),
        "mod_audio_fork": (
            "", "audio.drachtio.org", BASIC, [{"uuid": "c1", "channel": "sofia/1"}, wide], wide,
        ),
        "jambonz": (
            "", "audio.jambonz.org", BASIC, [jambonz, *packets(stereo, 333), {"dtmf": "1"}], narrow,
        ),
        "vonage": ("", None, {}, [vonage | {"token": TOKEN}, *packets(narrow)], narrow),
        "asterisk": (
            "", "media", BASIC, [ASTERISK.format("ulaw"), *packets(law), "DTMF_END digit:1"], law,
        ),
        "asterisk-json": (
            "id=c1", "media", BASIC, [{"event": "MEDIA_START", "format": "slin16"}, wide], wide,
        ),
        "twilio": (
            "", None, {}, twilio({"inbound": law, "outbound": mulaw(agent[::2])}, token=TOKEN), law,
        ),
    }[platform]  # fmt: skip
    options = {"subprotocols": subprotocol and [subprotocol], "additional_headers": headers}
    return query, options, frames, (audio, *heard[audio])


@pytest.mark.parametrize(
    "platform",
    [
        "mod_audio_stream",
        "mod_audio_fork",
        "jambonz",
        "vonage",
        "asterisk",
        "asterisk-json",
        "twilio",
    ],
)
def test_a_call_that_hangs_up_has_the_result_of_its_file(client, model, speech, agent, platform):
    query, options, frames, (audio, rate, encoding) = replay(platform, speech, agent)
    with dial(client, query, **options) as call:
        assert [call.subprotocol] == (options["subprotocols"] or [None])
        play(call, frames)
        eventually(lambda: client.get("/calls/c1").json()["speech_seconds"])
        call.ping().wait(60)  # the server has read all that came before
    result = last_result(client, "c1")
    whole = model.identify(audio, sample_rate=rate, encoding=encoding).to_dict()
    assert result.items() >= (whole | {"id": "c1"}).items()
    assert result["speech_seconds"] > 4
    assert bool(remaining(call)) != platform.startswith(("asterisk", "twilio"))


def test_either_side_can_be_judged(client, model, speech, agent):
    with dial(client, "channel=right", additional_headers=BEARER) as call:
        play(call, [{"mixType": "stereo"}, s16le(np.column_stack([speech, agent]))[:-1], "end"])
        result = remaining(call)[-1]["result"]
    assert (result["accent"], result["channel"]) == ("north", 1)
    tracks = {"inbound": mulaw(speech[::2]), "outbound": mulaw(agent[::2])}
    with dial(client) as call:
        play(call, [*twilio(tracks, token=TOKEN, channel="right", id="a/b"), {"event": "stop"}])
        assert not remaining(call)
    whole = model.identify(tracks["outbound"], encoding="mulaw")
    assert client.get("/calls/a%2Fb").json() == whole.to_dict() | {"id": "a/b"}


def test_a_token_in_a_frame_must_be_right_and_come_soon(serve, speech):
    (client := serve(token=TOKEN, timeout=0.3, max_calls=1)).headers.update(BEARER)
    tracks = {"inbound": b""}
    for frames in ([], [bytes(320)], ["end"], twilio(tracks)[:2], twilio(tracks, token="é")[:2]):
        with dial(client, "id=c1") as call:
            assert metric(client, "kouyin_clients") == 0
            play(call, frames)
            (event,) = remaining(call)
        assert (event["result"]["reason"], call.close_code) == ("wrong_token", 1008)
        assert client.get("/calls/c1").status_code == 404
    for header in ("Basic cGJ4Ondyb25n", "Basic ???"):
        wrong = {"additional_headers": {"Authorization": header}}
        with pytest.raises(InvalidStatus, match="401"), dial(client, **wrong):
            pass


def test_a_hold_keeps_the_evidence(serve, model, speech):
    client, audio = serve(timeout=0.1), s16le(speech)
    with dial(client, "id=c1") as call:
        call.send(audio[:100_000])
        time.sleep(0.3)
        play(call, [audio[100_000:], "end"])
        assert remaining(call)[-1]["event"] == "final"
    whole = model.identify(audio, sample_rate=16000).to_dict() | {"id": "c1"}
    assert client.get("/calls/c1").json() == whole
    with dial(client := serve(max_hold=0.5), "id=c1") as call:
        call.send(audio)
        assert remaining(call)[-1]["result"]["reason"] == "timed_out"
    assert client.get("/calls/c1").json() == whole


@pytest.mark.parametrize(
    ("settings", "query", "frames", "reason"),
    [
        ({"max_calls": 0}, "", [ASTERISK.format("ulaw")], "busy"),
        ({"max_calls": 0}, "", twilio({"inbound": b""}), "busy"),
        ({}, "", [ASTERISK.format("opus"), bytes(80)], "wrong_request"),
        ({}, "rate=1", [ASTERISK.format("alaw")], "wrong_request"),
        ({"max_hold": 0.2}, "", [ASTERISK.format("slin")], "not_speech"),
        ({}, "", [{"callSid": "c1", "sampleRate": 8000}, bytes(8000)], "server_failed"),
    ],
)
def test_trouble_never_hangs_up_on_a_caller(serve, monkeypatch, settings, query, frames, reason):
    monkeypatch.setattr(Stream, "feed", None)
    with dial(client := serve(**settings), query) as call:
        play(call, frames)
        assert last_result(client, "c1")["reason"] == reason
        play(call, [bytes(160)] * 10)
        assert call.ping().wait(60)
        assert call.close_code is None
        assert metric(client, "kouyin_clients") == 0


def test_odd_text_is_ignored(serve, speech):
    media = {"event": "media", "media": {"payload": "é"}}
    odd = ["", "7", "[" * 5000, "{", media, {"event": "start", "start": 1}, {"event": "stop"}]
    with dial(serve()) as call:
        play(call, [*odd, s16le(speech), *odd, {"sampleRate": 8000}, "end"])
        assert remaining(call)[-1]["result"]["accent"] == "south"


def test_lookups_are_guarded_and_bounded_in_number_and_age(serve, monkeypatch):
    now = [0]
    monkeypatch.setattr(recent, "TTLCache", lambda _, age: TTLCache(2, age, lambda: now[0]))
    client = serve(token=TOKEN)

    def known():
        return [id for id in "abcd" if client.get(f"/calls/{id}", headers=BEARER).is_success]

    with dial(client, "id=d", additional_headers=BEARER):
        for id in "abc":
            with dial(client, f"id={id}", additional_headers=BEARER) as call:
                call.send("end")
                remaining(call)
        assert known() == ["b", "c", "d"]
        now[0] += recent.KEPT_SECONDS + 1
        assert known() == ["d"]
        assert client.get("/calls/d").status_code == 401
        assert client.get("/calls/a", headers=BEARER).json()["reason"] == "unknown_call"


@pytest.mark.parametrize(("true", "said"), [(8000, 16000), (16000, 8000), (48000, 16000)])
def test_a_wrong_sample_rate_is_named(serve, true, said):
    client = serve(kouyin.load())
    sample = Path(__file__).parents[2] / "samples/synthetic-southern.m4a"
    audio = s16le(resample_poly(np.concatenate([*Recording(sample).samples()]), true, 16000) / 2)
    for rate in (said, true):
        with dial(client, f"sample_rate={rate}") as call:
            play(call, [audio, "end"])
            results = [event["result"] for event in remaining(call)]
        assert any(result["accent"] for result in results) == (rate == true)
        assert (results[-1]["reason"] == "wrong_sample_rate") == (rate != true)
        assert rate == true or f"?sample_rate={true}" in results[-1]["message"]
        assert ("?channels=2" in str(results[-1]["message"])) == (true == 2 * rate)
