"""Decoding audio and video files with FFmpeg, which is never allowed to open anything itself."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, BinaryIO

import av

from kouyin.arrays import RATE, Samples
from kouyin.audio.formats import header_failure
from kouyin.audio.pcm import Resampler, skipping, too_large
from kouyin.errors import AudioError
from kouyin.words import notice

# Playlist formats (concat, hls, dash) are left out: they would read other files.
_FORMATS = (
    "wav,w64,flac,mp3,aac,ogg,mov,matroska,amr,nistsphere,aiff,caf,au,asf,avi,flv,mpegts,mpeg,"
    "ac3,eac3,dts,wv,ape,tta,tak,mpc,mpc8,rm,mxf,loas,voc,shn,dss,qcp,ircam,nut,oma"
)
# Formats that store timestamps, and the longest jump, in seconds, that is a pause and not a reset.
_LONGEST_GAP = dict.fromkeys(["matroska", "mov", "ogg", "flv", "asf", "nut"], 600)
_LONGEST_GAP |= dict.fromkeys(["mpegts", "mpeg"], 10)
_JITTER = 0.2  # seconds
_TAGS = (b"ID3", b"id3", b"TAG", b"APE", b"LIS")
# PyAV 18 stops at tags that are not UTF-8 unless told otherwise; 19 dropped the argument.
_LENIENT: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__[:2] == "18" else {}

Container = av.container.InputContainer
TimedFrames = Iterator[tuple[float | None, av.AudioFrame]]


class NotAContainer(AudioError):
    """The bytes begin with no header that we know."""


def container_blocks(
    file: BinaryIO,
    start: float,
    max_samples: float,
    on_length: Callable[[float, int], None],
    on_damage: Callable[[], None],
) -> Iterator[Samples]:
    """Blocks of the default audio track from `start` on. Damaged packets are reported and passed.

    `on_length` is first told how many seconds the header promises at the least, and how many
    samples make a second. Whatever it promises, no more than `max_samples` are decoded.
    """
    with open_container(file) as container:
        stream, kind = audio_stream(container), container.format.name.partition(",")[0]
        # Other formats only guess their length, and AMR by as much as a half too much.
        doubt = 1 if kind in ("wav", "flac", "mov", "ogg") else 4
        promised = (container.duration or 0) / av.time_base / doubt - start
        on_length(promised, stream.codec_context.rate * stream.codec_context.channels)
        try:
            frames = _frames(container, stream, start - 1 if start > 2 else 0, on_damage)
            time, first = next(frames, (None, None))
            if first is None:
                if kind == "wav" and not start and promised > 0.5:  # there were bytes to decode
                    raise AudioError(notice("damaged_file"))
                return
            position = min(time or 0, start) if start > 2 else 0
            paused = _with_gaps((time, first), frames, position, _LONGEST_GAP.get(kind, 0))
            skip = round(start * RATE) - round(position * RATE)
            yield from skipping(skip, _resampled(paused, max_samples))
        except (av.FFmpegError, ValueError) as error:
            raise AudioError(notice("damaged_file")) from error


def open_container(file: BinaryIO) -> Container:
    file.seek(0)
    head, offset = file.read(32), 0
    if head.startswith(b"ID3"):  # FFmpeg passes over this tag in other formats, but not in WAV
        after = 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1]))
        file.seek(after)
        if (behind := file.read(32)).startswith(b"RIFF"):
            head, offset = behind, after
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    if head.startswith(b"RIFF") and head[8:12] == b"WAVE":
        # Little looking ahead for what the header already says: it costs more than decoding.
        options |= {"max_size": "8192", "probesize": "4096", "max_probe_packets": "1"}
        options["ignore_length"] = str(int(_is_unfinished(file, offset)))
    file.seek(offset)

    def seek(to: int, whence: int = io.SEEK_SET) -> int:
        return file.seek(to + offset * (whence == io.SEEK_SET), whence) - offset

    # Without a name, FFmpeg goes by the content and sees no URL or sibling.
    nameless: Any = SimpleNamespace(read=file.read, seek=seek, tell=lambda: file.tell() - offset)
    try:
        container = av.open(nameless, "r", container_options=options, **_LENIENT)
    except (av.FFmpegError, ValueError, OSError) as error:
        if reason := header_failure(head):
            raise AudioError(notice(reason)) from error
        raise NotAContainer(notice("not_audio")) from error
    if container.format.name in ("wav", "w64") and _would_be_misread(container, head):
        container.close()
        raise AudioError(notice("unsupported_codec"))
    return container


def audio_stream(container: Container) -> av.AudioStream:
    """The track that a player would choose: the one flagged as default, or else the first."""
    if not container.streams.audio:
        raise AudioError(notice("no_audio_track"))
    if not (streams := [stream for stream in container.streams.audio if stream.codec_context]):
        raise AudioError(notice("unsupported_codec"))
    return max(streams, key=lambda stream: bool(stream.disposition & stream.disposition.default))


def _would_be_misread(wav: Container, head: bytes) -> bool:
    """FFmpeg turns these kinds of WAV into noise or silence, with no complaint."""
    byte_rate = int.from_bytes(head[28:32], "little")
    return any(
        (head.startswith(b"RIFX") and codec.name.endswith("le"))
        or (codec.name == "g726" and codec.codec_tag[0] in "\x40\x14")  # G.721 and G.723
        or (codec.name == "amrnb" and byte_rate > 2000)  # NMS ADPCM, which shares its tag
        for stream in wav.streams.audio
        if (codec := stream.codec_context)
    )


def _is_unfinished(file: BinaryIO, offset: int) -> bool:
    """Whether a WAV's samples run past their stated size, as when a recorder stops abruptly."""
    size, at = file.seek(0, io.SEEK_END), offset + 12

    def chunk(at: int) -> tuple[bytes, int]:
        file.seek(at)
        return file.read(4), at + 8 + int.from_bytes(file.read(4), "little")

    for _ in range(100):
        name, end = chunk(at)
        at = end + (end - at) % 2
        if name == b"data":
            return at < size and not any(
                name[:3] in _TAGS or (re.fullmatch(rb"(?!RIFF)[\w ]{4}", name) and stop <= size)
                for name, stop in map(chunk, {end, at})  # some writers leave out the pad byte
            )
    return False


def _frames(
    container: Container, stream: av.AudioStream, time: float, on_damage: Callable[[], None]
) -> TimedFrames:
    """Each frame with its time in a player, from `time` or a little earlier."""
    origin = float((stream.start_time or 0) * (stream.time_base or 0))
    if origin - (picture := (container.start_time or 0) / av.time_base) > _JITTER:
        origin = picture
    byte_time = _seek(container, stream, time + origin) if time else None
    decoded = damaged = False
    try:
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                if stream.codec_context.name.startswith("amr"):  # a "silence" packet: keep its time
                    frames = [_silence(packet, stream.rate)]
                else:
                    frames, damaged = [], True
            for frame in frames:
                decoded, stamp = True, byte_time(packet.pos or 0) if byte_time else frame.time
                yield None if stamp is None else stamp - origin, frame
    except (av.FFmpegError, IndexError):  # IndexError: a new stream appears in a damaged file
        damaged = True
    if damaged and not decoded:
        raise AudioError(notice("damaged_file"))
    if damaged:
        on_damage()


def _seek(
    container: Container, stream: av.AudioStream, time: float
) -> Callable[[int], float] | None:
    """Jump to shortly before `time`, so that many spans of one recording cost one pass.

    FFmpeg finds its way in a compressed WAV by the header's byte rate, which is rounded and often
    wrong. There the first packet gives the true rate, and we return the time at any byte.
    """
    codec, byte_time = stream.codec_context.codec.canonical_name, None
    with suppress(av.FFmpegError, ZeroDivisionError):
        if container.format.name in ("wav", "w64") and codec.startswith(("adpcm", "gsm")):
            first = next(container.demux(stream))
            pace = (
                first.size
                * stream.codec_context.rate
                / sum(frame.samples for frame in first.decode())
            )
            time *= 8 * pace / (stream.codec_context.bit_rate or 8 * pace)

            def byte_time(position: int) -> float:
                return float((position - (first.pos or 0)) / pace)

        container.seek(int(time / (stream.time_base or 1)), stream=stream)
    return byte_time


def _with_gaps(
    first: tuple[float | None, av.AudioFrame], later: TimedFrames, position: float, longest: float
) -> Iterator[tuple[float, av.AudioFrame]]:
    """Each frame with the seconds of silence that a player would put before it."""
    (time, frame), allowance = first, longest
    for next_time, next_frame in later:
        gap = 0.0
        if longest:
            seconds = frame.samples / frame.sample_rate
            if time is not None and next_time is not None:
                # Two frames must agree, so that one wild timestamp moves nothing.
                lag = min(time - position, next_time - seconds - position, key=abs)
                if abs(lag) > _JITTER:
                    gap = lag if 0 < lag <= min(longest, allowance) else 0
                    position += lag
            position += seconds
            allowance += 20 * seconds - gap  # a few bytes must not stand for hours of silence
        yield gap, frame
        time, frame = next_time, next_frame
    yield 0, frame


def _resampled(
    frames: Iterator[tuple[float, av.AudioFrame]], max_samples: float
) -> Iterator[Samples]:
    resampler, count = Resampler(block=4 * RATE), 0
    for gap, frame in frames:
        if gap:
            yield from resampler.pause(gap, frame.layout)
        yield from resampler.push(frame)
        if (count := count + frame.samples * resampler.channels) > max_samples:
            raise too_large("too_many_samples", millions=max_samples / 1e6)
    yield from resampler.flush()


def _silence(packet: "av.Packet[Any]", rate: int) -> av.AudioFrame:
    frame = av.AudioFrame("fltp", "mono", rate // 50)
    frame.planes[0].update(bytes(frame.planes[0].buffer_size))
    frame.sample_rate, frame.pts, frame.time_base = rate, packet.pts, packet.time_base
    return frame
