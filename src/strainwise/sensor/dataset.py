"""Recordings made ready for a fit: cut into runs, filtered, standardised and split into folds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from strainwise.dsp.dead import runs
from strainwise.dsp.fir import Fir, band_pass
from strainwise.dsp.segments import align, split
from strainwise.errors import StrainwiseError, warn
from strainwise.nn.kernel import Array
from strainwise.recording import ChannelSpec, Floats, Recording
from strainwise.sensor.channels import check_rates, screened
from strainwise.sensor.drift import drift_period
from strainwise.sensor.estimator import Estimator
from strainwise.sensor.holdout import Fold, hold_out, settled
from strainwise.sensor.scaling import Scaling, in_band
from strainwise.sensor.settings import Settings
from strainwise.sensor.stream import Predictor

MOST_CHANNELS = 128
_FEWEST_SAMPLES = 100
_SHORTEST_RUN = 16
_SHORT = 8_000  # samples below which one fold would be too little to judge by, and too much to give up
_SHORT_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Dataset:
    """`x` and `y` are the runs in band and standardised, and `raw` is `y` as measured."""

    input_specs: tuple[ChannelSpec, ...]
    output_specs: tuple[ChannelSpec, ...]
    rate: float
    band: Fir | None
    edges: tuple[float, float] | None
    level: Floats
    x_scaling: Scaling
    y_scaling: Scaling
    x: list[Array]
    y: list[Array]
    raw: list[Floats]
    folds: list[Fold]
    training_runs: int
    """The runs after this many came as validation recordings."""

    @classmethod
    def of(
        cls,
        recordings: Sequence[Recording],
        validate: Sequence[Recording],
        inputs: Sequence[str],
        outputs: Sequence[str],
        settings: Settings,
    ) -> Dataset:
        _check_names(recordings, inputs, outputs, settings.keep_flat)
        specs = [_spec([*recordings, *validate], name) for name in (*inputs, *outputs)]
        # The fastest channel's rate, so that no measured load is filtered away before it is compared.
        rate, width = max(spec.rate for spec in specs), len(inputs)
        training, held = (_runs(group, specs, rate, settings) for group in (recordings, validate))
        _check_runs(training, held, specs, bool(validate))
        edges, level = settings.band, np.zeros(len(specs))
        if not edges and (period := drift_period(training, width, settings.slope)):
            edges = (rate / period, rate / 2)
            level[width:] = Scaling.of(training).mean[width:]
            warn(
                f"An output drifts in a way that the inputs do not explain, so the sensor leaves out what is "
                f"slower than {edges[0]:.3g} Hz. To fit that too, give --band 0 {rate / 2:g}."
            )
        band = _band(edges, rate, max(map(len, training)))
        filtered = [in_band(run, band) + level if band else run for run in training + held]
        scalings = [
            Scaling.of([run[:, own] for run in filtered[: len(training)]]) for own in np.s_[:width, width:]
        ]
        x = [scalings[0].apply(run[:, :width]) for run in filtered]
        y = [scalings[1].apply(run[:, width:]) for run in filtered]
        usable = [settled(*pair) for pair in zip(x, y, strict=True)]
        if held:
            train = [mask & (index < len(training)) for index, mask in enumerate(usable)]
            folds = [Fold(train, [mask & ~used for mask, used in zip(usable, train, strict=True)])]
        else:
            folds = hold_out(x, usable, _SHORT_FOLDS if sum(map(len, x)) < _SHORT else 1)
        raw = [run[:, width:] for run in training + held]
        channels = tuple(specs[:width]), tuple(specs[width:])
        return cls(
            *channels,
            rate,
            band,
            edges if band else None,
            level[width:],
            scalings[0],
            scalings[1],
            x,
            y,
            raw,
            folds,
            len(training),
        )

    @property
    def outputs(self) -> int:
        return len(self.output_specs)

    @property
    def short(self) -> bool:
        return sum(map(len, self.x[: self.training_runs])) < _SHORT

    def whole(self) -> Dataset:
        """With one fold that learns from the held-out blocks too, though never from validation recordings."""
        held = [np.any(masks, axis=0) for masks in zip(*(fold.validate for fold in self.folds), strict=True)]
        train = [
            used | (mask & (index < self.training_runs))
            for index, (used, mask) in enumerate(zip(self.folds[0].train, held, strict=True))
        ]
        return replace(self, folds=[Fold(train, held)])

    def blocks(self, signal: Sequence[Floats]) -> list[Floats]:
        """The validation blocks of all folds, cut from a signal that has these runs."""
        return [block for fold in self.folds for block in fold.blocks(signal)]

    def validated(self, members: Sequence[Estimator]) -> list[Floats]:
        """Like `blocks(y)`, each predicted by the member that did not learn from it."""
        found = []
        for member, fold in zip(members, self.folds, strict=True):
            same = [Scaling(np.zeros(run.shape[1]), np.ones(run.shape[1])) for run in (self.x[0], self.y[0])]
            predict = Predictor(None, same[0], same[1], (member,))
            memory = len(member.frf.taps) if member.frf else 0
            for x, mask in zip(self.x, fold.validate, strict=True):
                for first, end, blocks in with_history(mask, memory + (2048 if member.network else 0)):
                    y = predict(x[first : end + member.delay])
                    found += [y[a - first : b - first] for a, b in blocks]
        return found

    def error(self, predicted: Sequence[Floats]) -> float:
        """The validation blocks' RMS error in standard deviations, as the mean over the outputs."""
        errors = np.concatenate(predicted) - np.concatenate(self.blocks(self.y))
        return float(np.sqrt(np.square(errors).mean(0)).mean())


def with_history(mask: np.ndarray, history: int) -> list[tuple[int, int, list[tuple[int, int]]]]:
    """The spans to run through so that each block of the mask has that much history, with their blocks."""
    spans: list[tuple[int, int, list[tuple[int, int]]]] = []
    for a, b in runs(mask).tolist():
        first, _, blocks = (
            spans.pop() if spans and a - history <= spans[-1][1] else (max(0, a - history), b, [])
        )
        spans.append((first, b, [*blocks, (a, b)]))
    return spans


def _check_names(
    recordings: Sequence[Recording], inputs: Sequence[str], outputs: Sequence[str], flat: Sequence[str]
) -> None:
    if not (recordings and inputs and outputs):
        raise StrainwiseError("A fit needs at least one recording, one input and one output.")
    if len(inputs) + len(outputs) > MOST_CHANNELS:
        raise StrainwiseError(f"A sensor has at most {MOST_CHANNELS} channels. Fit several sensors.")
    for one, other in combinations([*inputs, *outputs], 2):
        if one == other:
            raise StrainwiseError(f"Channel {one!r} is named twice. Name it once, as an input or an output.")
    for name in set(flat) - {*inputs, *outputs}:
        raise StrainwiseError(f"--keep-flat names {name!r}, which is neither an input nor an output.")


def _spec(recordings: Sequence[Recording], name: str) -> ChannelSpec:
    """The first recording sets a channel's rate, and the first that states a unit sets that."""
    channels = [recording.channel(name) for recording in recordings]
    return ChannelSpec(name, next((c.unit for c in channels if c.unit), None), channels[0].rate)


def _runs(
    recordings: Sequence[Recording], specs: list[ChannelSpec], rate: float, settings: Settings
) -> list[Floats]:
    found = []
    for recording in recordings:
        aligned = align(check_rates(recording, specs), specs, rate, keep_flat=settings.keep_flat)
        found += [segment.values for segment in split(screened(aligned))]
    if brief := sum(len(run) for run in found if len(run) < _SHORTEST_RUN):
        warn(f"{brief} samples lie in unbroken runs of fewer than {_SHORTEST_RUN}, and are left out.")
    return [run for run in found if len(run) >= _SHORTEST_RUN]


def _check_runs(training: list[Floats], held: list[Floats], specs: list[ChannelSpec], validate: bool) -> None:
    samples = sum(map(len, training))
    if samples < _FEWEST_SAMPLES or (validate and not held):
        raise StrainwiseError(
            f"Too few usable samples: {samples} for training, where a fit needs {_FEWEST_SAMPLES}"
            f"{f', and {sum(map(len, held))} for validation' if validate else ''}. "
            "See `strainwise info` for missing and dead spans."
        )
    for column, spec in enumerate(specs):
        if all((run[:, column] == training[0][0, column]).all() for run in training):
            raise StrainwiseError(f"Channel {spec.name!r} never changes in the training data. Leave it out.")
    if any(np.array_equal(one, other) for one in training for other in held):
        raise StrainwiseError("A validation recording is also a training recording. Give it only once.")


def _band(band: tuple[float, float] | None, rate: float, longest: int) -> Fir | None:
    if not band or (band[0] == 0 and band[1] >= rate / 2):
        return None
    if band[0] >= rate / 2:
        raise StrainwiseError(f"The band lies above half the rate, {rate / 2:g} Hz. Lower it.")
    if (band[0] or band[1]) < (lowest := rate / min(longest, 400_000)):
        raise StrainwiseError(f"The band's edge is too low for these runs. Give at least {lowest:.3g} Hz.")
    return band_pass(band[0] / rate, min(band[1] / rate, 0.5))
