from kouyin.corpus import Clip
from kouyin.corpus.speakers import people


def count(clips, **options):
    keys, notices = people(clips, [""] * len(clips), **options)
    return len(set(keys)), [notice.reason for notice in notices]


def test_an_id_in_two_folders_is_two_speakers_who_are_never_split():
    clips = [Clip("a", speaker="north/01"), Clip("b", speaker="south/01")]
    assert clips[0].speaker_key != clips[1].speaker_key
    assert count(clips) == (1, ["ids_merged"])
    assert count(clips, different_speakers=True) == (2, [])


def test_a_diarisers_names_hold_within_one_recording():
    turns = [Clip(path, speaker="SPEAKER_00", start=start) for path in "ab" for start in (0, 5)]
    assert len({turn.speaker_key for turn in turns}) == 2
    assert count(turns) == (2, ["diarised"])


def test_turns_cut_into_files_never_pass_for_unseen_speakers():
    assert count([Clip(path, speaker="SPEAKER_00") for path in "abc"])[0] == 1
