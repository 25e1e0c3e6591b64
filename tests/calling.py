"""Making live calls to a server, and looking up what came of them."""

import json
import time
from contextlib import suppress

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect


def dial(client, query="", **options):
    return connect(f"ws://{client.base_url.netloc.decode()}/stream?{query}", proxy=None, **options)


def remaining(call):
    events = []
    with suppress(ConnectionClosed):
        while True:
            events.append(json.loads(call.recv(60)))
    return events


def mulaw(samples):
    level = np.log1p(255 * np.abs(samples)) / np.log(256) * 127
    return (~(level.astype(np.uint8) | (samples < 0).astype(np.uint8) << 7)).tobytes()


def s16le(samples):
    return (samples * 32767).astype("<i2").tobytes()


def eventually(probe):
    """What `probe` gives once it is true."""
    deadline = time.monotonic() + 30
    while not (found := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def metric(client, name, **labels):
    from prometheus_client.parser import text_string_to_metric_families

    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def last_result(client, id, calls=1):
    """Once that many calls have been judged to their end."""
    eventually(lambda: metric(client, "kouyin_calls_total") >= calls)
    return client.get(f"/calls/{id}").json()
