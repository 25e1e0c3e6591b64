import json
from contextlib import suppress

import numpy as np
import pytest
from calling import dial, mulaw, remaining
from websockets.exceptions import ConnectionClosed, InvalidStatus


def test_a_call_gets_updates_one_signal_and_the_result_of_the_file(serve, model, speech):
    audio, events = speech.astype("<f4").tobytes(), []
    with dial(serve(), "encoding=f32le") as call:
        for at in range(0, len(audio), 128_000):
            call.send(audio[at : at + 128_000])
            events.append(json.loads(call.recv(60)))
        call.send("end")
        *_, final = events = events + remaining(call)
    assert call.close_code == 1000
    assert [e["event"] for e in events if e["event"] != "update"] == ["confident", "final"]
    assert next(e["event"] for e in events if e["result"]["accent"]) == "confident"
    assert final["audio_seconds"] == 6
    assert final["result"] == model.identify(speech, sample_rate=16000).to_dict()


@pytest.mark.parametrize("size", [160, 1 << 20])
def test_a_fast_sender_of_g711_loses_nothing(serve, model, speech, size):
    audio = mulaw(np.tile(speech[::2], 5)[:-7])
    with dial(serve(), "sample_rate=8000&encoding=mulaw&priors=north=0.6") as call:
        for at in range(0, len(audio), size):
            call.send(audio[at : at + size])
        call.send("end")
        final = remaining(call)[-1]["result"]
    whole = model.identify(audio, sample_rate=8000, encoding="mulaw", priors={"north": 0.6})
    assert final == whole.to_dict()
    assert final["speech_seconds"] > 20


@pytest.mark.parametrize(
    ("query", "message", "words"),
    [
        ("sample_rate=0", None, "sample rate"),
        ("rate=8000", None, "rate"),
        ("encoding=opus", None, "unknown encoding"),
        ("priors=east=1", None, "east"),
        ("channel=right", bytes(2), "channels=2"),
        ("encoding=f32le", b"\xff" * 64000, "NaN"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_bad_call_is_told_why(serve, query, message, words):
    with dial(serve(), query) as call:
        if message:
            call.send(message)
        (event,) = remaining(call)
    assert (event["event"], call.close_code) == ("error", 1008)
    assert words in event["result"]["message"]


def test_calls_are_limited_in_number_size_and_idle_time(serve):
    client = serve(max_calls=1)
    with dial(client) as first:
        with dial(client) as second:
            assert "busy" in remaining(second)[0]["result"]["message"]
        with suppress(ConnectionClosed):
            first.send(bytes(2**20 + 1))
        assert not remaining(first)
    assert second.close_code == 1013
    for _ in range(100):  # the place is given back a moment after the call is closed
        with dial(client) as third, suppress(ConnectionClosed):
            third.send("end")
            if remaining(third)[0]["result"]["status"] == "no_speech":
                break
    else:
        pytest.fail("the first call's place was never given back")
    with dial(serve(timeout=0.2)) as idle:
        assert "no audio" in remaining(idle)[0]["result"]["message"]


def test_calls_are_guarded(serve):
    client, header = serve(token="a/b"), {"additional_headers": {"Authorization": "Bearer a/b"}}
    for options in (header, {"subprotocols": ["kouyin", f"bearer.{b'a/b'.hex()}"]}):
        with dial(client, **options) as call:
            call.send("end")
            assert remaining(call)[0]["event"] == "final"
    for options, status in [
        ({"subprotocols": ["kouyin"]}, 401),
        ({"subprotocols": ["kouyin", "bearer.61"]}, 401),
        (header | {"origin": "https://other.example"}, 403),
    ]:
        with pytest.raises(InvalidStatus, match=str(status)), dial(client, **options):
            pass
