"""The steps of a fit: the inputs' form and the FRF, then the networks, then damage and scores."""

import math
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from strainwise import units
from strainwise.dsp.fir import Fir, band_pass
from strainwise.dsp.frf import h1
from strainwise.dsp.gauges import Behaviour
from strainwise.errors import StrainwiseError, option, warn
from strainwise.plumbing.blas import one_blas_thread
from strainwise.plumbing.stopping import stoppable
from strainwise.recording import Recording
from strainwise.sensor.evaluation import excerpts
from strainwise.sensor.model import VirtualSensor
from strainwise.sensor.scores import LIMITS, Interval, SensorScores, Standing, damage_ratios
from strainwise.sensor.settings import SensorSettings
from strainwise.sensor.stages.conditioning import Mixing, Scaling, without_drift
from strainwise.sensor.stages.estimator import Estimator
from strainwise.sensor.stages.network import Stateful
from strainwise.sensor.stages.resting import Resting
from strainwise.sensor.training.dataset import Dataset, cut
from strainwise.sensor.training.drift import drift_period, inputs_drift
from strainwise.sensor.training.ensembles import Ensemble
from strainwise.sensor.training.holdout import Fold
from strainwise.sensor.training.linear import Linear
from strainwise.sensor.training.measured import Measured
from strainwise.sensor.training.mixing import mixings
from strainwise.sensor.training.policy import Effort, choose
from strainwise.sensor.training.restoration import clipping_loss, damage_interval, restoration
from strainwise.sensor.training_range import Excitation, TrainingRange

_CLEARLY = 0.9  # of the FRF's error, which a less likely form of the inputs must get under


@dataclass(frozen=True)
class _Baseline:
    """The FRF on one form of the inputs, and the period in samples beyond which the outputs drift."""

    linear: Linear
    drift: int | None


def fit(
    recordings: Sequence[Recording],
    validate: Sequence[Recording],
    inputs: Sequence[str],
    outputs: Sequence[str],
    settings: SensorSettings,
) -> VirtualSensor:
    began = time.perf_counter()
    with one_blas_thread():
        measured = Measured.of(recordings, validate, inputs, outputs, settings)
        likeliest, *others = mixings(measured.x[: measured.training], measured.y[: measured.training])
        effort = Effort.of(settings, measured.samples, len(measured.inputs), len(measured.outputs))
        best = _baseline(measured, likeliest, settings, effort.networks)
        for mixing in others:
            tried = _baseline(measured, mixing, settings, best.linear.data.folds)
            best = tried if tried.linear.error < _CLEARLY * best.linear.error else best
        with stoppable() as stop:  # to the end, so that Ctrl-C never costs a trained network
            sensor = _sensor(measured, best, *choose(best.linear, effort, settings, began, stop), settings)
    _warn_of_weaknesses(sensor)
    return sensor


def _baseline(
    measured: Measured, mixing: Mixing | None, settings: SensorSettings, folds: list[Fold] | int
) -> _Baseline:
    """Drift in the outputs alone is taken out of them. If the inputs drift too, the sensor gets a band."""
    mixed = replace(measured, x=[mixing.apply(run) for run in measured.x]) if mixing else measured
    x, y, paper = mixed.x[: mixed.training], mixed.y[: mixed.training], settings.recipe == "paper"
    limit = settings.max_latency
    most_ahead = sys.maxsize if limit is None else math.floor(limit * mixed.rate + 1e-9)
    period = None if settings.band else drift_period(x, y, settings.slope)
    band = band_pass(1 / period, 0.5) if period else _band(settings, mixed.rate, max(map(len, x)), most_ahead)
    stays = not (period and band) or (band.lead <= most_ahead and inputs_drift(x, period))
    data = Dataset.of(mixed, mixing, band, most_ahead if stays else sys.maxsize, folds)
    linear = Linear.best(data, paper)
    if band and not stays:
        frf = replace(data.blank, mixing=None, band=None, members=(linear.mean,))
        guesses, mean = [frf(run) for run in mixed.x], Scaling.of(y).mean
        shift = mean - Scaling.of(guesses[: mixed.training]).mean
        steady = [
            without_drift(run, guess + shift, band) for run, guess in zip(mixed.y, guesses, strict=True)
        ]
        linear = Linear.best(
            Dataset.of(replace(mixed, y=steady), mixing, None, most_ahead, data.folds), paper
        )
    return _Baseline(linear, period)


def _band(settings: SensorSettings, rate: float, longest: int, most_ahead: int) -> Fir | None:
    low, high = settings.band or (0, rate)
    if low == 0 and high >= rate / 2:
        return None
    if low >= rate / 2:
        raise StrainwiseError(f"The band lies above half the rate, {rate / 2:g} Hz. Lower it.")
    if (low or high) < (lowest := rate / min(longest, 400_000)):
        raise StrainwiseError(f"The band's edge is too low for these runs. Give at least {lowest:.3g} Hz.")
    band = band_pass(low / rate, min(high / rate, 0.5))
    if band.lead > most_ahead:
        raise StrainwiseError(
            f"The band's filter looks {band.lead / rate:g} s ahead. Raise {option('max_latency')} to that, "
            f"or leave out {option('band')}."
        )
    return band


def _sensor(
    measured: Measured,
    baseline: _Baseline,
    chosen: Ensemble,
    standings: tuple[Standing, ...],
    reason: str,
    settings: SensorSettings,
) -> VirtualSensor:
    linear, slope, rate, own = baseline.linear, settings.slope, measured.rate, slice(measured.training)
    data, names = linear.data, [spec.name for spec in measured.outputs]
    x, y = data.x[: data.training], data.y[: data.training]
    judged = chosen.judged
    data, band, drift = data.first(len(judged)), data.blank.band, baseline.drift
    members = chosen.members if judged[0].network else (linear.mean,)
    level = Scaling.of(measured.y[own]).mean if band and drift else np.zeros(data.outputs)
    scaling = replace(data.blank.outputs, mean=data.blank.outputs.mean + level)
    predictor = replace(data.blank, outputs=scaling, members=members)
    learnt = data.learnable
    guess, spare = (
        data.predicted(judged if judged[0].network else members, learnt),
        data.most_ahead - members[0].delay,
    )
    restoring = restoration(guess, cut(data.y, learnt), slope, band, spare)
    target, raw = [scaling.undo(y) for y in data.blocks(data.y)], data.blocks(measured.taken(measured.y))

    hidden_peaks = clipping_loss(measured, replace(predictor, members=(linear.mean,)), slope)

    def validated(
        members: Sequence[Estimator], restoring: Fir | None
    ) -> tuple[SensorScores, dict[str, Interval]]:
        guess = [scaling.undo(y) for y in data.validated(members, restoring)]
        scores = SensorScores.of(measured.outputs, guess, target, raw if band else None, slope)
        intervals = damage_interval(guess, raw if band else target, slope)
        intervals[:, 1] *= hidden_peaks
        return scores, {
            name: (low, high) for name, (low, high) in zip(names, intervals.tolist(), strict=True)
        }

    plain = validated(judged, None)
    delivered = validated(judged, restoring) if restoring else plain
    lost, hidden = np.zeros(data.outputs), []
    if band:
        raw_x, raw_y = (measured.taken(side)[: data.training] for side in (measured.x, measured.y))
        lost = np.nan_to_num(1 - damage_ratios([*map(scaling.undo, y)], raw_y, slope)).clip(0)
        hidden = [
            predictor.inputs.apply(predictor.mixed(raw)) - seen for raw, seen in zip(raw_x, x, strict=True)
        ]
    runs = [np.hstack(pair) for pair in zip(x, y, strict=True)]
    # Enough averages that coherence is not 1 by construction.
    length = min(2048, max(map(len, runs)), sum(map(len, runs)) // (8 * data.inputs))
    length = 2 ** (max(length, 4).bit_length() - 1)
    memory = max(_memory(member, data) for member in members) + (restoring.lead if restoring else 0)
    thermal = not predictor.band and any(
        units.quantity(s.unit) in ("strain", "stress") for s in measured.inputs
    )
    resting = Resting.of(x, rate, np.mean([frf.taps.sum(0).T for frf in linear.filters], axis=0), thermal)
    memory += resting.window + resting.lag if resting else 0
    return VirtualSensor(
        inputs=measured.inputs,
        outputs=measured.outputs,
        rate=rate,
        settings=settings,
        predictor=replace(predictor, restoration=restoring, resting=resting),
        frf_members=(linear.mean,),
        band=((rate / drift, rate / 2) if drift else settings.band) if band else None,
        level=level,
        band_loss=dict(zip(names, lost.tolist(), strict=True)),
        drift=rate / drift if drift and not band else None,
        settling=(predictor.band_lead + memory) / rate,
        coherence=h1(runs, data.inputs, length).coherence,
        training_range=TrainingRange.of(x, hidden, predictor.band_lead),
        excitation=Excitation.of(measured.x[own], rate, length),
        behaviour=Behaviour.of(measured.x[own], measured.inputs, rate),
        excerpts=excerpts([run[:, 0] for run in measured.y]),
        validation=delivered[0],
        damage_interval=delivered[1],
        least_squares_validation=plain[0],
        least_squares_interval=plain[1],
        frf_validation=plain[0] if members[0].method == "frf" else validated(linear.members, None)[0],
        race=standings,
        reason=reason,
    )


def _memory(member: Estimator, data: Dataset) -> int:
    """Samples until a start from rest is forgotten, to a thousandth of the outputs' deviation."""
    linear = len(member.frf.taps) - member.frf.lead if member.frf else 0
    if not member.network or member.windows:
        return linear + (member.windows.length if member.windows else 0)
    seen, _ = member.features(max(data.x, key=len)[: 2**15])
    whole, lasting = Stateful(member.network).push(seen), [member.warm_up]
    for first in np.linspace(0, len(seen) // 2, 5, dtype=int)[1:]:
        differs = np.abs(Stateful(member.network).push(seen[first:]) - whole[first:]).max(1) > 1e-3
        lasting += np.flatnonzero(differs)[-1:].tolist()
    return linear + max(lasting)


def _warn_of_weaknesses(sensor: VirtualSensor) -> None:
    everything = option("band", (0, float(f"{sensor.rate / 2:g}")))
    if sensor.band and not sensor.settings.band:
        warn(
            "The inputs and an output drift, each in its own way. So the sensor leaves out what is slower "
            f"than {sensor.band[0]:.3g} Hz, and flags slow loads. To fit those too, give {everything}."
        )
    if sensor.drift:
        warn(
            "An output drifts in a way that the inputs do not explain, so errors slower than "
            f"{sensor.drift:.3g} Hz are neither fitted nor scored. If that is load, an input is missing."
        )
    for scores in sensor.validation.channels:
        if (lost := sensor.band_loss[scores.name]) > 0.1:
            warn(
                f"The band removes {lost:.0%} of the damage of {scores.name!r}. Unless it is drift, widen it."
            )
        if sensor.verdict[scores.name] == "unfit":
            low, high = sensor.damage_interval[scores.name]
            poor = ": the inputs explain little of it" if scores.nrmse > LIMITS["marginal"][0] else ""
            warn(
                f"The sensor is unfit for the fatigue of {scores.name!r}{poor}. In validation its error is "
                f"{scores.nrmse:.0%} of the deviation and its damage ratio is "
                f"{scores.damage_ratio_unfiltered:.2g}. The real damage may be {low:.2g} to {high:.2g} times "
                "the predicted. Add inputs or data."
            )
