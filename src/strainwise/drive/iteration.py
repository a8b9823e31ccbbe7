"""One round: judge the runs so far, take a step that spares the specimen, and say whether to go on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from strainwise.drive.inversion import Inversion
from strainwise.drive.limits import Amplitude, Limits
from strainwise.drive.reach import shortfalls
from strainwise.drive.result import Match, NextDrive, RigRun
from strainwise.drive.runs import Played, read_runs
from strainwise.drive.step import HARMFUL, Step, safe
from strainwise.drive.target import Target
from strainwise.errors import StrainwiseError, collected_warnings, option, warn
from strainwise.io import Source, Sources, as_sources
from strainwise.plumbing.files import PathLike, as_path
from strainwise.plumbing.provenance import traced
from strainwise.recording import Channel, ChannelSpec, Floats, Recording
from strainwise.sensor import VirtualSensor

MOST_SAMPLES = 2**27  # of all channels and runs together, which takes a few gigabytes
_GOOD_ERROR, _GOOD_DAMAGE = 0.02, 0.05


@traced
def next_drive(
    model: VirtualSensor | PathLike,
    target: Source,
    *,
    drives: Sources = (),
    responses: Sources = (),
    band: tuple[float, float] | None = None,
    weight: Mapping[str, float] | None = None,
    limit: Mapping[str, Amplitude] | None = None,
    max_rate: Mapping[str, float] | None = None,
    first_level: float | None = None,
    rate: float | None = None,
) -> NextDrive:
    """The drive that a rig should play next, so that its responses become the `target`.

    Args:
        model: A sensor, or its file, whose inputs are the rig's drives and whose outputs are its responses.
        target: A recording or a file with the wanted responses.
        drives: The drives played so far, as recordings or files, in the order in which they were played.
        responses: What was recorded for each of them. A recording may start early or late, and run long.
        band: Drive only from this low to this high frequency in Hz, within the band of the training drives.
        weight: How much each named response counts, against 1 for the others. 0 leaves it out.
        limit: For each named drive its peak, or its lowest and highest value, in place of those in training.
        max_rate: For each named drive its largest change in a second, in place of that in training.
        first_level: The share of the target that the first drive aims at. None sets it by the model's error.
        rate: The rate in Hz of files that have no clock.

    >>> first = sw.next_drive("rig.model", "target.rsp")
    >>> first.save("drive1.drv")
    >>> second = sw.next_drive("rig.model", "target.rsp", drives="drive1.drv", responses="response1.rsp")
    """
    if first_level is not None and not 0 < first_level <= 1:
        raise StrainwiseError(f"{option('first_level')} must be above 0 and at most 1, not {first_level}.")
    drives, responses = as_sources(drives or ()), as_sources(responses or ())
    files = [own.path if isinstance(own, Recording) else own for own in (target, *drives, *responses)]
    if not isinstance(model, VirtualSensor):
        files.append(as_path(model, "a VirtualSensor or a path"))
        model = VirtualSensor.load(model)
    sensor = model.as_least_squares()
    with collected_warnings() as cautions:
        limits = Limits.of(sensor, band, limit or {}, max_rate or {})
        goal = Target.of(target, sensor, limits, weight or {}, rate)
        if len(goal.values) * (len(sensor.inputs) + len(goal.specs)) * (len(drives) + 4) > MOST_SAMPLES:
            raise StrainwiseError(
                "The target is too long for so many runs. Cut it into events, or give fewer."
            )
        inversion = Inversion(sensor, limits, goal)
        played = read_runs(drives, responses, sensor, goal, inversion.predict, rate)
        step = Step.after(played, goal, limits) if played else Step.first(goal, limits, first_level)
        result = _round(sensor.inputs, goal, limits, inversion, played, step)
    for caution in cautions:
        warn(caution)
    return replace(result, cautions=tuple(cautions), inputs=tuple(filter(None, files)))


def _round(
    specs: Sequence[ChannelSpec],
    target: Target,
    limits: Limits,
    inversion: Inversion,
    played: Sequence[Played],
    step: Step,
) -> NextDrive:
    base = limits.adopted(step.drive)
    wanted = step.aim - step.correction - inversion.predict(base)
    drive = inversion.solve(base, wanted, step.doubt, first=not played)
    expected: Floats = inversion.predict(drive) + step.correction
    missed = shortfalls(target, limits, step, drive, wanted, step.aim - expected)
    if missed:
        warn(f"Out of reach: {missed[0]}{f', and {len(missed) - 1} more parts' * (len(missed) > 1)}.")
    drive, expected = _spared(drive, expected, step, target, limits, inversion)

    def scored(errors: Floats, ratios: Floats) -> tuple[float, tuple[Match, ...]]:
        names = [spec.name for spec in target.specs]
        return target.overall(errors), tuple(map(Match, names, errors.tolist(), ratios.tolist()))

    def recording(values: Floats, name: str, specs: Sequence[ChannelSpec] = target.specs) -> Recording:
        columns = zip(specs, np.ascontiguousarray(values.T), strict=True)
        return Recording(tuple(Channel(s.name, own, target.rate, s.unit) for s, own in columns), name)

    runs = tuple(
        RigRun(
            *scored(r.errors, r.damage_ratios),
            r.drive_file,
            r.response_file,
            r.delay,
            r.recorded,
            k in step.believed,
        )
        for k, r in enumerate(played)
    )
    outlook = RigRun(*scored(target.size(expected - target.values), target.damage_ratios(expected)))
    best = None if step.best is None else played[step.best]
    return NextDrive(
        drive=recording(drive, f"drive {len(runs) + 1}", specs),
        expected=recording(expected, "expected"),
        target=recording(target.values, target.name),
        response=recording(best.measured, "response") if best else None,
        runs=runs,
        outlook=outlook,
        best=None if step.best is None else step.best + 1,
        step=step.share,
        reason_to_stop=_reason_to_stop(runs, outlook, step) if best and safe(best, limits) else None,
        unreachable=missed,
        limits=limits,
    )


def _spared(
    drive: Floats, expected: Floats, step: Step, target: Target, limits: Limits, inversion: Inversion
) -> tuple[Floats, Floats]:
    """Turned down, if the closest response would use up the specimen faster than the target does."""
    idle, offset = limits.idle(len(drive), drive.mean(0)), step.correction.mean(0)
    excess, level = np.nan_to_num(target.damage_ratios(expected) / step.most_damage), 1.0
    worst = target.specs[excess.argmax()].name
    for _ in range(4):
        if excess.max() <= 1:
            break
        lower = 0.995 / excess.max() ** (1 / target.slope)
        drive, level = limits.enforced(idle + lower * (drive - idle)), level * lower
        expected = inversion.predict(drive) + offset + level * (step.correction - offset)
        excess = np.nan_to_num(target.damage_ratios(expected) / step.most_damage)
    if level < 0.95 * (step.most_damage / HARMFUL) ** (1 / target.slope):  # More than mere caution.
        warn(
            f"The closest response would do too much damage at {worst!r}, so the drive is turned down to "
            f"{level:.0%}. If that channel does not matter, give it 0 with {option('weight')}."
        )
    return drive, expected


def _reason_to_stop(runs: Sequence[RigRun], outlook: RigRun, step: Step) -> str | None:
    if step.best is None or not runs[-1].used:
        return None
    best, errors = runs[step.best], [run.error for run in runs if run.used]
    if best.error < _GOOD_ERROR and not any(abs(ratio - 1) > _GOOD_DAMAGE for ratio in best.damage_range):
        return "the target is met"
    if len(errors) > 3 and min(errors) > 0.9 * min(errors[:-3]):
        return "the last three runs have brought little"
    if best.error - outlook.error < 0.05 * step.share * best.error:
        return "by the model, no allowed drive comes much closer"
    return None
