"""What an evaluation found."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from kouyin.audit import Finding
from kouyin.errors import UsageError
from kouyin.evaluation.tables import TABLES
from kouyin.methods.contract import Method
from kouyin.metrics.accuracy import Accuracy, Answers
from kouyin.metrics.intervals import Estimate
from kouyin.metrics.probabilities import Abstention, Bin
from kouyin.result import html_table
from kouyin.training.dataset import Dataset, Skipped
from kouyin.words import Notice

if TYPE_CHECKING:
    from kouyin.evaluation.scoring import System


@dataclass(frozen=True)
class Speaker:
    speaker: str
    label: str
    clips: int
    wrong_clips: int
    guess: str
    """From all of their clips together."""
    probabilities: list[float]


@dataclass(frozen=True, repr=False)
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

    def __repr__(self) -> str:
        accuracy = self.accuracy
        return f"{self.name}: {accuracy.per_clip} per clip, {accuracy.per_speaker} per speaker"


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
class Tried:
    """One combination of a sweep, on the speakers that it was picked on."""

    name: str
    per_clip: Estimate
    picked: bool


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """What `evaluate` returns.

    Attributes
    ----------
    protocol, notices
        How speakers were kept apart, and what was merged or left out: in sentences, and as codes.
    labels, clips, speakers
        The finest labels that were tested, and on how much.
    scores
        The figures of each method, such as `scores[0].accuracy.per_speaker`, from 0 to 1.
    comparisons
        The gain of one method over another, paired by speaker.
    findings, skipped
        What the audit found, worst first, and the clips that could not be used.
    sweep
        With a `split`, every combination's figure on `dev`. Only those picked have `scores`.
    """

    notices: list[Notice]
    labels: list[str]
    clips: int
    speakers: int
    scores: list[Score]
    comparisons: list[Comparison]
    findings: list[Finding]
    skipped: list[Skipped]
    dataset: Dataset
    methods: list[Method]
    sweep: list[Tried]
    systems: list["System"]

    @property
    def protocol(self) -> str:
        return " ".join(map(str, self.notices))

    def table(self, name: str) -> list[dict[str, Any]]:
        """Rows for `pandas.DataFrame`: "predictions" has one for each method and tested clip.

        The others are "accuracy", "confusion", "figures", "comparisons", "speakers" and "sweep".
        """
        if name not in TABLES:
            raise UsageError(f"there is no table {name!r}, only {', '.join(TABLES)}")
        return list(TABLES[name](self))

    def to_dict(self) -> dict[str, Any]:
        """Every figure, ready for JSON."""
        plain = {name: getattr(self, name) for name in ("protocol", "labels", "clips", "speakers")}
        for name in ("scores", "comparisons"):
            plain[name] = [asdict(item) for item in getattr(self, name)]
        plain["findings"] = [finding.to_dict() for finding in self.findings]
        skipped = [{"path": s.path, "origin": s.origin, "reason": s.reason} for s in self.skipped]
        return plain | {"skipped": skipped, "sweep": [asdict(tried) for tried in self.sweep]}

    def __repr__(self) -> str:
        return "\n".join([self._caption, *map(repr, self.scores)])

    def _repr_html_(self) -> str:
        rows = [(s.name, s.accuracy.per_clip, s.accuracy.per_speaker) for s in self.scores]
        return html_table(self._caption, ("method", "per clip", "per speaker"), rows)

    @property
    def _caption(self) -> str:
        worst = [f"Audit: {finding.text}" for finding in self.findings[:1]]
        skipped = [f"Clips skipped: {len(self.skipped)}."] if self.skipped else []
        figures = f"Balanced accuracy among {len(self.labels)} labels, on {self.speakers} speakers:"
        return " ".join([*worst, *skipped, figures])
