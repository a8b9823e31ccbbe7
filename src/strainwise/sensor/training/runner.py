"""One method in training, and how it stands on validation data."""

from dataclasses import replace

import numpy as np

from strainwise.sensor.estimator import Estimator
from strainwise.sensor.scores import Standing, damage_ratios
from strainwise.sensor.settings import Method
from strainwise.sensor.training.dataset import Dataset
from strainwise.sensor.training.holdout import Fold
from strainwise.sensor.training.linear import Linear
from strainwise.sensor.training.recipe import Recipe

Curve = tuple[tuple[int, float, float], ...]


class Runner:
    """One method, with a learner for each fold."""

    def __init__(self, method: Method, linear: Linear, recipe: Recipe, slope: float) -> None:
        from strainwise.sensor.training.learner import Learner

        self._data, self._slope = linear.data, slope
        self._learners = [
            Learner(_blank(method, linear, fold, recipe), linear.data, linear.data.folds[fold], recipe)
            for fold in range(len(linear.members))
        ]
        self.members: tuple[Estimator, ...] = ()
        self.entry = Standing(method, 0, np.inf, np.nan, np.inf)

    def run(self, until: float) -> bool:
        """Train on, and tell whether the user let it finish."""
        going = True
        try:
            for learner in self._learners:
                learner.training.run(until)
                if not (going := not learner.training.interrupted):
                    break
        except KeyboardInterrupt:
            going = False
        if all(learner.training.history for learner in self._learners):
            curve = tuple((c.step, c.loss, c.score) for c in self._learners[0].training.history)
            self.members = tuple(learner.estimator() for learner in self._learners)
            self.entry = standing(self._data, self.members, self._slope, curve)
        return going

    def past_its_best(self) -> bool:
        """Whether its latest steps have made the validation error worse, by more than that scatters."""
        scatter = 1.03 if self._learners[0].training.done >= 1 else 1.1  # less, once the rate has decayed
        return self.entry.curve[-1][2] > scatter * min(error for _, _, error in self.entry.curve)

    def best_share(self) -> float:
        """The share of its plan after which it validated best."""
        step = min(self.entry.curve, key=lambda check: check[2])[0]
        return self._learners[0].training.done * step / self.entry.steps

    def overfits(self) -> bool:
        """Whether what it has memorised is a large part of the error, and large in itself."""
        data = self._data
        learnt = replace(data, folds=[Fold(fold.train, fold.train) for fold in data.folds])
        known, new = learnt.error(learnt.validated(self.members)), self.entry.error
        return new > 1.3 * known and new**2 - known**2 > 0.08**2


def _blank(method: Method, linear: Linear, fold: int, recipe: Recipe) -> Estimator:
    frf = linear.with_states(fold) if method == "hybrid-input" and recipe.ringing else linear.filters[fold]
    # Where the outputs lead the inputs, the network must look ahead as well.
    ahead = tuple(k for k in (0, 1, 3, 8) if k <= (0 if recipe.windows else frf.lead))
    return Estimator(
        method,
        linear.data.outputs,
        None if method == "lstm" else frf,
        None,
        ahead,
        recipe.windows,
        linear.shape.held,
    )


def standing(data: Dataset, members: tuple[Estimator, ...], slope: float, curve: Curve = ()) -> Standing:
    predicted = data.validated(members)
    error = data.error(predicted)
    logs = np.log(np.nan_to_num(damage_ratios(predicted, data.blocks(data.y), slope), nan=1).clip(1e-9))
    penalty = float(np.maximum(logs / 2, -logs).clip(max=slope).mean() / slope)
    worst = float(np.exp(logs[np.abs(logs).argmax()]))
    return Standing(members[0].method, curve[-1][0] if curve else 0, error, worst, error + penalty, curve)
