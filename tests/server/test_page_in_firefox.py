"""The recording path in a stock Firefox, which is driven through its WebDriver BiDi socket."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect

PREFERENCES = {
    "media.navigator.streams.fake": True,  # a microphone that plays a tone
    "media.navigator.permission.disabled": True,
    "network.dns.disabled": True,  # so that it looks for none of its maker's services
    "network.proxy.type": 0,  # not through a proxy either
}
RECORD = """(async () => {
  const $ = (id) => document.getElementById(id);
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  async function until(holds) {
    for (let tries = 0; !holds(); tries++) {
      if (tries > 200) throw Error(`${holds}: ${$("headline").textContent}`);
      await pause(100);
    }
  }
  await until(() => $("headline").textContent && $("cancel").hidden);
  $("record").click();
  await until(() => $("record").style.getPropertyValue("--level") > 0);
  await pause(1500);
  $("record").click();
  await until(() => $("cancel").hidden);
  return $("headline").textContent;
})()"""


@contextmanager
def running(command, ready, **variables):
    """A program, once it has printed what matches `ready`, which is yielded."""
    with subprocess.Popen(
        command, env=os.environ | variables, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield next(found[0] for line in process.stderr if (found := re.search(ready, line)))
        finally:
            process.terminate()


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (program and shutil.which("pulseaudio")):
        pytest.skip("needs firefox and pulseaudio on PATH")
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in PREFERENCES.items())
    (tmp_path / "user.js").write_text("".join(lines))
    own = {"HOME": str(tmp_path), "PULSE_RUNTIME_PATH": str(tmp_path / "pulse"), "LC_ALL": "C"}
    # Firefox runs no audio without a loudspeaker, so it gets one that discards the sound.
    speaker = ["pulseaudio", "-nv", "-Lmodule-null-sink", "-Lmodule-native-protocol-unix"]
    browser = [program, "--headless", "--profile", tmp_path, "--remote-debugging-port", "0"]
    with (
        running(speaker, "startup complete", **own),
        running(browser, r"ws://\S+", **own) as url,
        connect(f"{url}/session", proxy=None) as socket,
    ):

        def ask(method, **params):
            socket.send(json.dumps({"id": 1, "method": method, "params": params}))
            return json.loads(socket.recv(120))["result"]

        ask("session.new", capabilities={})
        yield ask


def test_a_recording_reaches_the_server(serve, firefox):
    tab = {"context": firefox("browsingContext.create", type="tab")["context"]}
    firefox("browsingContext.navigate", url=str(serve().base_url), wait="complete", **tab)
    options = {"awaitPromise": True, "userActivation": True}
    done = firefox("script.evaluate", expression=RECORD, target=tab, **options)
    assert done["type"] == "success", done["exceptionDetails"]["text"]
    assert done["result"]["value"].startswith("No speech was heard")  # not too short: it all came
