"""Who speaks when, and with which accent, on conversations spliced from read sentences.

    python benchmarks/conversations.py SPEECH [--rooms FOLDER] [--model FILE] [--only PART...]

SPEECH is the folder of corpora. The speakers are the three in ten that the voice embedding never
met, if they have 5 s of audio. The accent model is trained without them, and `--model` keeps it.
It all takes about seven minutes of one core, after the training.
"""

import argparse
import sys
from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from common import show
from spliced import Speaker, confusion, mixed, shared_seconds, simulated_room, splice

import kouyin
from kouyin.arrays import RATE
from kouyin.audio.recording import Recording
from kouyin.corpus import read_corpora
from kouyin.voices import Diarisation, diarise

sys.path.append(str(Path(__file__).parents[1] / "recipes"))
from built_in_model import read
from voice_embedding import role

CORPORA = ["mandarin-cv", "mandarin-aishell3"]
LINES = ["clean", "room and line"]


@cache
def speakers(corpus):
    clips = defaultdict(list)
    for clip in read_corpora([args.speech / corpus]):
        if role(clip) == args.speakers:
            clips[clip.speaker].append(clip)
    return [s for s in map(Speaker, clips.values()) if sum(map(len, s.sentences)) >= 5 * RATE]


@cache
def model():
    if args.model and args.model.exists():
        return kouyin.load(args.model)
    clips = read([args.speech / name for name in (*CORPORA, "mandarin-unlabelled")])
    clips = [clip for clip in clips if role(clip) != "test"]
    trained = kouyin.train(clips, outside=args.speech / "other-languages")
    if args.model:
        trained.save(args.model)
    return trained


def decoded(path):
    return np.concatenate(list(Recording(path).samples()))


def room_for(line, rng):
    if line == "clean":
        return None
    return (
        decoded(rng.choice(sorted(args.rooms.glob("room-*"))))
        if args.rooms
        else simulated_room(rng)
    )


def talk(group, line, rng, seconds=20):
    tracks, turns = splice(group, rng, seconds)
    return mixed(tracks, rng, room_for(line, rng)), turns


def heard(samples):
    return Recording(samples, kouyin.Listening(RATE))


def found(samples, count=None):
    voices = diarise(heard(samples), Diarisation(True, count)).voices
    return [(*span, number) for number, voice in enumerate(voices) for span in voice.spans]


def without_search(samples):
    """As 0.1.0 judged: all of the speech, whoever speaks."""
    return model().decision.decide(
        list(map(model().scorer.score_segment, heard(samples).segments()))
    )


def north(result):
    return result.probabilities.get("north", 0.5)


def report(name, groups, **target):
    """The mean of each group, after that of them all."""
    values = [value for own in groups.values() for value in own]
    show(f"{name} ({len(values)})", 100 * np.mean(values), unit="%", **target)
    for group, own in groups.items():
        print(f"  {group:48} {100 * np.mean(own):5.1f}% of {len(own)}")


def turns(args):
    rng, figures = np.random.default_rng(0), defaultdict(lambda: defaultdict(list))
    for corpus, line in product(CORPORA, LINES):
        where, people = f"{corpus}, {line}", speakers(corpus)
        for speaker in people:
            samples, _ = talk([speaker], line, rng, rng.choice([10, 30, 90]))
            figures["lone"][where].append(len({voice for *_, voice in found(samples)}) == 1)
        for count in [2] * args.calls + [3, 4] * (args.calls // 4):
            group = rng.choice(people, count, replace=False)
            samples, true = talk(group, line, rng, rng.choice([10, 20, 30]))
            if count > 2:
                figures["more"][where].append(confusion(true, found(samples)))
                continue
            genders = {speaker.clips[0].gender for speaker in group} - {None}
            kind = f"{where}, {'mixed' if len(genders) > 1 else 'same'} gender"
            figures["given"][kind].append(confusion(true, found(samples, 2)))
            figures["found"][kind].append(confusion(true, found(samples)))
    report("wrong voice, two voices, count given", figures["given"], most=5)
    report("wrong voice, two voices, count found", figures["found"], most=10)
    report("wrong voice, three or four voices, count found", figures["more"], most=15)
    report("a lone speaker stays one voice", figures["lone"], least=90)


def lone(args):
    rng, keeps, same = np.random.default_rng(1), defaultdict(list), defaultdict(list)
    for corpus in CORPORA:
        for speaker in speakers(corpus):
            kinds = [("a clip", decoded(clip.path)) for clip in speaker.clips[:3]]
            for kind, samples in kinds + [(line, talk([speaker], line, rng)[0]) for line in LINES]:
                before, now = without_search(samples), model().identify(samples, sample_rate=RATE)
                same[f"{corpus}, {kind}"].append(before.probabilities == now.probabilities)
                if before.status == "ok":
                    keeps[f"{corpus}, {kind}"].append(now.status == "ok")
    report("a lone speaker keeps their ok", keeps, least=97)
    report("and keeps every probability", same)


@cache
def confident(corpus):
    """The northerners and the southerners whom the model gets right, and is sure of."""
    rng, sides = np.random.default_rng(2), {"north": [], "south": []}
    for speaker in speakers(corpus):
        accent = without_search(talk([speaker], "clean", rng)[0]).accent or ""
        if accent.startswith(label := speaker.clips[0].label):
            sides[label].append(speaker)
    print(f"  {corpus}: {', '.join(f'{len(own)} {side}' for side, own in sides.items())}")
    return list(sides.values())


def opposites(rng, lines=LINES):
    """A confident northerner and a confident southerner, either of them first, no pair twice."""
    for corpus, line in product(CORPORA, lines):
        for pair in rng.permutation(list(product(*confident(corpus))))[: args.calls * 2 // 3]:
            yield f"{corpus}, {line}", line, rng.permutation(pair)


def disagreement(args):
    rng, before, now = np.random.default_rng(3), defaultdict(list), defaultdict(list)
    for where, line, pair in opposites(rng):
        scored = model().score(heard(talk(pair, line, rng)[0]))
        before[where].append(model().decision.decide(scored.segments).status != "ok")
        now[where].append(model().decide([scored]).status != "ok")
    report("a northerner with a southerner is not ok", now, least=90)
    report("the same if voices are not looked for", before)


def accents(args):
    rng, true, by_voice = np.random.default_rng(4), defaultdict(list), defaultdict(list)
    for corpus, line, _ in product(CORPORA, LINES, range(args.calls // 2)):
        pair = rng.choice(speakers(corpus), 2, replace=False)
        samples, spoken = talk(pair, line, rng, 15)
        how = Diarisation(True, turns={"": [(start, end, str(who)) for start, end, who in spoken]})
        given = {r.speaker: r for r in model().decide_voices(model().score(heard(samples), how))}
        results = model().identify_voices(samples, sample_rate=RATE)
        spans = [(*span, number) for number, r in enumerate(results) for span in r.spans]
        for who, row in enumerate(shared_seconds(spoken, spans).argmax(axis=1)):
            for figures, result in ((true, given[str(who)]), (by_voice, results[row])):
                right = (north(result) > 0.5) == (pair[who].clips[0].label == "north")
                figures[f"{corpus}, {line}"].append(right)
    report("north or south, from the true turns", true)
    least = 100 * np.mean(list(true.values())) - 2
    report("north or south, by voice", by_voice, least=round(least, 1))


def echo(args):
    rng, close = np.random.default_rng(5), defaultdict(lambda: defaultdict(list))
    for where, _, pair in opposites(rng, ["clean"]):
        (agent, caller), _ = splice(pair, rng, 15)
        leak = np.roll(agent, rng.integers(RATE // 2)) * 10 ** (rng.uniform(-40, -20) / 20)
        noise = 2e-4 * rng.standard_normal(len(caller))
        clean, side = north(without_search(caller + noise)), caller + noise + leak
        results = {
            "the caller's channel alone": model().identify(side, sample_rate=RATE),
            "both channels": model().identify([agent, side], sample_rate=RATE, channel=1),
            "if echo is not looked for": without_search(side),
        }
        for kind, result in results.items():
            close[kind][where].append(abs(north(result) - clean) <= 0.15)
    for (kind, figures), least in zip(close.items(), (90, 90, None), strict=True):
        report(f"within 0.15 under echo, {kind}", figures, least=least)


def ignoring(args):
    """The agent speaks first. Their sample is of other sentences, in a room drawn afresh."""
    rng, right, kinds = np.random.default_rng(6), defaultdict(list), defaultdict(list)
    for where, line, (agent, caller) in opposites(rng):
        if len(agent.clips) < 3:
            continue
        sample, _ = talk([Speaker(agent.clips[:2])], line, rng)
        samples, _ = talk([Speaker(agent.clips[2:]), caller], line, rng)
        try:
            stream = model().stream(ignore_voice=sample)
        except kouyin.KouyinError:  # the sample has too little speech
            continue
        updates = map(stream.feed, np.array_split(samples, 5 * len(samples) // RATE))
        answer = next((r for r in updates if r and r.accent), None) or stream.finish()
        kind = (
            "none"
            if not answer.accent
            else "caller"
            if answer.accent.startswith(caller.clips[0].label)
            else "agent"
        )
        right[where].append(kind == "caller")
        kinds[where].append(kind == "agent")
    report("a live call's first answer is the caller's", right, least=85)
    report("it is the agent's (the rest get no answer)", kinds)


def thinning(args):
    """Eight minutes of one speaker's sentences, over and over, with 45 s of Vietnamese."""
    rng, gaps, missed = np.random.default_rng(7), [], []
    others = read_corpora([args.speech / "vietnamese"])
    for speaker in speakers(CORPORA[0])[: args.calls // 10]:
        parts = [speaker.talk(30, rng) for _ in range(16)]
        foreign = Speaker(rng.choice(others, 20, replace=False)).talk(45, rng)
        samples = np.concatenate([*parts[:12], foreign, *parts[12:]])
        whole, thinned = without_search(samples), model().identify(samples, sample_rate=RATE)
        gaps.append(max(abs(p - thinned.probabilities[k]) for k, p in whole.probabilities.items()))
        missed.append(abs(thinned.unfamiliar_seconds - whole.unfamiliar_seconds))
        print(f"  {gaps[-1]:.3f}; left out: {[r.unfamiliar_seconds for r in (whole, thinned)]} s")
    show("the most that thinning moves a probability", max(gaps), most=0.05)
    show("and the speech that is left out", max(missed), unit=" s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("--rooms", type=Path, help="of room-*.wav responses; else they are made")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--calls", type=int, default=30, help="for each corpus and line")
    parser.add_argument("--speakers", choices=["test", "tune"], default="test")
    parts = (turns, lone, disagreement, accents, echo, ignoring, thinning)
    parser.add_argument("--only", nargs="+", choices=[part.__name__ for part in parts])
    args = parser.parse_args()
    for part in parts:
        if not args.only or part.__name__ in args.only:
            print(f"\n{part.__name__}", flush=True)
            part(args)
