import threading
from contextlib import ExitStack

import httpx
import pytest
import voices

from kouyin.server.run import bind, create_server
from kouyin.server.settings import Settings
from kouyin.workers import single_blas


@pytest.fixture
def serve(model):
    """Starts a real server on loopback, and gives a client of it."""
    with single_blas, ExitStack() as stack:

        def start(model=model, **settings):
            listener = stack.enter_context(bind("127.0.0.1", 0, may_expose=False))
            server = create_server(model, Settings(**settings))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            client = httpx.Client(base_url=url, trust_env=False, verify=False, timeout=60)
            return stack.enter_context(client)

        yield start


@pytest.fixture(scope="session")
def speech():
    return voices.utterance(voices.OTHER_BOTH, 200, 0, 6)


@pytest.fixture(scope="session")
def wav(speech, tmp_path_factory):
    path = tmp_path_factory.mktemp("speech") / "南方.wav"
    voices.write_wav(path, speech)
    return path
