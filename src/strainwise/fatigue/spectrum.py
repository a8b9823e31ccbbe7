"""Range spectra: a few hundred entries that stand for any number of cycles."""

import numpy as np

from strainwise.fatigue.kernel import Indices, Values

_FINE, _COARSE = 64, 2  # bins in an octave
_FINE_OCTAVES, _OCTAVES = 5, 16  # below a group's largest range
_BINS = _FINE * _OCTAVES + 1


def condense(ranges: Values, counts: Values, groups: Indices | None = None) -> tuple[Values, Values, Indices]:
    """Merge the cycles of each group whose ranges differ by about 1 % or less: ranges, counts and groups.

    Ranges under a 32nd of the group's largest share wider bins. Each entry keeps the sum of its cycles'
    cubes, so damage is exact on a slope of 3, and off by the square of the bin's width on any other.
    """
    groups = np.zeros(len(ranges), np.int64) if groups is None else groups
    top = np.full(groups.max(initial=0) + 1, np.finfo(float).tiny)
    np.maximum.at(top, groups, ranges)
    relative = ranges / top[groups]
    # Bin edges are the same for every group, so that spectra can be condensed again without blurring.
    edge = np.ceil(np.log2(top))[groups]
    depth = edge - np.log2(np.maximum(ranges, top[groups] * 2.0 ** (1 - _OCTAVES)))
    depth = np.where(depth < _FINE_OCTAVES + 1, depth, np.floor(depth * _COARSE) / _COARSE)
    keys = groups * _BINS + (depth * _FINE).astype(np.int64)
    total, cubes = np.bincount(keys, counts), np.bincount(keys, counts * relative * relative * relative)
    used = np.flatnonzero(total)
    return np.cbrt(cubes[used] / total[used]) * top[used // _BINS], total[used].astype(float), used // _BINS
