"""The service against the Python call and a batch run, under overload, and with live calls.

    python benchmarks/service.py CORPUS

It starts `kouyin serve` on loopback. Its clients share the server's cores, so run it alone.
"""

import argparse
import asyncio
import http.client
import io
import json
import subprocess
import sys
import time
import wave
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
import psutil
from common import show, timed
from websockets.asyncio.client import connect

import kouyin
from kouyin.arrays import RATE
from kouyin.audio.recording import Recording
from kouyin.audio.vad import HOP, Vad
from kouyin.corpus import read_corpus
from kouyin.workers import cores, local_workers

CLIP_SECONDS = 6
PACKET = RATE // 50


def read_speech(corpus, seconds):
    """The corpus's clips end to end, pauses included, as 16-bit samples."""
    blocks = []
    for clip in read_corpus(corpus):
        blocks += Recording(clip.path).samples()
        if sum(map(len, blocks)) >= seconds * RATE:
            break
    return np.resize((np.concatenate(blocks).clip(-1, 1) * 32767).astype("<i2"), seconds * RATE)


def as_wav(samples):
    with wave.open(file := io.BytesIO(), "wb") as out:
        out.setparams((1, 2, RATE, 0, "NONE", ""))
        out.writeframes(samples.tobytes())
    return file.getvalue()


@contextmanager
def serving(model_file, *options):
    command = [sys.executable, "-m", "kouyin", "serve", "--port", "0", *options]
    command += ["--model", model_file] if model_file else []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            while not (line := server.stderr.readline()).startswith("Listening"):
                if not line:
                    sys.exit("the server did not start")
                print(line, end="", file=sys.stderr)
            yield line.split("//")[1].strip(), psutil.Process(server.pid)
        finally:
            server.terminate()


def post(address, clip):
    """The HTTP status, or the name of what went wrong."""
    try:
        with closing(http.client.HTTPConnection(address, timeout=600)) as connection:
            connection.request("POST", "/identify", clip)
            reply = connection.getresponse()
            json.load(reply)
            return reply.status
    except (OSError, http.client.HTTPException) as error:
        return type(error).__name__


def one_request(model, address, clips):
    def request(clip):
        assert post(address, clip) == 200

    direct, served = np.array([(timed(model.identify, c), timed(request, c)) for c in clips]).T
    print(f"A clip: {np.median(direct):.3f} s in Python, {np.median(served):.3f} s over HTTP")
    ratio = np.median(served / direct)
    show("one request over the Python call", ratio, most=1.15, unit="x")


def throughput(model, address, clips):
    """Returns the clips a second that the server manages."""
    with local_workers() as workers:
        batch = len(clips) / timed(lambda: list(workers.map(model.identify, clips)))
    statuses = Counter()
    with ThreadPoolExecutor(16) as clients:
        served = len(clips) / timed(
            lambda: statuses.update(clients.map(partial(post, address), clips))
        )
    print(f"Clips a second: {batch:.1f} in a batch, {served:.1f} served; replies {dict(statuses)}")
    show(
        "16 clients over a batch run",
        statuses[200] / len(clips) * served / batch,
        least=0.85,
        unit="x",
    )
    return served


def overload(address, server, clips, rate, seconds):
    """Requests leave on a schedule, whether or not earlier ones were answered."""
    replies, memory, start = [], [], time.perf_counter()
    with ThreadPoolExecutor(128) as clients:
        for index in range(max(3, round(rate * seconds))):
            time.sleep(max(0, start + index / rate - time.perf_counter()))
            replies.append(clients.submit(post, address, clips[index % len(clips)]))
            memory.append(server.memory_info().rss / 2**20)
    statuses = Counter(reply.result() for reply in replies)
    peaks = [part.max() for part in np.array_split(memory, 3)]
    print(f"{rate:.0f} requests a second: {dict(statuses)}; MiB by thirds: {np.round(peaks)}")
    share, growth = (statuses[200] + statuses[503]) / len(replies), peaks[2] / peaks[1]
    show("at 10 times: a result or a 503", 100 * share, least=100, unit="%")
    show("at 10 times: memory, last over middle third", growth, most=1.05, unit="x")


def speech_so_far(packets):
    """After each packet, the seconds of speech that a server with no delay could have found."""
    detector = Vad()
    found = [detector.push(packet / np.float32(32768)).speech.sum() for packet in packets]
    return np.cumsum(found) * HOP / RATE


async def call(address, packets, speech, start):
    """How late each update came.

    An update is due with the packet that shows a further second of speech, so time spent
    catching up counts in full.
    """

    async def speak():
        for index, packet in enumerate(packets):
            await asyncio.sleep(start + index * PACKET / RATE - time.perf_counter())
            await socket.send(packet.tobytes())
        await socket.send("end")

    delays, reported = [], 0
    await asyncio.sleep(start - time.perf_counter())
    async with connect(f"ws://{address}/stream", proxy=None, ping_interval=None) as socket:
        speaking = asyncio.create_task(speak())
        async for message in socket:
            if (event := json.loads(message))["event"] in ("update", "confident"):
                due = start + np.searchsorted(speech, reported + 0.999) * PACKET / RATE
                delays.append(time.perf_counter() - due)
                reported = event["result"]["speech_seconds"]
        await speaking
    return delays


async def live_calls(address, server, speech, count, seconds):
    """Calls begin one by one over a quarter of their length, as unrelated callers' would."""
    calls = speech[: count * seconds * RATE].reshape(count, -1, PACKET)
    found = [speech_so_far(packets) for packets in calls]
    starts = time.perf_counter() + np.arange(count) * seconds / 4 / count
    before = sum(server.cpu_times()[:2])
    results = await asyncio.gather(*map(partial(call, address), calls, found, starts))
    cost = (sum(server.cpu_times()[:2]) - before) / (count * seconds)
    delays = np.concatenate(results)
    print(
        f"{len(delays)} updates for {sum(own[-1] for own in found):.0f} s of speech; delay: median "
        f"{np.median(delays):.2f} s, 95th percentile {np.percentile(delays, 95):.2f} s; "
        f"{cost:.3f} cores a call"
    )
    share = np.mean(delays <= 1)
    show(f"{count} calls: updates within a second", 100 * share, least=95, unit="%")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus")
    parser.add_argument("--model", help="in place of the built-in model")
    parser.add_argument("--clips", type=int, default=96, help="for throughput; a quarter, singly")
    parser.add_argument("--overload-seconds", type=float, default=15)
    parser.add_argument("--calls", type=int, default=20)
    parser.add_argument("--call-seconds", type=int, default=40)
    given = parser.parse_args()

    seconds = max(given.clips * CLIP_SECONDS, given.calls * given.call_seconds)
    speech = read_speech(given.corpus, seconds)
    clips = [as_wav(clip) for clip in np.resize(speech, (given.clips, CLIP_SECONDS * RATE))]
    model = kouyin.load(given.model)
    model.identify(clips[0])
    with serving(given.model) as (address, server):
        print(f"{model.method.name} on {cores()} cores, with clips of {CLIP_SECONDS} s")
        post(address, clips[0])
        one_request(model, address, clips[::4])
        rate = throughput(model, address, clips)
        overload(address, server, clips, 10 * rate, given.overload_seconds)
        asyncio.run(live_calls(address, server, speech, given.calls, given.call_seconds))


if __name__ == "__main__":
    main()
