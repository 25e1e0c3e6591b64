"""Corpus to model."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from kouyin import methods
from kouyin.audit import audit
from kouyin.decision.accuracy import guess
from kouyin.decision.rule import Decision
from kouyin.model import Model
from kouyin.model.roster import Roster
from kouyin.training.cross_fit import CrossFit, Scored, deal, trials
from kouyin.training.extraction import needs_of
from kouyin.training.intake import Corpora, Intake
from kouyin.training.material import Material, check_labels

_FOLDS = 5


def split_keywords(keywords: dict[str, Any]) -> tuple[Intake, dict[str, Any]]:
    """Those of `Intake`, and the rest, which are a method's settings, loose or in `settings`."""
    shared = {field.name for field in fields(Intake)}
    intake = Intake(**{name: value for name, value in keywords.items() if name in shared})
    rest = {name: value for name, value in keywords.items() if name not in shared}
    return intake, {**rest.pop("settings", {}), **rest}


def train(corpora: Corpora, *, method: str = "neural", **keywords: Any) -> Model:
    """Learn the labels of one or more corpora.

    Other keywords are the fields of `Intake` (`label`, `seed`, ...) or settings of the method.
    """
    intake, settings = split_keywords(keywords)
    chosen, clips = methods.create(method, settings), intake.clips(corpora)
    check_labels(clips, least_speakers=2)
    chosen = chosen.prepared(intake.progress)
    with intake.material(clips, needs_of([chosen])) as material:
        check_labels(material.clips, least_speakers=2)
        voices = (
            material.speakers[material.named & (material.labels == leaf)]
            for leaf in material.hierarchy.leaves
        )
        named = all(len(set(own)) > 1 for own in voices)
        # Without speaker ids, folds by clip still give the scale of the scores, but no figure.
        folds = deal(material, _FOLDS, intake.seed, material.named | (not named))
        cross = CrossFit(material, chosen, folds, intake.seed, intake.progress)
        unseen = cross.unseen()
        decision, learnt = cross.calibrate(unseen), cross.fit(without=())
    tried = {material.labels[s.clip] for s in unseen}.issuperset(material.hierarchy.leaves)
    speakers = (clip.person for clip in material.clips if clip.person)
    findings = audit(material.clips, intake.listening, seed=intake.seed, progress=intake.progress)
    training = {
        **_summary(material),
        "seed": int(intake.seed),
        "validation": _validation(cross, decision, unseen) if named and tried else None,
        "findings": [asdict(finding) for finding in findings],
    }
    roster = Roster.of(speakers, (source.fingerprint for source in material.sources))
    return Model(chosen, learnt, decision, roster, training)


def _summary(material: Material) -> dict[str, Any]:
    seconds = np.array([source.seconds for source in material.sources])
    groups = sorted(set(zip(material.corpora.tolist(), material.labels.tolist(), strict=True)))
    data = []
    for corpus, label in groups:
        rows = (material.corpora == corpus) & (material.labels == label)
        data.append(
            {
                "corpus": corpus,
                "label": label or None,
                "speakers": len(set(material.speakers[rows & material.named])),
                "clips": int(rows.sum()),
                "speech_minutes": round(seconds[rows].sum() / 60, 1),
            }
        )
    unnamed = int((~material.named).sum())
    return {"data": data, "clips_without_speaker": unnamed, "skipped": len(material.skipped)}


def _validation(cross: CrossFit, decision: Decision, unseen: Sequence[Scored]) -> list[Any]:
    """Accuracy on unseen speakers: among the finest labels and, if they differ, the broadest."""
    material, tree, figures = cross.material, cross.material.hierarchy, []
    for among in dict.fromkeys([tree.leaves, tree.broadest]):
        heard = [scored for scored in unseen if not scored.telephone]
        clips = trials(material, [s.clip for s in heard], [s.tally for s in heard])
        figure: dict[str, Any] = {"labels": list(among)}
        for name, part in {"per_clip": clips, "per_speaker": clips.by_speaker()[0]}.items():
            guesses = guess(decision, part, among, raw=cross.method.has_own_rule)
            figure[name] = asdict(guesses.select(guesses.truth >= 0).accuracy)
        figures.append(figure | {"beats_chance": figure["per_clip"]["low"] > 1 / len(among)})
    return figures
