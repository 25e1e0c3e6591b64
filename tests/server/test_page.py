import re
import threading
from dataclasses import replace

import numpy as np
import pytest
import voices
from playwright.sync_api import expect

from kouyin.result import Result
from kouyin.server.protocol import Reply
from kouyin.words import catalogue, notice

expect.set_options(timeout=30_000)
KEEP_MICROPHONE = """{
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  window.tracks = [];
  navigator.mediaDevices.getUserMedia = (wanted) =>
    open(wanted).then((stream) => (tracks.push(...stream.getTracks()), stream));
}"""


@pytest.fixture
def visit(browser):
    """Opens the page at a phone's width. No script may fail or load from elsewhere."""
    page, problems = browser.new_page(viewport={"width": 360, "height": 740}, locale="en-GB"), []
    page.add_init_script(KEEP_MICROPHONE)

    def open_page(client):
        url = str(client.base_url)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda sent: sent.url.startswith(url) or problems.append(sent.url))
        page.goto(url)
        expect(page.locator("#choose")).to_have_text("Choose a file")
        expect(page.locator("#cancel")).to_be_hidden()
        return page

    yield open_page
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert "undefined" not in page.inner_text("body")
    page.close()
    assert not problems


def choose(page, name, content):
    expect(page.locator("#choose")).to_be_enabled()
    page.set_input_files("#file", {"name": name, "mimeType": "", "buffer": content})
    expect(page.locator("#detail")).to_contain_text(name)
    expect(page.locator("#choose")).to_be_enabled()
    return page.inner_text("#headline")


def microphones(page):
    return page.evaluate("tracks.map((track) => track.readyState)")


def test_the_microphone_with_a_token_and_a_double_click(serve, visit):
    page = visit(serve(token="a/b=c"))
    for token, headline in [("wrong", "token is wrong"), ("a/b=c", "Ready")]:
        page.fill("#token", token)
        page.press("#token", "Enter")
        expect(page.locator("#headline")).to_contain_text(headline)
    page.click("#record")
    expect(page.locator("#detail")).to_contain_text("so far")
    page.dblclick("#record", delay=150)
    expect(page.locator("#choose")).to_be_enabled()
    expect(page.locator("#detail")).to_have_text(re.compile(r"s of speech$"))
    expect(page.locator("#headline")).to_have_text("Sounds like: Southern")
    assert microphones(page) == ["ended"]


def test_the_keyboard_alone_and_an_unplugged_microphone(serve, visit):
    page = visit(serve())
    page.focus("#record")
    page.keyboard.press("Enter")
    expect(page.locator("#detail")).to_contain_text("so far")
    page.keyboard.press("Enter")
    expect(page.locator("#choose")).to_be_enabled()
    page.wait_for_timeout(700)  # or it would be a double click
    page.keyboard.press("Enter")
    expect(page.locator("#record")).to_have_text("Stop")
    page.evaluate("tracks[1].dispatchEvent(new Event('ended'))")
    expect(page.locator("#headline")).to_contain_text("microphone was disconnected")
    expect(page.locator("#record")).to_have_text("Record")


def test_each_bad_file_has_its_cause_in_chinese(serve, visit, wav):
    page = visit(serve(max_seconds=5, max_megabytes=0.5))
    page.click("#language")
    page.reload()
    posted = []
    page.on("request", lambda sent: sent.method == "POST" and posted.append(sent))
    assert "最多接受 0.5 MB" in choose(page, "big.wav", bytes(500_001))
    assert not posted
    for name, content, cause in [
        ("empty.wav", b"", "是空的"),
        ("damaged.flac", b"fLaC" + bytes(99), "已损坏"),
        ("long.wav", wav.read_bytes(), "不超过 5 秒"),
        ("bare.pcm", bytes(9999), "缺少格式信息"),
        ("<b>.txt", b"some words", "不是可识别的录音"),
    ]:
        headline = choose(page, name, content)
        assert cause in headline and "请" in headline and not re.search("[a-z]", headline)
    page.click("#language")
    expect(page.locator("#headline")).to_contain_text("choose a WAV")


def test_a_telephone_file_and_then_another_model_and_token(serve, visit, model, speech, wav):
    page = visit(serve(served := replace(model)))
    level = np.log1p(255 * np.abs(speech[::2])) / np.log(256)
    mulaw = ~((level * 127).astype(np.uint8) | np.uint8(128) * (speech[::2] < 0))
    choose(page, "call.ulaw", mulaw.tobytes())
    expect(page.locator("#detail")).to_contain_text("s of speech")

    vars(served)["decision"] = replace(model.decision, labels=["<img src=x>", "west"])
    assert choose(page, "a.wav", wav.read_bytes()) == "Sounds like: west"
    expect(page.locator(".name")).to_have_text(["<img src=x>", "west"])
    page.route("**/model", lambda route: route.fulfill(status=401))
    page.click("#record")
    expect(page.locator("#token")).to_be_visible()


def test_a_dropped_folder_is_called_a_folder(serve, visit, tmp_path):
    page = visit(serve())
    dragged = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
    browser = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 99, "y": 99, "data": dragged})
    expect(page.locator("#headline")).to_contain_text("This is a folder")


@pytest.mark.parametrize("action", ["upload", "record"])
def test_a_frozen_server_gets_a_notice_and_cancel(serve, visit, wav, monkeypatch, action):
    page, thawed, render = visit(serve()), threading.Event(), Reply.render
    if action == "record":
        page.click("#record")
        expect(page.locator("#record")).to_have_text("Stop")
    monkeypatch.setattr(Reply, "render", lambda *given: thawed.wait(90) and render(*given))
    try:
        if action == "upload":
            page.set_input_files("#file", wav)
        expect(page.locator("#stalled")).to_be_visible()
        page.click("#cancel")
        expect(page.locator("#headline")).to_have_text("Cancelled")
        expect(page.locator("#record")).to_be_enabled()
        assert "live" not in microphones(page)
    finally:
        thawed.set()
    assert choose(page, "a.wav", wav.read_bytes()) == "Sounds like: Southern"


def test_a_slow_line_shows_progress(serve, visit, wav):
    page = visit(serve())
    line = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 80_000}
    browser = page.context.new_cdp_session(page)
    browser.send("Network.enable")
    browser.send("Network.emulateNetworkConditions", line)
    page.set_input_files("#file", wav)
    page.wait_for_function("() => document.querySelector('progress:not([hidden])')?.value > 0.1")
    expect(page.locator("#headline")).to_have_text("Sounds like: Southern")


def test_a_call_gets_a_result_for_each_voice(serve, visit, speech, tmp_path):
    north = voices.utterance(voices.STANDARD, 203, 0, 6)
    sides = np.c_[np.r_[north, 0 * speech], np.r_[0 * north, speech]]
    voices.write_wav(tmp_path / "call.wav", sides)
    page = visit(serve())
    assert choose(page, "call.wav", (tmp_path / "call.wav").read_bytes()) == "2 voices were heard"
    said = ["Voice 1 · Sounds like: Northern", "Voice 2 · Sounds like: Southern"]
    expect(page.locator(".voice h3")).to_have_text(said)
    expect(page.locator("#bars")).to_be_hidden()


def test_reading_the_passage_shows_the_sounds_beside_the_accent(serve, visit, profile, wav):
    page = visit(serve())
    page.check("#read")
    expect(page.locator("#passage rt").first).to_have_text("xīng")
    page.click("#record")
    expect(page.locator("#detail")).to_contain_text("so far")
    page.click("#record")
    expect(page.locator("#sounds")).to_contain_text("does not sound like a reading")
    expect(page.locator("#headline")).to_have_text("Sounds like: Southern")

    page.route("**/sounds?*", lambda route: route.fulfill(json=profile.to_dict()))
    page.click("#language")
    choose(page, "read.wav", wav.read_bytes())
    expect(page.locator(".contrast")).to_have_count(7)
    expect(page.locator(".contrast").first).to_contain_text("大多不分")
    expect(page.locator("#sounds .leans")).to_have_text(["十"])


def test_every_word_of_the_pages_is_in_both_languages():
    pages = ("page_", "accent_", "explain_", "report_")
    assert all(own.keys() == {"en", "zh"} for k, own in catalogue().items() if k.startswith(pages))


def test_doubt_and_poor_sound_are_worded_with_their_advice(serve, visit, model, wav):
    page = visit(serve(replace(model, decision=replace(model.decision, threshold=2))))
    assert "leans Southern" in choose(page, "a.wav", wav.read_bytes())
    page.click("#language")
    expect(page.locator("#headline")).to_have_text(re.compile("偏向南方口音.*再说十秒"))
    poor = notice("poor_audio", advice=notice("fault_noise"))
    result = Result(status="uncertain", probabilities={"south": 0.9, "north": 0.1}).because(poor)
    page.route("**/identify?*", lambda route: route.fulfill(json=[result.to_dict()]))
    assert "噪声太大" in choose(page, "b.wav", b"noise")
    expect(page.locator("#bars")).to_be_hidden()
