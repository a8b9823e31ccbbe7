"""What a study found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

from strainwise.results import Result, Table

if TYPE_CHECKING:
    import plotly.graph_objects as go

    from strainwise.classifier import Classifier
    from strainwise.sensor import VirtualSensor

PlanName = Literal["search", "paper", "learning-curve"]


@dataclass(frozen=True)
class Fit:
    """One fit of one trial. A trial that a search does not prune is fitted again for longer, a `rung` up."""

    trial: int
    rung: int
    settings: dict[str, Any]
    scores: dict[str, float]
    """On the validation data."""
    loss: float
    """What the study ranks by. Lower is better."""
    seconds: float
    elapsed: float
    """The study's own running time when the fit ended, summed over resumptions."""
    warnings: list[str]


@dataclass(frozen=True, repr=False)
class Study(Result):
    """All `fits` of a study, and the `model` of the best.

    >>> study.best.settings, study.to_pandas(), study.plot()
    """

    plan: PlanName
    ranked_by: str
    fits: Sequence[Fit]
    """In the order in which they ended."""
    model: VirtualSensor | Classifier
    """That of the `best` fit."""
    finished: bool
    """False after Ctrl-C."""

    @property
    def best(self) -> Fit:
        return min(self.fits, key=lambda fit: fit.loss)

    def headline(self) -> str:
        return f"By {self.ranked_by} in validation, trial {self.best.trial} won of {len(self.fits)} fits."

    def plot(self) -> go.Figure:
        """The validation score against the study's time, or for a learning curve against hours of labels."""
        from strainwise.study import charts

        return charts.learning_curve(self) if self.plan == "learning-curve" else charts.progress(self)

    def as_table(self) -> Table:
        """A row for each fit: the best first, or for a learning curve by hours."""
        curve = self.plan == "learning-curve"
        fits = sorted(self.fits, key=lambda fit: fit.settings["hours"] if curve else fit.loss)
        rows = [[f.trial, *f.settings.values(), *f.scores.values(), round(f.seconds, 1)] for f in fits]
        return Table(["trial", *self.best.settings, *self.best.scores, "seconds"], rows)

    def as_dict(self) -> dict[str, Any]:
        return {
            "plan": self.plan,
            "ranked_by": self.ranked_by,
            "finished": self.finished,
            "best": asdict(self.best),
            "fits": [asdict(fit) for fit in self.fits],
        }
