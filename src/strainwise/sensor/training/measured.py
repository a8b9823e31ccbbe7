"""The recordings of a fit, checked and cut into unbroken runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np

from strainwise.derive.formulas import reach
from strainwise.dsp.alignment.segments import split
from strainwise.dsp.screening.flags import Findings
from strainwise.errors import StrainwiseError, option, warn
from strainwise.recording import ChannelSpec, Floats, Recording
from strainwise.sensor.channels import aligned
from strainwise.sensor.prediction import check_rates
from strainwise.sensor.settings import SensorSettings

MOST_CHANNELS = 128
_FEWEST_SAMPLES = 100
_SHORTEST_RUN = 16
_MOST_SAMPLES, _STRETCH = 2**20, 2**16


@dataclass(frozen=True, eq=False)
class Measured:
    """`x` and `y` hold `[sample, channel]` for each run. The first `training` runs may be learnt from."""

    inputs: tuple[ChannelSpec, ...]
    outputs: tuple[ChannelSpec, ...]
    rate: float
    x: list[Floats]
    y: list[Floats]
    training: int
    stretches: list[tuple[int, slice]]
    """The run and the rows of each part that the estimators are fitted to or judged on."""
    clipped: frozenset[str]

    @classmethod
    def of(
        cls,
        recordings: Sequence[Recording],
        validate: Sequence[Recording],
        inputs: Sequence[str],
        outputs: Sequence[str],
        settings: SensorSettings,
    ) -> Measured:
        _check_names(recordings, inputs, outputs, settings.keep_flat)
        specs = [_spec([*recordings, *validate], name) for name in (*inputs, *outputs)]
        # The fastest channel's rate, so that no measured load is filtered away before it is compared.
        rate, width = max(spec.rate for spec in specs), len(inputs)
        if settings.max_latency is not None and (ahead := reach(specs[:width])):
            raise StrainwiseError(
                f"A derived input's filter looks {ahead:.3g} s ahead. Leave out {option('max_latency')}."
            )
        (training, clipped), (held, _) = (_runs(own, specs, rate, settings) for own in (recordings, validate))
        _check_runs(training, held, specs, bool(validate))
        x, y = ([run[:, own] for run in training + held] for own in np.s_[:width, width:])
        stretches = _stretches(y, range(len(training))) + _stretches(y, range(len(training), len(y)))
        return cls(tuple(specs[:width]), tuple(specs[width:]), rate, x, y, len(training), stretches, clipped)

    @property
    def samples(self) -> int:
        """How many the estimators may learn from."""
        return sum(rows.stop - rows.start for run, rows in self.stretches if run < self.training)

    def taken(self, signal: Sequence[Floats]) -> list[Floats]:
        """The `stretches` of a signal that has these runs."""
        return [signal[run][rows] for run, rows in self.stretches]


def _stretches(y: Sequence[Floats], runs: range) -> list[tuple[int, slice]]:
    """Whole runs, or of a very long record evenly spread stretches, each the most loaded of its neighbours.

    Training could not go through more samples often enough to gain from them.
    """
    samples = sum(len(y[run]) for run in runs)
    if samples <= _MOST_SAMPLES:
        return [(run, slice(0, len(y[run]))) for run in runs]
    cuts = {
        run: np.linspace(0, len(y[run]), -(-len(y[run]) // _STRETCH) + 1, dtype=int).tolist() for run in runs
    }
    parts = [(run, slice(*ends)) for run in runs for ends in pairwise(cuts[run])]
    spans = np.array([np.ptp(y[run][rows], axis=0) for run, rows in parts])
    loads = (spans / (spans.max(0) + 1e-300)).sum(1)
    groups = np.array_split(np.arange(len(parts)), math.ceil(len(parts) * _MOST_SAMPLES / samples))
    return [parts[group[loads[group].argmax()]] for group in groups]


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
        raise StrainwiseError(
            f"{option('keep_flat')} names {name!r}, which is neither an input nor an output."
        )


def _spec(recordings: Sequence[Recording], name: str) -> ChannelSpec:
    """The first recording sets a channel's rate, and the first that states a unit sets that."""
    channels = [recording.channel(name) for recording in recordings]
    return replace(ChannelSpec.of(channels[0]), unit=next((c.unit for c in channels if c.unit), None))


def _runs(
    recordings: Sequence[Recording], specs: list[ChannelSpec], rate: float, settings: SensorSettings
) -> tuple[list[Floats], frozenset[str]]:
    """The unbroken runs, and the channels that are clipped."""
    found, clipped = [], set()
    for recording in recordings:
        faults: dict[str, Findings] = {}
        together = aligned(check_rates(recording, specs), specs, rate, settings.keep_flat, faults)
        clipped |= {name for name, own in faults.items() if own.clipped}
        found += [segment.values for segment in split(together)]
    if brief := sum(len(run) for run in found if len(run) < _SHORTEST_RUN):
        warn(f"{brief} samples lie in unbroken runs of fewer than {_SHORTEST_RUN}, and are left out.")
    return [run for run in found if len(run) >= _SHORTEST_RUN], frozenset(clipped)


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
