"""The built-in model's recipe on audio as it comes, and on what is not Mandarin.

    python benchmarks/robustness.py SPEECH ROOMS

Five folds share no speaker, nor any language but Cantonese. ROOMS holds three room responses and
two noises, which training never hears. Rows are north against south, with labels balanced in each
corpus, on three clips of each Common Voice speaker and two of each AISHELL-3 speaker.
"""

import argparse
import logging
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from degradations import CONDITIONS, degrade
from sklearn.metrics import roc_auc_score

import kouyin
from kouyin import methods
from kouyin.decision.calibration import trial_weights
from kouyin.decision.scores import Trial
from kouyin.learners.folds import speaker_folds
from kouyin.training.cross_fit import CrossFit, assign_folds, score_cached
from kouyin.training.extraction import feature_specs
from kouyin.training.options import DataOptions
from kouyin.training.outside import outside_clips, outside_examples
from kouyin.workers import local_workers, quiet

CV, AISHELL, FOLDS = "mandarin-cv", "mandarin-aishell3", 5
OPTIONS = DataOptions()


class Recipe:
    """A scorer and a decision for each fold, and the fold that has not heard each speaker."""

    def __init__(self, speech):
        self.method = method = methods.create("neural").prepared()
        corpora = [speech / name for name in (CV, AISHELL, "mandarin-unlabelled")]
        clips = DataOptions(label="region").clips(corpora)
        self.others = DataOptions(label="language").clips(speech / "other-languages")
        groups = np.array([c.speaker if c.label == "cantonese" else c.label for c in self.others])
        strata = np.array([clip.label == "cantonese" for clip in self.others])
        folds = speaker_folds(groups, strata, FOLDS, 0)
        self.fold_of = {clip.path: fold for clip, fold in zip(self.others, folds, strict=True)}
        with OPTIONS.dataset(clips, feature_specs([method], 0)) as dataset:
            folds = assign_folds(dataset, FOLDS, 0, dataset.named)
            self.fold_of |= dict(zip((clip.speaker for clip in dataset.clips), folds, strict=True))
            cross, self.models = CrossFit(dataset, method, folds, dataset.labelled, 0, quiet), []
            for fold in range(FOLDS):
                heard = [c for c in self.others if self.fold_of[c.path] != fold and c.label != "vi"]
                outside = outside_examples(outside_clips(heard, method, 0), method, OPTIONS)
                decision, _ = cross.calibrate(frozenset([fold]))
                self.models.append((cross.fit([fold], outside), decision))

    def identify(self, clips, **listening):
        def result(job):
            place, cached = job
            clip = cached.clip
            fold = self.fold_of.get(clip.path, self.fold_of.get(clip.speaker, place % FOLDS))
            scorer, decision = self.models[fold]
            return decision.decide(score_cached(scorer, cached))

        wanted = [(clip, kouyin.Listening(**listening)) for clip in clips]
        with local_workers() as workers:
            cached = OPTIONS.extract(wanted, feature_specs([self.method]), "")
            return list(workers.map(result, enumerate(cached)))


def south(results):
    return np.array([1 - result.probabilities.get("north", 0.5) for result in results])


def row(name, clips, results, clean, tree):
    """A clip in which no speech was found counts as half right, and as not answered."""
    trials = [Trial([], clip.label, clip.speaker, clip.corpus) for clip in clips]
    weights, truth = trial_weights(tree, trials), np.array([c.label == "south" for c in clips])
    said, statuses = south(results), np.array([result.status for result in results])
    right, ok = np.where(said == 0.5, 0.5, (said > 0.5) == truth), weights * (statuses == "ok")
    sure = np.maximum(said, 1 - said)
    error = np.abs(np.bincount((sure * 10).astype(int), weights * (sure - right))).sum()
    moved, poor = np.abs(said - south(clean)), [r.reason == "poor_audio" for r in results]
    print(
        f"{name:13}{weights @ right:9.1%}{roc_auc_score(truth, said, sample_weight=weights):7.3f}"
        f"{ok.sum():9.1%}{ok @ right / (ok.sum() or np.nan):7.1%}{error:7.3f}"
        f"{weights @ (said - south(clean)):+7.3f}{np.median(moved):7.2f}{moved.max():6.2f}"
        f"{weights @ poor:7.1%}{weights @ (statuses == 'unfamiliar'):11.1%}",
        flush=True,
    )


def conditions(recipe, speech, rooms):
    clips = DataOptions(clips_per_speaker=3).clips(speech / CV)
    clips += DataOptions(clips_per_speaker=2).clips(speech / AISHELL)
    tree, clean = recipe.models[0][1].hierarchy, recipe.identify(clips)
    print(" " * 14 + "accuracy    AUC answered  right  error  drift  moved  most   poor unfamiliar")
    row("clean", clips, clean, clean, tree)
    row("one second", clips, recipe.identify(clips, max_speech=1), clean, tree)
    with tempfile.TemporaryDirectory() as folder:
        for condition in CONDITIONS:
            copies = [degrade(clip, condition, rooms, Path(folder)) for clip in clips]
            row(condition, clips, recipe.identify(copies), clean, tree)


def languages(recipe, speech):
    cantonese = [clip for clip in recipe.others if clip.label == "cantonese"]
    groups = {
        "read Cantonese": cantonese,
        "unseen languages": [clip for clip in recipe.others if clip not in cantonese],
        "vietnamese": DataOptions(clips_per_speaker=1).clips(speech / "vietnamese"),
    }
    for clip in DataOptions(label="kind").clips(speech / "wild"):
        groups.setdefault(f"wild {clip.label}", []).append(replace(clip, speaker=None))
    for name, clips in groups.items():
        said = Counter(result.reason or "ok" for result in recipe.identify(clips))
        print(f"{name:18}{len(clips):4} clips: {dict(said.most_common())}", flush=True)


if __name__ == "__main__":
    logging.getLogger("kouyin").setLevel(logging.ERROR)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("rooms", type=Path)
    args = parser.parse_args()
    built = Recipe(args.speech)
    languages(built, args.speech)
    conditions(built, args.speech, args.rooms)
