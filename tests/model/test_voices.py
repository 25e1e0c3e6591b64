import numpy as np
import pytest
import voices
from media import encode, silence

from kouyin.audio.recording import Recording
from kouyin.decision.agreement import decide_agreed
from kouyin.decision.decision import Decision
from kouyin.decision.scores import ScoredRecording, ScoredVoice, SegmentScore
from kouyin.errors import UsageError
from kouyin.model.scorer import Scorer
from kouyin.model.tally import Tally
from kouyin.voices import diarise
from kouyin.voices.timeline import Timeline

RATE = voices.RATE


def man(seconds, seed=0, accent=voices.STANDARD):
    return voices.utterance(accent, 200, seed, seconds)


def woman(seconds, seed=0, accent=voices.OTHER_BOTH):
    return voices.utterance(accent, 201, seed, seconds)


def wav(samples):
    return encode(samples, "wav", "pcm_f32le")


def in_turn(*turns):
    return np.concatenate([part for turn in turns for part in (turn, silence(0.5))])


def live(stream, samples):
    results = (stream.feed(samples[at : at + 1600]) for at in range(0, len(samples), 1600))
    return [result for result in results if result]


CALL = in_turn(man(5), woman(4), man(4, 1), woman(5, 1))
TURNS = [[[0, 5], [10, 14]], [[5.5, 9.5], [14.5, 19.5]]]


def test_each_voice_gets_its_accent_and_its_turns(model):
    results = model.identify_voices(wav(CALL))
    assert [(r.voice, r.accent, r.channel) for r in results] == [
        (1, "north", None),
        (2, "south", None),
    ]
    np.testing.assert_allclose([r.spans for r in results], TURNS, atol=0.2)
    assert model.identify_voices(wav(CALL), voices=2) == results


@pytest.mark.parametrize("count", [1, 3])
def test_a_given_count_is_kept(model, count):
    assert [r.voice for r in model.identify_voices(wav(CALL), voices=count)] == [1, 2, 3][:count]


def test_times_are_the_recordings_after_a_start(model):
    first, second = model.identify_voices(wav(CALL), start=5.2)
    assert (first.accent, first.start) == ("south", 5.2)
    np.testing.assert_allclose(second.spans, [[10, 14]], atol=0.2)


def test_voices_that_disagree_give_no_answer_in_a_file_or_live(model):
    result = model.identify(CALL, sample_rate=RATE)
    assert (result.status, result.accent, result.reason) == ("uncertain", None, "several_voices")
    assert "`by_voice=`" in result.message
    updates = live(stream := model.stream(), CALL)
    assert (updates[3].accent, updates[-1].reason) == ("north", "several_voices")
    assert stream.finish() == result


def test_voices_that_agree_keep_the_answer_of_all_the_speech(model):
    recording = Recording(wav(in_turn(man(6), woman(6, accent=voices.STANDARD))))
    scored = model.score(recording)
    assert len(scored.voices) == 2
    plain = model.decision.decide(list(map(model.scorer.score_segment, recording.segments())))
    assert model.decide([scored]) == plain
    assert plain.accent == "north"


def test_segments_that_are_sure_of_two_accents_give_no_answer_even_in_one_voice(model):
    recording = model.score(Recording(wav(in_turn(man(22), man(9, 1, voices.OTHER_BOTH)))))
    assert len(recording.voices) == 1
    assert model.decision.decide(recording.segments).accent
    assert model.decide([recording]).reason == "several_voices"


def test_voices_that_part_on_the_region_share_only_the_broad_label():
    families = {"": [0, 0], "s": [0, 0]}
    decision = Decision(["n", "s/a", "s/b"], dict.fromkeys(families, 9), families, 1, 0.8, 0)
    parts = [SegmentScore(20, np.array([0, 2, 1]), 1), SegmentScore(5, np.array([0, 1, 2]), 1)]
    recording = ScoredRecording(parts, 25, voices=[ScoredVoice([part]) for part in parts])
    assert decision.decide(parts).accent == "s/a"
    assert decide_agreed(decision, [recording], None).accent == "s"


def test_a_short_clip_skips_the_search(model, monkeypatch):
    monkeypatch.delattr("kouyin.voices.pieces.embed")
    assert model.identify(wav(man(3))).accent == "north"
    assert [r.voice for r in model.identify_voices(wav(man(3)))] == [1]


@pytest.mark.parametrize(("audio", "status"), [(wav(silence(2)), "no_speech"), (b"", "error")])
def test_no_voice_gives_one_row_that_says_why(model, audio, status):
    assert [(r.status, r.voice) for r in model.identify_voices(audio)] == [(status, None)]


@pytest.mark.parametrize("decibels", [-20, -40])
def test_echo_has_no_vote(model, decibels):
    agent = in_turn(man(7), silence(4), man(7, 1))
    caller = in_turn(silence(7), woman(4), silence(7))
    side = caller + np.roll(agent, RATE // 4) * 10 ** (decibels / 20)
    call, clean = wav(np.stack([agent, side])), model.identify(wav(caller))
    updates = live(model.stream(), side)
    for result in model.identify(wav(side)), model.identify(call, channel=1), updates[-1]:
        assert result.accent == "south"
        assert "echo" in result.message
    assert model.identify(wav(side)).speech_seconds == pytest.approx(clean.speech_seconds, abs=0.5)
    rows = [(r.voice, r.channel, r.accent) for r in model.identify_voices(call)]
    assert rows == [(1, 0, "north"), (2, 1, "south")]


def test_a_channel_with_only_echo_is_nobody(model):
    call = wav(np.stack([man(8), np.roll(man(8), RATE // 4) / 20]))
    assert model.identify(call).accent == "north"
    assert model.identify(call, channel=1).reason == "echo"


def test_a_speaker_who_grows_quiet_keeps_their_vote(model):
    assert model.identify(wav(in_turn(man(5), man(5, 1) / 10))).speech_seconds > 9


def test_an_ignored_voice_has_no_vote(model):
    agent = wav(man(8, 9))
    result = model.identify(wav(CALL), ignore_voice=agent)
    assert result.accent == "south"
    assert result.speech_seconds == pytest.approx(9, abs=0.5)
    assert model.identify(wav(CALL), ignore_voice=agent, max_speech=4).accent == "south"
    (row,) = model.identify_voices(wav(CALL), ignore_voice=[agent])
    np.testing.assert_allclose(row.spans, TURNS[1], atol=0.2)
    alone = model.identify(wav(man(3)), ignore_voice=agent)
    assert (alone.status, alone.reason) == ("no_speech", "ignored_voice")


def test_ignoring_the_main_side_of_a_call_leaves_the_other(model):
    call = wav(np.stack([in_turn(man(9), silence(5)), in_turn(silence(9), woman(5)) / 2]))
    result = model.identify(call, ignore_voice=wav(man(8, 9)))
    assert (result.accent, round(result.speech_seconds)) == ("south", 5)


@pytest.mark.parametrize(("familiarity", "accent"), [(1, "n"), (-1, None)])
def test_two_sides_get_an_answer_only_if_both_lean_to_it(familiarity, accent):
    decision = Decision(["n", "s"], {"": 9}, {"": [0, 0]}, 1, 0.8, 0)
    sides = [[SegmentScore(9, np.array([1, 0]), own)] for own in (1, familiarity)]
    call = ScoredRecording(sides[0], 18, voices=list(map(ScoredVoice, sides, [0, 1])))
    assert decide_agreed(decision, [call], None).accent == accent


def test_a_live_call_waits_for_the_voice_that_is_not_ignored(model):
    stream = model.stream(ignore_voice=man(8, 9))
    assert not live(stream, CALL[: 5 * RATE])
    assert {result.accent for result in live(stream, CALL[5 * RATE :])} - {None} == {"south"}
    late = model.stream()
    live(late, CALL)
    late.ignore(wav(man(8, 9)))
    assert late.finish().accent == "south"


@pytest.mark.parametrize(("sample", "cause"), [(wav(man(1)), "under 2 s"), (b"", "empty")])
def test_a_useless_sample_is_refused(model, sample, cause):
    with pytest.raises(UsageError, match=cause):
        model.identify(wav(CALL), ignore_voice=sample)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_given_turns_are_followed_and_overlap_has_no_vote(model, tmp_path, encoding):
    lines = [";; made by hand", "SPEAKER x 1 5.5 4 <NA> <NA> 客户 <NA> <NA>"]
    lines += [f"SPEAKER\tx 1 {at} <NA> <NA> 坐席 <NA>" for at in ("0 6.5", "10 4", "90 4")]
    (turns := tmp_path / "turns.rttm").write_text("\r\n".join(lines), encoding)
    agent, caller = model.identify_voices(wav(CALL), turns=turns)
    assert [(r.speaker, r.accent) for r in (agent, caller)] == [
        ("坐席", "north"),
        ("客户", "south"),
    ]
    np.testing.assert_allclose(caller.spans, [[6.5, 9.5]], atol=0.1)


@pytest.mark.parametrize("line", ["", "a,b", "SPEAKER x 1 0 nan - - a", "SPEAKER x 1 0 1"])
def test_bad_turns_are_refused(model, tmp_path, line):
    (turns := tmp_path / "turns.rttm").write_text(line)
    with pytest.raises(UsageError, match="line 1"):
        model.identify_voices(wav(CALL), turns=turns)


def test_a_prompt_that_is_played_over_and_over_is_one_voice(model):
    assert len(model.identify_voices(wav(in_turn(*[man(4)] * 12)))) == 1


def test_a_long_voice_is_thinned_and_a_foreign_part_still_found(model, monkeypatch):
    part = man(30)
    recording = Recording(wav(np.concatenate([part] * 14)))
    segments = list(diarise(recording).segments())
    scores = list(map(model.scorer.score_segment, segments))
    whole = model.decision.decide(scores)
    lengths, extract = [], Scorer.extract
    monkeypatch.setattr(Scorer, "extract", lambda m, x: lengths.append(len(x)) or extract(m, x))
    result = model.decide([model.score(recording)])
    assert sum(lengths) / RATE < whole.speech_seconds / 2
    assert result.speech_seconds == whole.speech_seconds
    assert result.probabilities == pytest.approx(whole.probabilities, abs=0.05)

    tally, timeline = Tally(model.scorer, model.decision), Timeline(np.ones(420 * 50, int))
    tally.votes = lambda score: not 300 < score.spans[0][0] < 360
    for segment in segments:
        tally.add(segment, timeline)
    foreign = [
        own for score, own in zip(scores, tally.parts, strict=True) if not tally.votes(score)
    ]
    assert foreign[0] and foreign[-1]  # its edges were scored, and not guessed
