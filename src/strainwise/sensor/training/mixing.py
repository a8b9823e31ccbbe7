"""Other ways to present the inputs, for those that are no use as they were measured."""

from collections.abc import Sequence

import numpy as np

from strainwise.recording import Floats
from strainwise.sensor.stages.conditioning import Mixing

_SMALL = 0.03  # of an input's deviation: a difference from the other inputs that would be overlooked
_POINTS = 2048  # of each run, at which we look whether an input rises


def mixings(x: Sequence[Floats], y: Sequence[Floats]) -> list[Mixing | None]:
    """What is worth a try, with the likeliest first. None stands for the inputs as they are."""
    same = np.eye(x[0].shape[1])
    rising = _rising(x, same)
    found: list[Mixing | None] = [Mixing(same, rising), None] if rising.any() else [None]
    matrix = _differences(x, y, rising)
    if not np.array_equal(matrix, same):
        found.insert(1, Mixing(matrix, _rising(x, matrix)))
    return found


def _rising(x: Sequence[Floats], matrix: Floats) -> np.ndarray:
    """The columns of `x @ matrix` that go one way only, as an encoder's angle or a distance does."""
    steps = [np.diff(run[:: len(run) // _POINTS + 1] @ matrix, axis=0) for run in x]
    net, travelled = sum(own.sum(0) for own in steps), sum(np.abs(own).sum(0) for own in steps)
    return np.asarray(np.abs(net) > 0.9 * travelled)


def _differences(x: Sequence[Floats], y: Sequence[Floats], rising: np.ndarray) -> Floats:
    """A matrix that takes from each input what the earlier ones share with it, if that is nearly all."""
    stride, matrix = sum(map(len, x)) // 50_000 + 1, np.eye(len(rising))
    inputs, outputs = (np.concatenate([run[1::stride] for run in side], dtype=float) for side in (x, y))
    steps = inputs - np.concatenate([run[:-1:stride] for run in x])
    # A rising input goes on rising in service, where the least error in its share would grow without bound.
    # With the outputs beside it in the regression, a chance trend in the load does not bias the share.
    beside = np.hstack([outputs, steps[:, rising]])
    inputs, beside = inputs - inputs.mean(0), beside - beside.mean(0)
    for column in range(1, len(rising)):
        earlier = [
            k for k in range(column) if rising[k] == rising[column] and matrix[:, k].nonzero()[0].size == 1
        ]
        known = np.hstack([inputs[:, earlier], beside[:, : None if rising[column] else 0]])
        sizes = known.std(0) + 1e-300
        shares = (np.linalg.lstsq(known / sizes, inputs[:, column])[0] / sizes)[: len(earlier)]
        left = (inputs[:, column] - inputs[:, earlier] @ shares).std() / inputs[:, column].std()
        if 1e-13 < left < _SMALL:  # a copy of another input leaves only rounding
            matrix[earlier, column] = -shares
    return matrix
