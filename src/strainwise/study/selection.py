"""Which sensors can go: the fewest inputs that still give a sensor that is fit for fatigue."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from strainwise.channel import Verdict, worst
from strainwise.dsp.alignment.segments import split
from strainwise.dsp.fir import band_pass
from strainwise.errors import StrainwiseError, collected_warnings, option, warn
from strainwise.io import Sources, as_recordings, as_sources, match_channels
from strainwise.plumbing import progress
from strainwise.plumbing.provenance import traced
from strainwise.recording import ChannelSpec, Floats, Recording
from strainwise.results import Result, Table
from strainwise.sensor import VirtualSensor
from strainwise.sensor.channels import aligned
from strainwise.sensor.stages.conditioning import in_band
from strainwise.sensor.training.measured import MOST_CHANNELS
from strainwise.study.coherence import Coherence, Columns

if TYPE_CHECKING:
    import plotly.graph_objects as go

_LISTED = 12  # sizes that get an FRF each. Larger sets are fitted only where the search needs them
_RIVALS = 3  # sets of each size
_FEW = 3  # inputs. Larger sets are slow to fit, and the best of them differ little
_FIT: Verdict = "fit for fatigue"


@dataclass(frozen=True, eq=False)
class InputSet:
    """A `sensor` on some of the candidates. Its scores are on validation data."""

    sensor: VirtualSensor
    network_tried: bool
    warnings: tuple[str, ...]

    @property
    def inputs(self) -> list[str]:
        """Their names."""
        return [spec.name for spec in self.sensor.inputs]

    @property
    def verdict(self) -> Verdict:
        """That of the worst output."""
        return worst(self.sensor.verdict.values())

    def as_dict(self) -> dict[str, Any]:
        """The mean NRMSE, and the damage ratio of the output that is furthest from 1."""
        scores = self.sensor.validation
        ratios = [channel.damage_ratio_unfiltered for channel in scores.channels]
        return {
            "size": len(self.inputs),
            "inputs": self.inputs,
            "method": self.sensor.method,
            "network_tried": self.network_tried,
            "nrmse": scores.nrmse,
            "damage_ratio": max(ratios, key=lambda ratio: max(ratio, 1 / (ratio or 1e-300))),
            "verdict": self.verdict,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Result):
    """The `sets` of inputs that were tried: the smallest first, and of each size the best first.

    >>> selection.smallest.inputs, selection.can_go, selection.to_pandas()
    """

    sets: tuple[InputSet, ...]
    candidates: tuple[str, ...]

    @property
    def smallest(self) -> InputSet | None:
        """The smallest set that is fit for fatigue, if any is."""
        return next((own for own in self.sets if own.verdict == _FIT), None)

    @property
    def model(self) -> VirtualSensor:
        """The sensor of the `smallest` set. If there is none, the best that was found."""
        return (self.smallest or min(self.sets, key=_rank)).sensor

    @property
    def can_go(self) -> list[str]:
        """The candidates that are not in the `smallest` set. None can go if no set is fit."""
        return [name for name in self.candidates if self.smallest and name not in self.smallest.inputs]

    def headline(self) -> str:
        """The smallest set, or what the best one lacks."""
        if found := self.smallest:
            count = f"{len(self.can_go)} of {len(self.candidates)} inputs can go."
            return f"The smallest set that is fit for fatigue is {','.join(found.inputs)}. {count}"
        short = [f"{name!r} is {verdict}" for name, verdict in self.model.verdict.items() if verdict != _FIT]
        return f"No set is fit for fatigue. With the best, {' and '.join(short)}. Add sensors or data."

    def as_table(self) -> Table:
        """A row for each set."""
        rows = []
        for own in map(InputSet.as_dict, self.sets):
            inputs = "all" if own["size"] == len(self.candidates) > 4 else ",".join(own["inputs"])
            figures = (own[key] for key in ("size", "nrmse", "damage_ratio", "verdict", "method"))
            rows.append((*figures, "yes" if own["network_tried"] else "no", inputs))
        return Table(
            ("size", "NRMSE", "worst damage ratio", "verdict", "method", "networks tried", "inputs"), rows
        )

    def as_dict(self) -> dict[str, Any]:
        """What `strainwise sensor select --json` prints."""
        smallest = self.smallest.inputs if self.smallest else None
        return {"smallest": smallest, "can_go": self.can_go, "sets": [own.as_dict() for own in self.sets]}

    def plot(self) -> go.Figure:
        """Each set's error against its size, as in `selection.plot().show()`."""
        from strainwise.study.charts import input_sets

        return input_sets(self)


@traced
def select_inputs(
    recordings: Sources,
    inputs: Sequence[str],
    outputs: Sequence[str],
    *,
    always: Sequence[str] = (),
    validate: Sources | None = None,
    band: tuple[float, float] | None = None,
    max_latency: float | None = None,
    keep_flat: Sequence[str] = (),
    slope: float = 5.0,
    steps: int = 1000,
    seed: int = 0,
    rate: float | None = None,
) -> Selection:
    """Rank sets of inputs from one input upwards, and find the smallest that is fit for fatigue.

    Args:
        recordings: Recordings, files, folders or patterns that hold all the channels.
        inputs: The candidates. `"*"` stands for every channel that is no output.
        outputs: The channels to predict.
        always: Inputs that stay in any case, and so are in every set.
        steps: Train each network for up to this many steps.
        validate, band, max_latency, keep_flat, slope, seed, rate: As for `VirtualSensor.fit`.

    >>> selection = sw.select_inputs("noise.rsp", ["disp_*", "acc_*"], ["force_z"])
    >>> selection.model.save("force.model")
    """
    outputs = match_channels(outputs, sources := as_sources(recordings))
    always = match_channels(always, sources, without=outputs)
    names = list(dict.fromkeys([*always, *match_channels(inputs, sources, without=outputs)]))
    if not (sources and names and outputs):
        raise StrainwiseError("Give at least one recording, one candidate input and one output.")
    if both := [name for name in names if name in outputs]:
        raise StrainwiseError(f"{both[0]!r} is an output, so it cannot be an input as well.")
    if (count := len(names) + len(outputs)) > MOST_CHANNELS:
        raise StrainwiseError(
            f"There are {count} channels, and the limit is {MOST_CHANNELS}. Name fewer in {option('inputs')}."
        )
    training, held = (as_recordings(own or (), [*names, *outputs], rate) for own in (sources, validate))
    names, runs, common_rate = _usable(training, names, outputs, always, keep_flat)
    tried: dict[Columns, InputSet] = {}

    def fit(columns: Columns, network: bool) -> InputSet:
        if columns not in tried or tried[columns].network_tried < network:
            chosen = [names[column] for column in columns]
            show(len(tried) / (len(tried) + 10), ",".join(chosen)[:40])
            with collected_warnings() as told:
                sensor = VirtualSensor.fit(
                    training,
                    chosen,
                    outputs,
                    validate=held,
                    method="auto" if network else "frf",
                    band=band,
                    max_latency=max_latency,
                    keep_flat=[name for name in keep_flat if name in (*chosen, *outputs)],
                    slope=slope,
                    steps=steps,
                    seed=seed,
                )
            new = InputSet(sensor, network, tuple(told))
            old = tried.get(columns, new)  # A network with less error may yet have a worse verdict.
            tried[columns] = min(new, InputSet(old.sensor, network, old.warnings), key=_rank)
        return tried[columns]

    with progress.bar("Input sets") as show:
        _search(fit, runs, len(names), tuple(range(len(always))), common_rate)
    result = Selection(
        tuple(sorted(tried.values(), key=lambda own: (len(own.inputs), _rank(own)))), (*names,)
    )
    for message in result.smallest.warnings if result.smallest else ():
        warn(message)
    return result


def _search(
    fit: Callable[[Columns, bool], InputSet], runs: Sequence[Floats], count: int, always: Columns, rate: float
) -> None:
    """FRFs from the smallest set upwards, while more inputs help. Then networks, to see if fewer will do."""
    everything = fit(tuple(range(count)), True)
    sensor = everything.sensor
    if slowest := sensor.band[0] if sensor.band else sensor.drift:
        # Gauges that drift alike would seem to explain each other.
        runs = [in_band(run, band_pass(slowest / rate, 0.5)) for run in runs]
    screened = Coherence(runs, count, sensor.band[1] / rate if sensor.band else 0.5).best(always, _RIVALS)
    least, enough = min(own[0][1] for own in screened.values()), 0
    rivals = {size: [columns for columns, _ in own] for size, own in screened.items()}
    for size in [*rivals][:_LISTED]:
        if not enough and size <= len(always) + _FEW:
            rivals[size].sort(key=lambda columns: _rank(fit(columns, False)))
        if fit(rivals[size][0], False).verdict == _FIT:
            enough = enough or size
        if screened[size][0][1] < 1.03 * least + 0.002 or 0 < enough <= size - 2:
            break
    # An FRF cannot see an input that acts through a product or a square. The network on all inputs can.
    needed = [*always, *(column for column in _by_use(sensor, runs) if column not in always)]

    def will_do(size: int) -> bool:
        first, *others = rivals[size]
        verdicts: list[Verdict] = []
        for columns in [*dict.fromkeys([first, tuple(sorted(needed[:size])), *others])][:_RIVALS]:
            verdicts.append(fit(columns, True).verdict)
            if _FIT in verdicts or verdicts == ["unfit"] * 2:
                break
        return _FIT in verdicts

    # If all inputs fail, a few may still do, as their network has less to learn.
    most = enough or (count if everything.verdict == _FIT else max(size, len(always) + _FEW))
    bisect_left([size for size in rivals if size <= most], True, key=will_do)


def _by_use(sensor: VirtualSensor, runs: Sequence[Floats]) -> list[int]:
    """The inputs, by how much the prediction changes when each is moved in time."""
    x = np.concatenate(runs)[: 2**15, : len(sensor.inputs)]
    predict, changes = sensor.as_least_squares().predictor, []
    usual = predict(x)
    for column in range(x.shape[1]):
        moved = x.copy()
        moved[:, column] = np.roll(x[:, column], int(0.382 * len(x)))
        changes.append(((predict(moved) - usual).std(0) / predict.outputs.deviation).mean())
    return [*np.argsort(changes)[::-1].tolist()]


def _rank(own: InputSet) -> tuple[int, float]:
    return get_args(Verdict).index(own.verdict), own.sensor.validation.nrmse


def _usable(
    recordings: Sequence[Recording],
    names: Sequence[str],
    outputs: Sequence[str],
    always: Sequence[str],
    keep_flat: Sequence[str],
) -> tuple[list[str], list[Floats], float]:
    """The candidates that work, the unbroken runs of them and the outputs, and their rate."""
    channels = [recordings[0].channel(name) for name in (*names, *outputs)]
    specs, rate = [*map(ChannelSpec.of, channels)], max(channel.rate for channel in channels)
    together = [aligned(recording, specs, rate, keep_flat) for recording in recordings]

    def works(name: str) -> bool:
        values = np.concatenate([recording[name] for recording in together])
        return bool(np.isnan(values).mean() < 0.5 and np.nanmin(values) < np.nanmax(values))

    if failed := [name for name in names if name not in always and not works(name)]:
        if len(failed) == len(names):
            raise StrainwiseError(
                "Every candidate is constant, or mostly missing or dead. See `strainwise info`."
            )
        warn(
            f"These are constant, or mostly missing or dead, and are no candidates: {', '.join(failed)}. If "
            f"one only holds its level, give {option('keep_flat')}."
        )
    names = [name for name in names if name not in failed]
    runs = [part.values for own in together for part in split(own.select([*names, *outputs]))]
    return names, [run.astype(np.float64) for run in runs if len(run) >= 16], rate
