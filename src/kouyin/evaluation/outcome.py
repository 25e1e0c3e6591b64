"""What an evaluation found."""

from dataclasses import asdict, dataclass, field
from typing import Any

from kouyin.audit import Finding
from kouyin.decision.accuracy import Estimate
from kouyin.evaluation.metrics import Abstention, Bin
from kouyin.methods.contract import Method
from kouyin.training.material import Material, Skipped


@dataclass(frozen=True)
class Accuracy:
    """Balanced, taking the best label without abstaining."""

    labels: list[str]
    per_clip: Estimate
    per_speaker: Estimate
    speakers: int

    @property
    def beats_chance(self) -> bool:
        return self.per_clip.low > 1 / len(self.labels)


@dataclass(frozen=True)
class Answers:
    """What `identify` would have said, as shares of the clips."""

    ok: float
    uncertain: float
    unfamiliar: float
    right_when_ok: float | None


@dataclass(frozen=True)
class Speaker:
    speaker: str
    label: str
    clips: int
    wrong_clips: int
    guess: str
    """From all of their clips together."""
    probabilities: list[float]


@dataclass(frozen=True)
class Score:
    """One method with its settings, or one model. Lists follow `accuracy.labels`."""

    name: str
    settings: dict[str, Any]
    accuracy: Accuracy
    broad_accuracy: Accuracy | None
    """Among the top labels of a hierarchy, on every clip."""
    recall: dict[str, float]
    confusion: list[list[float]]
    macro_f1: float
    log_loss: float
    calibration_error: float
    cavg: float
    reliability: list[Bin]
    abstention: list[Abstention]
    answers: Answers
    by_gender: dict[str, Accuracy]
    by_corpus: dict[str, Accuracy]
    broad_by_gender: dict[str, Accuracy]
    broad_by_corpus: dict[str, Accuracy]
    by_seconds: dict[int, Estimate]
    telephone: Estimate | None
    """What a simulated line adds to the accuracy of the clips that the method made copies of."""
    speakers: list[Speaker]
    """The most often mistaken first."""


@dataclass(frozen=True)
class Comparison:
    """`name` against `baseline`, which got no more clips right, on the same folds."""

    name: str
    baseline: str
    per_clip: Estimate
    per_speaker: Estimate
    error_reduction: float | None
    error_reduction_by_label: dict[str, float | None]


@dataclass(frozen=True)
class Evaluation:
    protocol: str
    """How speakers were kept apart, as a sentence."""
    labels: list[str]
    clips: int
    speakers: int
    scores: list[Score]
    comparisons: list[Comparison]
    findings: list[Finding]
    skipped: list[Skipped]
    material: Material = field(repr=False, compare=False)
    methods: list[Method] = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("protocol", "labels", "clips", "speakers")}
        lists = ("scores", "comparisons", "findings", "skipped")
        return plain | {name: [asdict(item) for item in getattr(self, name)] for name in lists}
