"""Generated sounds, and files in any format that PyAV writes."""

import io

import av
import numpy as np
import voices

from kouyin.audio.listening import Listening
from kouyin.audio.recording import Recording

RATE = voices.RATE


def speech(seconds=3.0, speaker=200, accent=voices.STANDARD):
    return voices.utterance(accent, speaker, speaker, seconds)


def silence(seconds):
    return np.zeros(int(seconds * RATE), np.float32)


def ringing(seconds):
    time = np.arange(int(seconds * RATE)) / RATE
    return (0.3 * np.sin(2 * np.pi * 450 * time) * (time % 5 < 1)).astype(np.float32)


def melody(seconds, note=0.4):
    time = np.arange(int(seconds * RATE)) / RATE
    hz = 220 * 2 ** (np.random.default_rng(0).integers(0, 12, 999) / 12)[(time / note).astype(int)]
    partials = sum(np.sin(2 * np.pi * k * hz * time) / k for k in (1, 2, 3, 4))
    return (0.2 * partials * np.exp(-3 * (time % note) / note)).astype(np.float32)


def encode(samples, container, codec, rate=RATE, **metadata):
    """`samples` is 16 kHz, of shape (frames,) or (channels, frames)."""
    samples = np.ascontiguousarray(np.atleast_2d(samples), np.float32)
    layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[len(samples)]
    frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
    frame.sample_rate = RATE
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container) as file:
        file.metadata.update(metadata)
        stream = file.add_stream(codec, rate, layout=layout)
        file.mux(stream.encode(frame) + stream.encode(None))
    return buffer.getvalue()


def remux(container, *tracks, default=None, shift=lambda seconds: 0):
    """One file with a track for each encoded file. `shift` gives the delay of a packet's time."""
    buffer = io.BytesIO()
    sources = [av.open(io.BytesIO(track)) for track in tracks]
    with av.open(buffer, "w", format=container) as file:
        streams = [file.add_stream_from_template(source.streams[0]) for source in sources]
        for number, stream in enumerate(streams):
            stream.disposition = av.stream.Disposition.default.value * (number == default)
        for source, stream in zip(sources, streams, strict=True):
            with source:
                for packet in filter(lambda packet: packet.size, source.demux()):
                    delay = round(shift(packet.pts * packet.time_base) / packet.time_base)
                    packet.pts, packet.dts = packet.pts + delay, packet.dts + delay
                    packet.stream = stream
                    file.mux(packet)
    return buffer.getvalue()


def heard(audio, **listening):
    """The recording once it has been read, and its segments."""
    if isinstance(audio, np.ndarray):
        listening.setdefault("sample_rate", RATE)
    recording = Recording(audio, Listening(**listening))
    return recording, list(recording.segments())


def seconds_of_speech(audio, **listening):
    return sum(segment.seconds for segment in heard(audio, **listening)[1])
