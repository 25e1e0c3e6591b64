import json
from pathlib import Path

import numpy as np
import pytest
import voices
from calling import dial, eventually, remaining, s16le
from media import encode, silence

from kouyin.errors import UsageError
from kouyin.sounds.text import passage
from kouyin.voices.rttm import to_rttm

TURNS = (
    "SPEAKER a 1 0 5 <NA> <NA> 客服 <NA> <NA>\r\nSPEAKER a 1 5.5 5 <NA> <NA> caller <NA> <NA>\r\n"
)


@pytest.fixture(scope="module")
def talk():
    """A northern agent, and then a southern caller."""
    agent, caller = (voices.STANDARD, 200), (voices.OTHER_BOTH, 201)
    return np.concatenate(
        [voices.utterance(*agent, 0, 5), silence(0.5), voices.utterance(*caller, 0, 5)]
    )


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    path = tmp_path_factory.mktemp("voices") / "agent.wav"
    voices.write_wav(path, voices.utterance(voices.STANDARD, 200, 9, 8))
    return path


def as_sent(result):
    return json.loads(result.to_json())


def test_each_voice_gets_a_result_or_its_turns(serve, model, talk):
    client, audio = serve(), encode(talk, "wav", "pcm_s16le")
    assert client.post("/identify", content=audio).json()["reason"] == "several_voices"
    expected = model.identify_voices(audio, voices=2, start=1, end=10)
    assert [result.accent for result in expected] == ["north", "south"]
    url = "/identify?by_voice=true&voices=2&start=1&end=10"
    assert client.post(url, content=audio).json() == list(map(as_sent, expected))
    assert client.post(f"{url}&format=rttm", content=audio).text == "".join(map(to_rttm, expected))
    for query in ("", "&format=rttm"):
        assert client.post(url + query).json()["reason"] == "empty_file"


def test_given_turns_name_the_voices(serve, talk):
    client, files = serve(), {"file": ("a.wav", encode(talk, "wav", "pcm_s16le"))}
    as_file = {"files": files | {"turns": TURNS.encode("utf-8-sig")}}
    for form in (as_file, {"files": files, "data": {"turns": TURNS}}):
        rows = client.post("/identify?by_voice=true", **form).json()
        named = [(row["path"], row["speaker"], row["accent"]) for row in rows]
        assert named == [("a.wav", "客服", "north"), ("a.wav", "caller", "south")]


def test_wrong_options_for_voices_are_refused(serve, wav):
    client, files = serve(), {"file": wav.read_bytes()}
    for query, parts, reason in [
        ("voices=2", {}, "needs_by_voice"),
        ("format=rttm", {}, "needs_by_voice"),
        ("", {"turns": TURNS.encode()}, "needs_by_voice"),
        ("by_voice=true&voices=0", {}, "wrong_request"),
        ("by_voice=true", {"turns": b"nothing"}, "bad_turn"),
        ("", {"ignore_voice": b"no audio"}, "voice_sample_unreadable"),
        ("", {"ignore_voice": (None, "agent.wav")}, "wrong_request"),
    ]:
        reply = client.post(f"/identify?{query}", files=files | parts)
        assert (reply.status_code, reply.json()["reason"]) == (400, reason)


def test_an_upload_ignores_a_voice_for_itself_alone(serve, talk, agent):
    client, files = serve(), {"file": encode(talk, "wav", "pcm_s16le")}
    ignoring = client.post("/identify", files={"ignore_voice": agent.read_bytes()} | files)
    assert ignoring.json()["accent"] == "south"
    assert client.post("/identify", files=files).json()["reason"] == "several_voices"


def test_a_call_ignores_a_voice_that_is_posted_to_it(serve, talk, agent):
    client, url = serve(), "/calls/c1/ignore_voice"
    with dial(client, "id=c1") as call:
        eventually(lambda: client.get("/calls/c1").is_success)
        assert client.post(url, content=b"no audio").status_code == 400
        assert client.post(url, content=agent.read_bytes()).status_code == 204
        call.send(s16le(talk))
        call.send("end")
        assert {event["result"]["accent"] for event in remaining(call)} - {None} == {"south"}
    assert client.post(url, content=agent.read_bytes()).status_code == 404


def test_a_server_ignores_a_voice_everywhere(serve, talk, agent):
    client = serve(ignore_voice=[agent])
    assert (
        client.post("/identify?sample_rate=16000", content=s16le(talk)).json()["accent"] == "south"
    )
    with dial(client) as call:
        call.send(s16le(talk))
        call.send("end")
        assert remaining(call)[-1]["result"]["accent"] == "south"
    with pytest.raises(UsageError, match="cannot be read"):
        serve(ignore_voice=[agent.with_name("missing.wav")])


def test_the_passage_comes_with_its_pinyin(serve):
    reply = serve(token="t").get("/passage").json()
    assert reply["text"] == passage()
    assert sum(bool(piece["pinyin"]) for piece in reply["pieces"]) > 100


def test_sounds_are_those_of_python_and_of_the_schema(serve, model):
    client, text = serve(), "今天早上，城市里的人正在认真准备春节的事情，商场门口十分热闹。"
    audio = (Path(__file__).parents[2] / "samples/synthetic-southern.m4a").read_bytes()
    expected = as_sent(model.sounds(audio, text=text))
    assert len(expected["syllables"]) > 20
    assert client.post("/sounds", params={"text": text}, content=audio).json() == expected
    form = client.post("/sounds", files={"file": ("a.m4a", audio)}, data={"text": text})
    assert form.json() == expected | {"path": "a.m4a"}
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert expected.keys() == set(schemas["SoundProfile"]["required"])
    assert expected["syllables"][0].keys() == schemas["Syllable"]["properties"].keys()

    wrong = client.post(
        "/sounds?lang=zh&text=我们明天下午一起去公园看花，然后回家吃饭。", content=audio
    )
    assert (wrong.status_code, wrong.json()["reason"]) == (422, "text_mismatch")
    assert not wrong.json()["message"].isascii()
    empty = client.post("/sounds?text=...", content=audio)
    assert (empty.status_code, empty.json()["reason"]) == (400, "no_text")
