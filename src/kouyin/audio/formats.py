"""The one list of what counts as audio, and what a file's name or first bytes imply."""

import re

_CONTAINERS = (
    "3g2 3ga 3gp 3gpp aac ac3 aif aifc aiff amr ape asf au avi awb caf dss dts eac3 flac flv m2ts "
    "m4a m4b m4v mka mkv mov mp2 mp3 mp4 mpc mpeg mpg mpga mts mxf nist oga ogg ogv oma opus qcp "
    "rf64 rm rmvb shn silk snd sph spx tak ts tta vob voc w64 wav wav49 wave weba webm wma wmv wv"
)
_ASTERISK_RATES = (12_000, 16_000, 24_000, 32_000, 44_100, 48_000, 96_000, 192_000)

HEADERLESS: dict[str, tuple[str, int | None]] = {
    **dict.fromkeys([".pcm", ".raw"], ("s16le", None)),
    **dict.fromkeys([".sln", ".slin"], ("s16le", 8_000)),
    **{f".sln{rate // 1000}": ("s16le", rate) for rate in _ASTERISK_RATES},
    **dict.fromkeys([".ul", ".ulaw", ".mulaw", ".pcmu"], ("mulaw", 8_000)),
    **dict.fromkeys([".al", ".alaw", ".pcma"], ("alaw", 8_000)),
    ".gsm": ("gsm", 8_000),
    ".g722": ("g722", 16_000),
    ".vox": ("vox", None),  # recorders write both 6 and 8 kHz
}
"""For each suffix, the encoding and the sample rate, if the name implies one."""

SUFFIXES = frozenset(f".{name}" for name in _CONTAINERS.split()) | frozenset(HEADERLESS)
"""In lower case, with the dot. SILK is listed so that it gets an error which names it."""

_HEADERS = {
    rb"\Z": "empty_file",
    rb".?#!SILK": "silk_audio",
    rb"....ftyp": "missing_index",
    rb"#EXTM3U|ffconcat": "playlist",
    rb"RIF[FX]|RF64|riff|FORM|fLaC|OggS|caff|\.snd|\.RMF|wvpk|MAC |NIST_1A|#!AMR|FLV\x01"
    rb"|ID3[\x02-\x04]|\x1aE\xdf\xa3|0&\xb2u|....(moov|mdat)": "damaged_file",
    rb"(?i)\s*<(!doctype|html|\?xml)|version https:|%PDF|PK\x03\x04": "not_audio",
}


def header_failure(head: bytes) -> str | None:
    """Why a file that begins thus would fail to open; None if it may be bare samples."""
    return next((why for start, why in _HEADERS.items() if re.match(start, head, re.DOTALL)), None)
