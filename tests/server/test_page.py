from dataclasses import replace
from typing import get_args

import pytest
from playwright.sync_api import expect

from kouyin.result import Status

expect.set_options(timeout=60_000)


@pytest.fixture
def visit(browser):
    """Opens the page at a phone's width. No script may fail or load from elsewhere."""
    page, problems = browser.new_page(viewport={"width": 360, "height": 740}, locale="en-GB"), []

    def open_page(client):
        url = str(client.base_url)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda sent: sent.url.startswith(url) or problems.append(sent.url))
        page.goto(url)
        return page

    yield open_page
    page.close()
    assert not problems


def test_the_microphone_with_a_token(serve, visit):
    page = visit(serve(token="a/b=c"))
    for token, headline in [("wrong", "Wrong token"), ("a/b=c", "Ready")]:
        page.fill("#token", token)
        page.press("#token", "Enter")
        expect(page.locator("#headline")).to_have_text(headline)
    page.click("#record")
    expect(page.locator("#detail")).to_contain_text("so far")
    expect(page.locator(".share").first).to_contain_text("%")
    page.click("#record")
    expect(page.locator("#choose")).to_be_enabled()
    expect(page.locator("#detail")).not_to_contain_text("so far")
    expect(page.locator("#detail")).to_contain_text("s of speech")


def test_files_in_both_languages_with_labels_as_text(serve, visit, model, wav):
    labels = ["<img src=x>", "south"]
    page = visit(serve(replace(model, decision=replace(model.decision, labels=labels))))
    expect(page.locator(".name")).to_have_text(["<img src=x>", "Southern"])
    page.set_input_files("#file", wav)
    expect(page.locator("#headline")).to_have_text("Sounds like: Southern")
    page.click("#language")
    expect(page.locator("#headline")).to_have_text("听起来像：南方口音")
    dropped = page.evaluate_handle(
        "() => { const d = new DataTransfer(); d.items.add(new File(['x'], '<b>.wav')); return d }"
    )
    page.dispatch_event("body", "drop", {"dataTransfer": dropped})
    expect(page.locator("#detail")).to_contain_text("<b>.wav · this is not audio")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    english, chinese = page.evaluate(
        "import('./page/words.js').then(({WORDS}) => Object.values(WORDS).map(Object.keys))"
    )
    assert set(english) == set(chinese) >= set(get_args(Status))
