"""Which run to go on from, and how far to go."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from strainwise.drive.limits import Limits
from strainwise.drive.runs import Played, surprise
from strainwise.drive.target import Target
from strainwise.errors import StrainwiseError, option, warn
from strainwise.recording import Floats

HARMFUL = 1.3  # damage ratio
_REDUCED = 0.6  # of the model's response, below which a run was played at a reduced span
_MOST_DAMAGE = 1.15  # that a later drive may be expected to do
# By the model's error: the level of the first run, and the share of a run's error that the next one removes.
# Little of a small error is one of amplitude, and a long way up would cost a further run.
_FIRST_LEVEL = {0: 1, 0.03: 0.975, 0.15: 0.96, 0.3: 0.85, 0.6: 0.7}
_GAIN = {0.25: 1, 0.55: 0.4}
_CAUTION = 0.3  # times the model's miss in the last step: how far below the target the next one aims there


@dataclass(frozen=True, eq=False)
class Step:
    """From `drive` to the response `aim`. The rig is taken to add `correction` to the model's response.

    `doubt` is the model's error in each channel, and `most_damage` limits the expected damage ratios.
    `share` is the part of the full step. `believed` are the runs that count, and `best` is that of `drive`.
    """

    drive: Floats
    correction: Floats
    aim: Floats
    doubt: Floats
    most_damage: float
    share: float = 1.0
    best: int | None = None
    believed: Sequence[int] = ()

    @classmethod
    def first(cls, target: Target, limits: Limits, level: float | None) -> Step:
        """To a `level` below the target, by default the lower the worse the model."""
        if poor := [repr(target.specs[column].name) for column in np.flatnonzero(target.doubt > 0.6)]:
            warn(
                f"The model explains little of {', '.join(poor)}, so the runs may not converge. Fit it on "
                f"longer or stronger noise, or leave that response out: give it 0 with {option('weight')}."
            )
        # A model that finds too little damage asks for too much drive.
        by_damage = max(target.least_ratio ** (1 / target.slope), min(_FIRST_LEVEL.values()))
        level = level or min(_by_error(_FIRST_LEVEL, target), by_damage)
        aim, most_damage = target.values - (1 - level) * target.swing, level**target.slope
        return cls(limits.idle(len(aim), limits.middle), np.zeros(aim.shape), aim, target.doubt, most_damage)

    @classmethod
    def after(cls, played: Sequence[Played], target: Target, limits: Limits) -> Step:
        """From the best run. Each run that was no better halves the step, and a better one restores some."""
        believed = _believed(played, target)
        ranks = [(not safe(run, limits), target.overall(run.errors)) for run in played]
        best, before, share = believed[0], None, 1.0
        for index in range(best + 1, len(played)):
            tried = target.overall(target.size(played[index].predicted - played[best].predicted))
            if index in believed and ranks[index] < ranks[best]:
                best, before, share = index, played[best], min(1.0, 1.5 * share)
            elif index not in believed or tried > 0.1 * share * ranks[best][1]:  # A repeat is no failed step.
                share /= 2
        run, correction = played[best], np.zeros(target.values.shape)
        for index in sorted(believed, key=lambda index: (index == best, index)):  # Others fill its holes.
            np.copyto(correction, played[index].unexplained, where=np.isfinite(played[index].measured))
        _check_span(run, target)
        # Where the rig did not do what the model said, as on a stop, come up to the target from below.
        # What is missed beyond the size of the step is noise.
        missed, stepped = (
            np.sqrt(np.mean(target.envelope(target.relative(own), limits.ramp) ** 2, axis=1, keepdims=True))
            for own in (
                correction - np.nan_to_num(before.unexplained if before else 0),
                run.predicted - (before.predicted if before else 0),
            )
        )
        aim = target.values - (_CAUTION * (np.minimum(missed, stepped) - 0.05)).clip(0, 0.1) * target.swing
        # A rig that answers more strongly than the model needs a smaller change.
        response = run.predicted + correction
        gain = np.maximum(1, response.std(0) / (run.predicted.std(0) + 0.02 * target.scale))
        aim = response + share * _by_error(_GAIN, target) / gain * (aim - response)
        doubt = np.minimum(target.size(correction), 2 * target.doubt)
        # The longer the step, the less is known of the damage at its end. A run below the target may not
        # have reached the loads at which the model errs.
        unknown = min(share * ranks[best][1], np.maximum(doubt, target.doubt).mean())
        most_damage = _MOST_DAMAGE / (1 + 2 * np.clip(unknown - 0.05, 0, 0.3))
        return cls(run.drive, correction, aim, doubt, most_damage, share, best, believed)


def _by_error(table: Mapping[float, float], target: Target) -> float:
    return float(np.interp(target.overall(target.doubt), [*table], [*table.values()]))


def safe(run: Played, limits: Limits) -> bool:
    """Whether a run may be played again. One that may not is worse than any that may."""
    return not (run.damage_ratios > HARMFUL).any() and limits.allow(run.drive)


def _check_span(run: Played, target: Target) -> None:
    """To make up for a span that was turned down would overload the specimen once it is turned up again."""
    levels = (np.nanstd(run.measured, axis=0) / (run.predicted.std(0) + 1e-300))[~target.quiet]
    if len(levels) and levels.max() < min(_REDUCED, 1 - target.doubt.mean()):
        raise StrainwiseError(
            f"{run.response_file} is only {levels.max():.0%} of the model's response to {run.drive_file}. "
            "Play the drive at full span. If the rig has changed so much, fit the model again."
        )


def _believed(played: Sequence[Played], target: Target) -> list[int]:
    """The runs of the rig as it is now. A change counts once a second run has confirmed it."""
    states, doubted = [now := [0]], None
    for index, run in enumerate(played[1:], 1):
        agreeing = (own for own in [now, *states[::-1]] if not surprise(played[own[-1]], run, target))
        if state := next(agreeing, None):
            state.append(index)
            now, doubted = state, None
        else:
            states.append([index])
            doubted = surprise(played[now[-1]], run, target)
    if doubted:
        warn(
            f"Run {len(played)} does not agree with run {now[-1] + 1}, and is not used: {doubted}. If the "
            f"rig is to stay as it is now, give only run {len(played)} and later ones."
        )
    elif now[0]:
        warn(
            f"The rig has answered differently since run {now[0] + 1}, so the runs before that are not used."
        )
    return now
