"""Adapting to a few speakers, and counting a collection.

    python benchmarks/own_data.py COMMON_VOICE AISHELL_3 [--only adapting counting] [--draws N]

Adapting: a base is trained on one corpus, and adapted to 5, 10 and 20 speakers a label of the
other, with four clips each. Every model is tested on that corpus's remaining speakers.

Counting: a model is trained on half of a corpus's speakers. Collections of 300 are drawn from the
other half, with replacement, so that one label has a share of 10% to 90%.
"""

import argparse
import logging
from collections import defaultdict
from dataclasses import replace

import numpy as np
from common import choose, show

import kouyin
from kouyin import methods
from kouyin.decision.scores import by_speaker
from kouyin.learners.folds import speaker_folds
from kouyin.metrics.accuracy import Answers, predict
from kouyin.training.adapt import Adaptation
from kouyin.training.cross_fit import assign_folds, score_trials
from kouyin.training.dataset import Dataset
from kouyin.training.extraction import feature_specs
from kouyin.training.options import DataOptions
from kouyin.workers import quiet


def cached(corpus, method, clips_per_speaker):
    options = DataOptions(clips_per_speaker=clips_per_speaker)
    wanted = [(clip, options.listening) for clip in options.clips(corpus)]
    return Dataset(options.extract(wanted, feature_specs([method], 0), "Listening"))


def adapting(args):
    for old, new in (args.corpora[:2], args.corpora[1::-1]):
        base = kouyin.train(old, clips_per_speaker=args.clips)
        whole = cached(new, base.method, 4)
        by_base = score_trials(base.scorer, whole, whole.labelled)
        for count in (5, 10, 20):
            runs = [adapt_once(base, whole, by_base, count, seed) for seed in range(args.draws)]
            alone, scratch, adapted, answered, right = 100 * np.nanmean(runs, axis=0)
            error = np.std([run[2] - run[0] for run in runs], ddof=1) / np.sqrt(args.draws)
            print(
                f"{new}, {count} a label: base {alone:.1f}, scratch {scratch:.1f}, "
                f"adapted {adapted:.1f}; it answers {answered:.0f}%, {right:.0f}% rightly. "
                f"The gain over the base has a standard error of {100 * error:.1f}"
            )
            if count == 5:
                show("  points over scratch", adapted - scratch, least=10)
            show("  points over the better of the two", adapted - max(alone, scratch), least=-1)


def adapt_once(base, whole, by_base, count, seed):
    rng, labels = np.random.default_rng(seed), whole.hierarchy.leaves
    own = (np.unique(whole.speakers[whole.labels == label]) for label in labels)
    known = np.isin(whole.speakers, np.concatenate([rng.permutation(s)[:count] for s in own]))
    few = Dataset([whole.cached[clip] for clip in np.flatnonzero(known)])
    folds = assign_folds(few, 5, 0, few.named)
    fitted = Adaptation(base, few, folds, few.labelled, 0, quiet, is_tested=True)
    by_adapted = score_trials(fitted.scorer, whole, ~known)
    tried = [
        (base.decision, [trial for trial in by_base if not known[trial.clip]]),
        (fitted.scratch.calibrate()[0], score_trials(fitted.scratch.fit(()), whole, ~known)),
        (fitted.decision, by_adapted),
    ]
    results = [fitted.decision.decide(trial.segments) for trial in by_adapted]
    answers = Answers.of(whole.hierarchy, by_adapted, results)
    accuracies = [predict(decision, trials, labels).accuracy.value for decision, trials in tried]
    return *accuracies, answers.ok, answers.right_when_ok or np.nan


def counting(args):
    for corpus in args.corpora:
        whole = cached(corpus, methods.create("neural").prepared(), args.clips)
        found, rng = defaultdict(list), np.random.default_rng(0)
        for draw in range(args.draws):
            unseen = speaker_folds(whole.speakers, whole.labels, 2, draw // 2) == draw % 2
            model = kouyin.train([whole.clips[clip] for clip in np.flatnonzero(~unseen)])
            clips = score_trials(model.scorer, whole, unseen)
            for unit, trials in {"clips": clips, "speakers": by_speaker(clips)}.items():
                found[unit] += count_once(model, trials, rng)
        for unit, rows in found.items():
            averaged, corrected, held, width = 100 * np.mean(rows, axis=0)
            print(
                f"{corpus}, rows of {unit}: off by {averaged:.1f} points averaged and "
                f"{corrected:.1f} corrected; intervals {width:.0f} points wide"
            )
            show("  error, as a share of averaging's", corrected / averaged, most=0.333)
            show("  intervals that hold the truth", held, least=90, unit="%")


def count_once(model, trials, rng):
    people = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        if (result := model.decision.decide(trial.segments)).status in ("ok", "uncertain"):
            people[trial.label == model.labels[0]][trial.speaker].append(result)
    for share in (0.1, 0.3, 0.5, 0.7, 0.9):
        rows = []
        for number in range(300):
            speakers = list(people[number < round(300 * share)].values())
            own = speakers[rng.integers(len(speakers))]
            rows.append(replace(own[rng.integers(len(own))], speaker=str(number)))
        averaged = np.mean([row.probabilities[model.labels[0]] for row in rows])
        said = kouyin.summarize(rows, model=model).shares[model.labels[0]]
        errors = abs(averaged - share), abs(said.value - share)
        yield *errors, said.low <= share <= said.high, said.high - said.low


if __name__ == "__main__":
    logging.getLogger("kouyin").setLevel(logging.ERROR)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="+", help="with the same labels; counting takes any")
    parser.add_argument("--draws", type=int, default=12)
    parser.add_argument("--clips", type=int, default=8, help="a speaker, to train on")
    choose(parser, {"adapting": adapting, "counting": counting})
