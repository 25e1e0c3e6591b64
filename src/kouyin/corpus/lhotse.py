"""lhotse's cuts as the flat records of a table: one for each supervision."""

from collections.abc import Iterator
from typing import Any

from kouyin.words import Notice, notice

_SAID = ("speaker", "gender", "text", "language")


def is_cut(record: dict[str, Any]) -> bool:
    return str(record.get("type")).endswith("Cut") or {"supervisions", "recording"} <= record.keys()


def cut_records(cut: dict[str, Any]) -> list[dict[str, Any] | Notice]:
    try:
        return list(_flattened(cut))
    except (LookupError, TypeError, ValueError, AttributeError, StopIteration, RuntimeError):
        return [notice("row_cut_without_file")]


def _flattened(cut: dict[str, Any]) -> Iterator[dict[str, Any] | Notice]:
    recording, supervisions = cut["recording"], cut.get("supervisions") or [{}]
    # After a change of speed, say, the cut's times are no longer the file's.
    is_plain = all(step["name"] == "Resample" for step in recording.get("transforms") or ())
    offset, length = float(cut["start"]), float(cut["duration"])
    for each in supervisions:
        channels = each.get("channel", cut["channel"])
        channels = channels if isinstance(channels, list) else [channels]
        source = next(s for s in recording["sources"] if channels[0] in s["channels"])
        if not is_plain or source["type"] not in ("file", "command"):
            yield notice("row_cut_without_file")
            continue
        start = float(each.get("start", 0))
        end = start + float(each.get("duration", length))
        is_one_side = len(channels) == 1 < len(source["channels"])
        yield {
            **(cut.get("custom") or {}),
            **(each.get("custom") or {}),
            **{name: each[name] for name in _SAID if each.get(name) is not None},
            "id": each["id"] if len(supervisions) > 1 else cut["id"],
            "file_name": source["source"] + " |" * (source["type"] == "command"),
            "start": round(offset + max(start, 0), 6),  # a supervision may overhang its cut
            "end": round(offset + min(end, length), 6),
            "channel": source["channels"].index(channels[0]) if is_one_side else None,
        }
