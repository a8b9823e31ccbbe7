"""Screen sets of inputs by the error that their FRF leaves, all from one matrix of cross-spectra."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from strainwise.dsp.fir import Complexes
from strainwise.dsp.frf import cross_spectra
from strainwise.recording import Floats

Columns = tuple[int, ...]

_BEAM = 256  # over the size squared: how many sets are grown by one more input. So all pairs are tried
_RIDGE = 1e-12  # small enough to see a difference of two inputs that is a hundred thousand times smaller


class Coherence:
    """The first `inputs` columns of the `runs` are the candidates, and the rest are the outputs."""

    def __init__(self, runs: Sequence[Floats], inputs: int, top: float) -> None:
        """Frequencies above `top` cycles a sample do not count."""
        samples, joined = sum(map(len, runs)), np.concatenate(runs, dtype=np.float64)
        # Several times as many averages as inputs, and no more lines than can be searched quickly.
        length = min(1024, 2**14 // inputs, samples // (3 * inputs + 8), max(map(len, runs)))
        length = 2 ** (max(length, 4).bit_length() - 1)
        spectra = cross_spectra([(run - joined.mean(0)) / joined.std(0) for run in runs], length)
        spectra = spectra[: math.ceil(top * length) + 1]
        self._spectra, self._inputs = spectra + _RIDGE * np.eye(joined.shape[1]), inputs
        self._power = np.einsum("foo->o", spectra[:, inputs:, inputs:]).real
        self._averages = 1.8 * samples / length

    def best(self, always: Columns, each: int) -> dict[int, list[tuple[Columns, float]]]:
        """For every size, up to `each` of the best sets that hold those in `always`, with their errors.

        Sets are grown from the best smaller ones. Inputs that help only together, such as three with a small
        sum, are met on the way down from all inputs.
        """
        descent, found = self._descent(always), {}
        level = {always: self._error(self._left(always)[1], len(always))}
        for size in range(len(always), self._inputs + 1):
            ranked = sorted(level, key=level.__getitem__)
            if size:
                found[size] = [(columns, float(level[columns])) for columns in ranked[:each]]
            grown = [*ranked[: _BEAM // max(size - len(always), 1) ** 2 + 1], *descent.get(size, ())]
            level = {wider: error for columns in grown for wider, error in self._wider(columns)}
        return found

    def _left(self, columns: Columns) -> tuple[Complexes, Floats]:
        """What these inputs explain, as a factor of the cross-spectra, and each channel's power left."""
        rows = self._spectra[:, columns]
        factor = np.linalg.solve(np.linalg.cholesky(rows[:, :, columns]), rows)
        return factor, np.einsum("fcc->fc", self._spectra).real - (np.abs(factor) ** 2).sum(1)

    def _error(self, left: Floats, size: int) -> Floats:
        """The mean NRMSE that new data would show, from the outputs' power that is `left` in these data."""
        chance = (self._averages + size) / max(self._averages - size, 1)
        outputs = left[..., -len(self._power) :].sum(0).clip(0)
        return np.asarray(np.sqrt(chance * outputs / self._power).mean(-1))

    def _wider(self, columns: Columns) -> Iterable[tuple[Columns, Floats]]:
        """Each set with one more input, and its error."""
        (factor, left), count = self._left(columns), self._inputs
        cross = (
            self._spectra[:, :count, count:]
            - factor[:, :, :count].conj().swapaxes(1, 2) @ factor[:, :, count:]
        )
        gained = np.abs(cross) ** 2 / left[:, :count, None].clip(_RIDGE)
        errors = self._error(left[:, None, count:] - gained, len(columns) + 1)
        return ((tuple(sorted((*columns, k))), errors[k]) for k in range(count) if k not in columns)

    def _descent(self, always: Columns) -> dict[int, list[Columns]]:
        """From all inputs, drop the one that is missed least, again and again."""
        columns, sets = tuple(range(self._inputs)), {}
        while len(columns) > max(len(always), 1):
            rows = self._spectra[:, columns]
            inverse = np.linalg.inv(rows[:, :, columns])
            lost = (
                np.abs(inverse @ rows[:, :, self._inputs :]) ** 2
                / np.einsum("fcc->fc", inverse).real[..., None]
            )
            errors = self._error(self._left(columns)[1][:, None, self._inputs :] + lost, len(columns) - 1)
            dropped = min(range(len(columns)), key=lambda k: math.inf if columns[k] in always else errors[k])
            columns = columns[:dropped] + columns[dropped + 1 :]
            sets[len(columns)] = [columns]
        return sets
