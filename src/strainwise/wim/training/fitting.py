"""From recordings and a table of known vehicles to the influences of all lanes, checked on those vehicles."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from strainwise import io
from strainwise.dsp.alignment.portions import Portion
from strainwise.dsp.alignment.segments import align, split
from strainwise.dsp.screening.flags import Findings, tell_left_out
from strainwise.errors import StrainwiseError, option, warn
from strainwise.events import Event, Events
from strainwise.recording import ChannelSpec
from strainwise.results import plain
from strainwise.wim.doubts import gauges_over_detectors
from strainwise.wim.evaluation import known_vehicles, matched
from strainwise.wim.lanes import Influence, Lane
from strainwise.wim.training.calibration import learn
from strainwise.wim.training.runs import KnownRun
from strainwise.wim.weighing import Scene, Weighing, clipped_at_top

_FEWEST, _MOST = 2, 32  # runs for a lane
_AROUND = 15.0  # s of signal on either side of a run
_LORRY_AXLE, _LORRY_SPACING = 30.0, 11.0  # kN that a lorry exceeds, and m that few do
_LEVELS = 64  # distinct values under a vehicle
_STRAY = 0.2  # A run whose weight comes out this far from the others' has a wrong row.


def fit(
    recordings: io.Sources, vehicles: Events, gauges: Sequence[str], lanes: Sequence[Lane], rate: float | None
) -> tuple[list[ChannelSpec], list[tuple[Influence, tuple[float, ...]]]]:
    """The channels, and for each lane its influence and the error of weight on each run that was used."""
    for names, what in ((gauges, "gauge"), ([lane.name for lane in lanes], "lane")):
        if not names or len(set(names)) < len(names):
            raise StrainwiseError(f"Name at least one {what}, and each only once.")
    names = list(dict.fromkeys([*gauges, *(name for lane in lanes for name in (lane.first, lane.second))]))
    inputs, runs, faults = _runs(recordings, vehicles, names, len(gauges), lanes, rate)
    advice = f"Leave a faulty gauge out of {option('gauges')}."
    own = [[run for run in runs if run.known.lane == lane.name][:_MOST] for lane in lanes]
    for lane, count in zip(lanes, map(len, own), strict=True):
        if count < _FEWEST and (fault := next((f for e, f in faults if e.lane == lane.name), None)):
            raise StrainwiseError(
                f"Lane {lane.name} needs at least {_FEWEST} sound runs, and has {count}, as {fault}. {advice}"
            )
        if count < _FEWEST:
            listed = ", ".join(sorted({event.lane or "none" for event in vehicles})) or "none"
            raise StrainwiseError(
                f"Lane {lane.name} needs at least {_FEWEST} known vehicles, and has {count} in these files. "
                f"Check the table's file and lane columns (its lanes: {listed}), or leave the lane out."
            )
    for event, fault in faults:
        warn(f"The vehicle at {event.start:g} s is left out, as {fault}. {advice}")
    return inputs, [
        _fit_lane(*each, names, len(gauges), len(lanes) == 1) for each in zip(lanes, own, strict=True)
    ]


def _check_units(vehicles: Events) -> None:
    """Tonnes or feet throughout fit the runs just as well, so only the figures themselves can show them."""
    heaviest = max((load for vehicle in vehicles for load in vehicle.axle_loads), default=np.inf)
    if heaviest < _LORRY_AXLE:
        raise StrainwiseError(
            f"The heaviest known axle has {heaviest:g} kN, which is too light for a lorry. Give loads in kN, "
            "or head their column with the unit, as in axle_loads [t]."
        )
    longest = [max(vehicle.spacings) for vehicle in vehicles if vehicle.spacings]
    if longest and np.median(longest) > _LORRY_SPACING:
        raise StrainwiseError(
            f"Most known vehicles have a spacing of over {_LORRY_SPACING:g} m. Give spacings in m, from axle "
            "to axle, or head their column with the unit, as in spacings [ft]."
        )


def _runs(
    recordings: io.Sources,
    vehicles: Events,
    names: Sequence[str],
    gauges: int,
    lanes: Sequence[Lane],
    rate: float | None,
) -> tuple[list[ChannelSpec], list[KnownRun], list[tuple[Event, str]]]:
    """The channels, the sound runs, and the others with their faults.

    The best runs come first: heavy vehicles with no other listed one near them.
    """
    _check_units(vehicles)
    inputs: list[ChannelSpec] = []
    ranked: list[tuple[float, KnownRun]] = []
    faults: list[tuple[Event, str]] = []
    for source in io.as_sources(recordings):
        recording = io.as_recording(source, names, rate)
        inputs = inputs or [ChannelSpec.of(recording.channel(name)) for name in names]
        listed = vehicles.of(recording)
        aligned = align(recording, inputs, found=(found := dict[str, Findings]()))
        tell_left_out(recording.name, found)
        segments, starts = split(aligned), np.array([e.start for e in listed])
        for event in known_vehicles(listed, lanes):
            if not 0 <= (middle := (event.start + event.end) / 2) < recording.duration:
                raise StrainwiseError(
                    f"{event.file} lasts {recording.duration:g} s, but has a vehicle at {event.start:g} s. "
                    "Give times in seconds from the file's first sample."
                )
            whole = [s for s in segments if s.time <= middle < s.time + len(s.values) / s.rate]
            if not whole:
                dead = [c.name for c in aligned.channels if np.isnan(c.values).any()] or ["the clock"]
                faults.append((event, f"{dead[0]} has no data in {event.file}"))
                continue
            part = whole[0]
            first, end = (
                max(round((t - part.time) * part.rate), 0)
                for t in (event.start - _AROUND, event.end + _AROUND)
            )
            values = part.values[first:end].T.astype(np.float64, order="C")
            run = KnownRun(event, values, part.rate, part.time + first / part.rate)
            if clipped := _clipped(run, gauges):
                faults.append((event, f"{names[clipped[0]]} is clipped in {event.file}"))
                continue
            clear = np.sort(np.abs(starts - event.start))[1:2].min(initial=4.0)
            ranked.append((-clear * sum(event.axle_loads), run))
    return inputs, [run for _, run in sorted(ranked, key=lambda each: each[0])], faults


def _clipped(run: KnownRun, gauges: int) -> list[int]:
    """The polarities are not known yet. A signal with few levels has flat tops from rounding alone."""
    under = run.values[:gauges, slice(*run.rough(1.0))]
    resting = np.median(run.values[:gauges], axis=1)  # which is flat in a computed signal
    flat = [
        gauge
        for sign in (1, -1)
        for gauge in clipped_at_top(sign * under, run.rate)
        if (sign * under[gauge]).max() > sign * resting[gauge]
    ]
    return [gauge for gauge in flat if len(np.unique(under[gauge])) > _LEVELS]


def _fit_lane(
    lane: Lane, runs: list[KnownRun], names: Sequence[str], gauges: int, alone: bool
) -> tuple[Influence, tuple[float, ...]]:
    def weighed(influence: Influence, runs: Sequence[KnownRun]) -> dict[KnownRun, Weighing]:
        found = {}
        for run in runs:
            portion = Portion(run.known.file, run.values, run.rate, run.begins, (-np.inf, np.inf))
            rows = Scene(portion, names, gauges, [lane], [influence]).rows
            for _, j in matched([run.known], [row.event for row in rows]):
                found[run] = rows[j]
        return found

    detectors, used = [names.index(lane.first), names.index(lane.second)], runs
    while True:
        influence = learn(lane, used, detectors, gauges, alone)
        rows = weighed(influence, used)
        ratios = np.array([rows[r].weighed.loads.sum() / r.loads.sum() if r in rows else 1e-9 for r in used])
        strays = np.abs(np.log(ratios.clip(1e-9) / np.median(ratios).clip(0.1)))
        if strays.max() < _STRAY:
            break
        if len(used) <= max(_FEWEST, 0.6 * len(runs)):
            raise StrainwiseError(
                f"The runs of lane {lane.name} do not agree on one influence line. Check the table's times, "
                "lanes, axle loads and spacings, and that the lane names its own detectors."
            )
        worst = used[int(strays.argmax())]
        used = [run for run in used if run is not worst]
    for run in (run for run in runs if run not in used):
        warn(
            f"{run.known.file}: the vehicle at {run.known.start:g} s is left out, as its signal does not "
            "agree with the other runs. Check its row, and whether another lorry was on the bridge."
        )
    # The scale is set last, so that the whole of the weighing is free of bias on the known vehicles.
    trust = np.array([1 / (0.02**2 + (rows[run].weighed.deviation / run.loads.sum()) ** 2) for run in used])
    centre, spread = np.median(ratios), 3 * np.median(np.abs(ratios - np.median(ratios))) + 0.01
    scale = np.average(ratios.clip(centre - spread, centre + spread), weights=trust)
    fits = [(run.loads, row.vehicle, row.weighed) for run, row in rows.items()]
    axles = [np.log(v.loads / known).std(ddof=1) for known, v, _ in fits if len(known) == len(v.loads)]
    shifts = [gauges_over_detectors(v, w) for _, v, w in fits]
    usual = {
        "probe_misfit": np.median([v.misfit for _, v, _ in fits]),
        "gauge_misfit": np.median([w.misfit for _, _, w in fits]),
        "weight_shift": np.median(shifts) - np.log(scale),
        "weight_scatter": np.std(shifts),
        "axle_scatter": np.clip(np.median(axles or [1]), 0.05, 0.2),
    }
    influence = influence.model_copy(update={**plain(usual), "shares": influence.shares / scale})
    return influence, tuple((ratios / scale - 1).round(4).tolist())
