import pytest

A4 = 688  # pixels between the margins
CUT_OFF = """(width) => [...document.querySelectorAll("table, svg, canvas")]
  .filter((each) => each.getBoundingClientRect().right > width + 1).length"""


@pytest.fixture
def visit(browser):
    """Opens a file offline. It must raise no error, fetch nothing, and fit a phone and paper."""
    context, problems = browser.new_context(offline=True), []
    page = context.new_page()
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda r: r.url.startswith("http") and problems.append(r.url))

    def open_(path):
        page.goto(path.as_uri())
        for medium, width in (("print", A4), ("screen", 360), ("screen", 1200)):
            page.emulate_media(media=medium)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert medium == "screen" or not page.evaluate(CUT_OFF, width)
        return page

    yield open_
    context.close()
    assert not problems
