"""From recordings to everything that a sensor stores."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from strainwise.dsp.frf import h1
from strainwise.errors import warn
from strainwise.recording import ChannelSpec, Floats, Recording
from strainwise.sensor.dataset import Dataset
from strainwise.sensor.estimator import Estimator
from strainwise.sensor.linear import Linear
from strainwise.sensor.network import Stateful
from strainwise.sensor.race import race
from strainwise.sensor.runner import Entry
from strainwise.sensor.scores import Scores, damage_ratios
from strainwise.sensor.settings import Settings
from strainwise.sensor.stream import Predictor
from strainwise.sensor.trust import TrainingRange, damage_interval


@dataclass(frozen=True, eq=False)
class Fitted:
    inputs: tuple[ChannelSpec, ...]
    outputs: tuple[ChannelSpec, ...]
    rate: float
    settings: Settings
    band: tuple[float, float] | None
    """In Hz: the one asked for, or one chosen to keep drift out."""
    level: Floats
    """What is added to each output after the band filter: its training mean, if we chose the band."""
    predictor: Predictor
    frf: Predictor
    """The plain FRF, which every result is shown beside."""
    coherence: Floats
    """`[frequency, output]` of the training data, from 0 Hz to half the rate in even steps."""
    training_range: TrainingRange
    settling: float
    """Seconds of earlier input that a prediction depends on."""
    band_loss: dict[str, float]
    """For each output, the share of the training data's damage that the band removes."""
    damage_interval: dict[str, tuple[float, float]]
    """For each output, factors on the predicted damage that should enclose the measured 9 times in 10."""
    validation: Scores
    frf_validation: Scores
    race: tuple[Entry, ...]
    reason: str


def fit(
    recordings: Sequence[Recording],
    validate: Sequence[Recording],
    inputs: Sequence[str],
    outputs: Sequence[str],
    settings: Settings,
) -> Fitted:
    began, slope = time.perf_counter(), settings.slope
    with threadpool_limits(1, "blas"):  # its idle threads would spin on the kernel's cores
        data = Dataset.of(recordings, validate, inputs, outputs, settings)
        linear = Linear.best(data, paper=settings.recipe == "paper")
        outcome = race(linear, settings, began)
    frfs = linear.members
    own = slice(data.training_runs)
    measured, raw = [data.y_scaling.undo(y) for y in data.y], data.blocks(data.raw)

    def validated(members: Sequence[Estimator]) -> tuple[list[Floats], Scores]:
        guess = [data.y_scaling.undo(y) for y in data.validated(members)]
        return guess, Scores.of(
            data.output_specs, guess, data.blocks(measured), raw if data.band else None, slope
        )

    predicted, scores = validated(outcome.judged)
    lost = np.zeros(data.outputs)
    if data.band:
        lost = np.nan_to_num(1 - damage_ratios(measured[own], data.raw[own], slope)).clip(0)
    intervals = damage_interval(predicted, raw, slope).tolist()
    runs = [np.hstack(pair) for pair in zip(data.x[own], data.y[own], strict=True)]
    # Enough averages that coherence is not 1 by construction.
    length = min(2048, max(map(len, runs)), sum(map(len, runs)) // (8 * len(inputs)))
    fitted = Fitted(
        data.input_specs,
        data.output_specs,
        data.rate,
        settings,
        data.edges,
        data.level,
        Predictor(data.band, data.x_scaling, data.y_scaling, outcome.members),
        Predictor(data.band, data.x_scaling, data.y_scaling, frfs),
        h1(runs, len(inputs), 2 ** (max(length, 4).bit_length() - 1)).coherence,
        TrainingRange.of(data.x[own]),
        ((data.band.lead if data.band else 0) + max(_memory(m, data) for m in outcome.members)) / data.rate,
        dict(zip(outputs, lost.tolist(), strict=True)),
        {name: (low, high) for name, (low, high) in zip(outputs, intervals, strict=True)},
        scores,
        scores if outcome.members[0].method == "frf" else validated(frfs)[1],
        outcome.entries,
        outcome.reason,
    )
    _warn_of_weaknesses(fitted)
    return fitted


def _memory(member: Estimator, data: Dataset) -> int:
    """Samples until a start from rest is forgotten, to a thousandth of the outputs' deviation."""
    linear = len(member.frf.taps) - member.frf.lead if member.frf else 0
    if not member.network or member.windows:
        return linear + (member.windows.length if member.windows else 0)
    seen, _ = member.features(max(data.x, key=len)[: 2**16])
    whole, lasting = Stateful(member.network).push(seen), [member.warm_up]
    for first in np.linspace(0, len(seen) // 2, 5, dtype=int)[1:]:
        differs = np.abs(Stateful(member.network).push(seen[first:]) - whole[first:]).max(1) > 1e-3
        lasting += np.flatnonzero(differs)[-1:].tolist()
    return linear + max(lasting)


def _warn_of_weaknesses(fitted: Fitted) -> None:
    for scores in fitted.validation.channels:
        if (lost := fitted.band_loss[scores.name]) > 0.1:
            warn(
                f"The band removes {lost:.0%} of the damage of {scores.name!r}. Unless it is drift, widen it."
            )
        if scores.nrmse > 0.5:
            warn(
                f"The validation error of {scores.name!r} is {scores.nrmse:.0%} of its deviation: the inputs "
                "explain little of it. Add inputs or data; if the channel drifts, give --band."
            )
        elif scores.damage_ratio < 0.5:
            warn(
                f"On validation data the sensor finds only {scores.damage_ratio:.0%} of the damage of "
                f"{scores.name!r}, which is unsafe. Add inputs or data; if the channel drifts, give --band."
            )
