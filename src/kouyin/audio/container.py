"""Decoding audio and video files with FFmpeg, which is never allowed to open anything itself."""

import io
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, BinaryIO

import av

from kouyin.arrays import RATE, Samples
from kouyin.audio.pcm import Resampler
from kouyin.errors import AudioError

# Playlist formats (concat, hls, dash) are left out: they would read other files.
_FORMATS = (
    "wav,w64,flac,mp3,aac,ogg,mov,matroska,amr,nistsphere,aiff,caf,au,asf,avi,flv,mpegts,mpeg,"
    "ac3,eac3,dts,wv,ape,tta,tak,mpc,mpc8,rm,mxf,loas,voc,shn,dss,qcp,ircam,nut,oma"
)
_TAGS = (b"ID3", b"id3", b"TAG", b"APE", b"LIS")
# PyAV 18 stops at tags that are not UTF-8 unless told otherwise; 19 dropped the argument.
_LENIENT: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__[:2] == "18" else {}


class NotAContainer(AudioError):
    """The bytes are in no format that we read."""


def container_blocks(
    file: BinaryIO, start: float, on_length: Callable[[float], None], on_damage: Callable[[], None]
) -> Iterator[Samples]:
    """Blocks of the first audio stream from `start` on. Damaged packets are reported and passed.

    `on_length` is first told how many seconds the header promises at the least.
    """
    with open_container(file) as container:
        if not container.streams.audio:
            raise AudioError("the file has no audio stream")
        stream = container.streams.audio[0]
        if stream.codec_context is None:
            raise AudioError("the file's audio is in a codec that cannot be decoded")
        # Other formats only guess their length, and AMR by as much as a half too much.
        doubt = 1 if container.format.name.partition(",")[0] in ("wav", "flac", "mov", "ogg") else 4
        on_length((container.duration or 0) / av.time_base / doubt - start)
        resampler, skip = Resampler(block=4 * RATE), round(start * RATE)
        seeking = start > 2 and _seek(container, stream, start - 1)

        def blocks() -> Iterator[Samples]:
            nonlocal seeking, skip
            for frame in _frames(container, stream, on_damage):
                if seeking:
                    skip -= round(((frame.time or 0) - _first_time(stream)) * RATE)
                    seeking = False
                yield from resampler.push(frame)
            yield from resampler.flush()

        try:
            for block in blocks():
                if skip < block.shape[1]:
                    yield block[:, max(skip, 0) :]
                skip -= block.shape[1]
        except (av.FFmpegError, ValueError) as error:
            raise AudioError(f"the audio cannot be decoded ({error})") from error


def open_container(file: BinaryIO) -> av.container.InputContainer:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    head = file.read(32)
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    if head.startswith(b"RIFF") and head[8:12] == b"WAVE":
        # Little looking ahead for what the header already says: it costs more than decoding.
        options |= {"max_size": "16384", "probesize": "4096", "max_probe_packets": "1"}
        claimed = int.from_bytes(head[4:8], "little") + 8
        if claimed < size:  # a recorder that stopped before it updated the header, or a tag
            file.seek(claimed)
            options["ignore_length"] = "0" if file.read(3) in _TAGS else "1"
    file.seek(0)
    # Without a name, FFmpeg goes by the content and sees no URL or sibling.
    nameless: Any = SimpleNamespace(read=file.read, seek=file.seek, tell=file.tell)
    try:
        return av.open(nameless, "r", container_options=options, **_LENIENT)
    except (av.FFmpegError, ValueError, OSError) as error:
        raise NotAContainer(_cause(head)) from error


def _cause(head: bytes) -> str:
    if not head:
        return "the file is empty"
    if b"#!SILK" in head:
        return "this is SILK audio (WeChat, QQ), which cannot be decoded: convert it to WAV first"
    if head[4:8] == b"ftyp":
        return "this MP4/M4A file is cut short or damaged: its index is missing"
    if head.startswith((b"#EXTM3U", b"ffconcat")):
        return "this is a playlist, not audio: give the recordings themselves"
    return "not audio in a known format (headerless PCM needs its sample rate and encoding)"


def _first_time(stream: av.AudioStream) -> float:
    return float((stream.start_time or 0) * (stream.time_base or 0))


def _seek(container: av.container.InputContainer, stream: av.AudioStream, time: float) -> bool:
    """Jump to shortly before `time`, so that many spans of one recording cost one pass."""
    try:
        container.seek(int((time + _first_time(stream)) / (stream.time_base or 1)), stream=stream)
    except av.FFmpegError:
        return False
    return True


def _frames(
    container: av.container.InputContainer, stream: av.AudioStream, on_damage: Callable[[], None]
) -> Iterator[av.AudioFrame]:
    decoded = damaged = False
    try:
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                if stream.codec_context.name.startswith("amr"):  # a "silence" packet: keep its time
                    frames = [_silence(stream)]
                else:
                    frames, damaged = [], True
            decoded = decoded or bool(frames)
            yield from frames
    except (av.FFmpegError, IndexError):  # IndexError: a new stream appears in a damaged file
        damaged = True
    if damaged and not decoded:
        raise AudioError("the file is damaged: none of its audio can be decoded")
    if damaged:
        on_damage()


def _silence(stream: av.AudioStream) -> av.AudioFrame:
    frame = av.AudioFrame("fltp", "mono", stream.rate // 50)
    frame.planes[0].update(bytes(frame.planes[0].buffer_size))
    frame.sample_rate = stream.rate
    return frame
