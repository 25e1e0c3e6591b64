"""Who may be the same person, and so must stay on one side of every split."""

from collections import defaultdict
from collections.abc import Sequence

from kouyin.corpus.clip import Clip
from kouyin.words import Notice, notice


def people(
    clips: Sequence[Clip], fingerprints: Sequence[str], *, different_speakers: bool = False
) -> tuple[list[str | None], list[Notice]]:
    """A key for the person in each clip that names one, and a notice of each kind of merging.

    Speakers are one person if they have the same `Clip.person`, unless `different_speakers` vouches
    against that, or if they share a recording, as its fingerprint shows.
    """
    keys = [
        clip.person and (f"{clip.speaker_key}/{clip.corpus}" if different_speakers else clip.person)
        for clip in clips
    ]
    speakers, sharers = defaultdict(set), defaultdict(set)
    for key, clip, fingerprint in zip(keys, clips, fingerprints, strict=True):
        if key:
            speakers[key].add((clip.corpus, clip.speaker_key))
            sharers[fingerprint].add(key)
    sharers.pop("", None)
    aliases = {key: {key} for key in speakers}
    for own in sharers.values():
        if 1 < len(own) <= 3:  # a jingle that many share joins nobody
            joined = set().union(*(aliases[key] for key in own))
            aliases |= dict.fromkeys(joined, joined)
    found = {
        "ids_merged": [key for key, own in speakers.items() if len(own) > 1],
        "recordings_shared": [key for key, own in aliases.items() if len(own) > 1],
        "diarised": list({clip.speaker or "" for clip in clips if clip.is_diarised}),
    }
    notices = [
        notice(reason, count=len(ids), ids=", ".join(sorted(ids)[:3]))
        for reason, ids in found.items()
        if ids
    ]
    return [key and min(aliases[key]) for key in keys], notices
