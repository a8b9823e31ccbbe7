"""Does each gauge still agree with the others?

In each octave, the others predict a gauge by a linear rule that is learnt from sound hours. An hour then
has three features for the gauge: its gain over that prediction, the share that the prediction leaves, and
its size beside the others. The last shows a swap that looks like traffic in the other lane.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from strainwise.dsp.gauges import Spectra
from strainwise.fatigue.kernel import Indices, Values
from strainwise.monitor.health.alarms import UNUSABLE, Fault, Finding, History, Training
from strainwise.monitor.health.changes import Change, Series

LEARNING = 168  # hours with data that define what is normal
# The smallest changes of gain that matter. A season can change a deck's stiffness, but only slowly.
_SUDDEN, _SINCE_TRAINING, _SLOW = 0.07, 0.15, 0.22
_UNEXPLAINED, _SIZE = 0.35, 0.4  # the same for the other two features
_FEATURES = 3
_RIDGE = 0.01
_RELATED = 0.5  # the correlation from which the others can judge a gauge
_SETS = 12  # sets of usable gauges that are checked, the most frequent first
_SUSPECTS = 6


@dataclass(frozen=True, eq=False)
class Relation:
    """`predictors[octave, gauge]` makes a gauge from the others. All gauges are first divided by `sizes`."""

    sizes: Values
    predictors: Spectra
    emphasis: Values
    related: np.ndarray

    @classmethod
    def learn(cls, spectra: Spectra) -> Relation:
        energy = _diagonal(spectra)
        size = np.sqrt(np.maximum(energy, 1e-300))
        inverse = np.linalg.inv(spectra / size[:, :, None] / size[:, None] + _RIDGE * np.eye(size.shape[1]))
        own = _diagonal(inverse)
        predictors: Any = (
            (np.eye(size.shape[1]) - inverse / own[:, :, None]) * size[:, :, None] / size[:, None]
        )
        # Octaves count by how much of the gauge the others explain there.
        emphasis = np.clip(1 + _RIDGE - 1 / own, 0, 1) ** 2
        found = cls(
            np.maximum(energy.sum(axis=0), 1e-300), predictors, emphasis, np.ones(size.shape[1], bool)
        )
        explained = (emphasis * energy).sum(axis=0) / found.sizes
        return replace(found, related=(explained > 0.1) & (found.measures(spectra)[1] ** 2 < 1 - _RELATED**2))

    def measures(self, spectra: Spectra) -> tuple[Values, Values, Values]:
        """Each gauge's gain, unexplained share and size, for one matrix or for a row of them."""
        mixed = self.predictors @ spectra
        terms = _diagonal(spectra), _diagonal(mixed), (mixed * self.predictors.conj()).sum(axis=-1).real
        own, shared, predicted = ((each * self.emphasis).sum(axis=-2) for each in terms)
        with np.errstate(invalid="ignore", divide="ignore"):
            left = np.sqrt(np.maximum(1 - shared**2 / predicted / own, 0))
            return (
                shared / predicted,
                left,
                np.sqrt(terms[0].sum(axis=-2) / self.sizes / self.traffic(spectra)),
            )

    def features(self, spectra: Spectra) -> Values:
        """The measures side by side. A factor of 4 is no stranger than one of a quarter."""
        found = np.concatenate(
            [np.where(self.related, each, np.nan) for each in self.measures(spectra)], axis=-1
        )
        return np.where(found > 1, 2 - 1 / np.maximum(found, 1), found)

    def traffic(self, spectra: Spectra) -> Values:
        """For each gauge, the energy in the others. Its own may be its fault."""
        energy, gauges = _diagonal(spectra).sum(axis=-2) / self.sizes, np.arange(len(self.sizes))
        judges = self.related if self.related.sum() > 1 else True
        return np.stack(
            [np.median(energy[..., judges & (gauges != gauge)], axis=-1) for gauge in gauges], axis=-1
        )


def _diagonal(spectra: Spectra) -> Values:
    return np.asarray(np.einsum("...ii->...i", spectra).real)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Some `gauges` over the `rows` in which all are usable. The first `trained` rows are a sensor's."""

    history: History
    gauges: Indices
    rows: Indices
    spectra: Spectra
    seconds: Values
    loads: Values
    trained: int = 0

    def related(self) -> np.ndarray:
        """Which gauges the others can judge."""
        return Relation.learn(self.spectra[:LEARNING].sum(axis=0)).related

    def first_fault(self, tested: np.ndarray) -> Finding | None:
        """Test the rows that are `tested`. What is normal is learnt in stages, from hours that passed."""
        normal, count = self.trained or 2, len(self.seconds)
        ends = self.trained + 1 + np.flatnonzero(tested)
        while normal < count:
            last = count if self.trained or normal >= LEARNING else min(2 * normal, LEARNING, count)
            relation = Relation.learn(self.spectra[:normal].sum(axis=0))
            series, own = self._series(relation, last), ends[(ends > normal) & (ends <= last)]
            tests = [(_SINCE_TRAINING, normal)] if self.trained else [(_SUDDEN, None), (_SLOW, normal)]
            found: list[tuple[int, int, Change, Values]] = []
            for gain, reference in tests:
                least = np.repeat([gain, _UNEXPLAINED, _SIZE], len(self.gauges))
                if change := series.first_change(own, least, reference):
                    found.append((change.window.stop, len(found), change, least))
            if found:
                return self._diagnosis(relation, self._series(relation, count, last), *min(found)[2:])
            normal = last
        return None

    def _series(self, relation: Relation, end: int, known: int | None = None) -> Series:
        spectra = self.spectra[:end]
        traffic, rising = (
            np.tile(relation.traffic(spectra), _FEATURES),
            np.repeat([False, True, False], len(self.gauges)),
        )
        # The gauge that moved most counts the loads: one lorry in its lane outweighs the others' cars.
        moved = _diagonal(spectra).sum(axis=-2) / relation.sizes * relation.related
        loads = self.loads[np.arange(end), moved.argmax(axis=1)]
        series = Series.of(
            relation.features(spectra),
            (traffic, self.seconds[:end], loads),
            self.trained or known,
            rising,
        )
        # Two gauges cannot tell another lane from another gain.
        return series if relation.related.sum() > 2 else replace(series, unseen=5)

    def _diagnosis(self, relation: Relation, series: Series, change: Change, least: Values) -> Finding:
        """The fault that explains most of the change, since one bad gauge spoils the others' predictions."""
        count, earlier, window = len(self.gauges), change.earlier, change.window
        shift, limit = series.compare(change, least)
        excess = shift / limit
        changed = np.argsort(-excess)
        rows = series.extent(
            change, changed[excess[changed] > max(0.999, excess.max() / 3)], least, self.trained
        )
        # Hours that follow the first sign make the diagnosis surer, but the fault may change later on.
        seen = slice(max(window.start, rows.start), min(window.stop + 12, rows.stop))
        before, after = (self.spectra[part].sum(axis=0) for part in (earlier, seen))
        normal = relation.features(before)

        def misfit(spectra: Spectra) -> float:
            return float(np.sqrt(np.nansum(((relation.features(spectra) - normal) / limit) ** 2)))

        gains = relation.measures(after)[0] / relation.measures(before)[0]
        suspects = [
            g
            for g in np.argsort(-excess.reshape(_FEATURES, -1).max(axis=0))[:_SUSPECTS]
            if relation.related[g]
        ]
        trials: list[tuple[float, tuple[int, ...]]] = []
        for gauge in (g for g in suspects if abs(gains[g]) > 0.05):
            undo = np.where(np.arange(count) == gauge, 1 / gains[gauge], 1)
            trials.append((misfit(after * undo * undo[:, None]), (gauge,)))
        for pair in combinations(suspects, 2):
            order = np.arange(count)
            order[[*pair]] = pair[::-1]
            trials.append((misfit(after[:, order][:, :, order]), pair))
        enough = max(1.0, 0.15 * misfit(after))
        if fitting := sorted(trial for trial in trials if trial[0] < enough):
            close = [gauges for score, gauges in fitting if score < 2 * fitting[0][0] + 0.2]
            # A swap has no gain to adjust, so it is the better explanation if it fits as well.
            close = [gauges for gauges in close if len(gauges) > 1] or close
        else:
            rest = sorted((self._misfit_without(g, before, after, limit), (g,)) for g in suspects)
            close = [gauges for score, gauges in rest if score < 1.5 * rest[0][0] + 0.2]
        own = self.rows[rows.start - self.trained : rows.stop - self.trained]
        blamed, other = self._likeliest(close, gains if fitting else None, own)
        gain = float(gains[blamed[0]])
        fault: Fault = "reversed" if gain < 0 else "rescaled" if gain < 1 else "grown"
        fault = "swapped" if len(blamed) > 1 else fault if fitting else "loose"
        named = tuple(sorted(self.gauges[[*blamed]].tolist()))
        return Finding(
            fault,
            named,
            own,
            rows.stop == len(self.seconds),
            gain if len(blamed) == 1 and fitting else None,
            other,
        )

    def _misfit_without(self, gauge: int, before: Spectra, after: Spectra, limit: Values) -> float:
        kept = np.arange(len(self.gauges)) != gauge
        if kept.sum() < 2:
            return 0.0
        before, after = (spectra[:, kept][:, :, kept] for spectra in (before, after))
        relation = Relation.learn(before)
        shift = relation.features(after) - relation.features(before)
        return float(np.sqrt(np.nansum((shift / limit[np.tile(kept, _FEATURES)]) ** 2)))

    def _likeliest(
        self, close: list[tuple[int, ...]], gains: Values | None, rows: Indices
    ) -> tuple[tuple[int, ...], int | None]:
        """Two gauges alone cannot outvote each other. Then the one whose own levels moved is blamed."""
        single = [gauges[0] for gauges in close if len(gauges) == 1]
        earlier = self.rows[self.rows < rows[0]]
        if len(close[0]) > 1 or len(single) < 2:
            return close[0], None
        moved = np.zeros(len(single))
        if len(earlier):
            levels = self.history.levels[:, self.gauges[single]]
            noise, up, down = (
                np.log(
                    np.quantile(levels[name][rows] + 1e-30, q, axis=0)
                    / np.quantile(levels[name][earlier] + 1e-30, q, axis=0)
                )
                for name, q in (("noise", 0.5), ("up", 0.9), ("down", 0.9))
            )
            reversal = gains is not None and gains[single[0]] < 0
            moved = np.abs(up - down) if reversal else 4 * np.abs(noise) + np.abs(np.maximum(up, down))
        first, second = np.argsort(-moved, kind="stable")[:2]
        sure = moved[first] > 5 * moved[second] + 0.1
        return (single[first],), None if sure else int(self.gauges[single[second]])


def comparisons(history: History) -> Iterator[tuple[Comparison, np.ndarray]]:
    """For each set of gauges that were usable together: its comparison, and the rows that it alone tests."""
    sets = Counter(map(tuple, history.era.tolist()))
    for eras in map(
        np.array, dict.fromkeys([tuple(history.era[-1].tolist()), *dict(sets.most_common(_SETS))])
    ):
        gauges = np.flatnonzero(eras != UNUSABLE)
        if len(gauges) > 1:
            rows = np.flatnonzero((history.era[:, gauges] == eras[gauges]).all(axis=1))
            spectra = history.spectra[np.ix_(rows, np.arange(history.spectra.shape[1]), gauges, gauges)]
            yield (
                Comparison(
                    history, gauges, rows, spectra, history.seconds[rows], history.loads(rows, gauges)
                ),
                (history.era[rows] == eras).all(axis=1),
            )


def with_training(history: History, training: Training) -> Comparison:
    """The comparison of a sensor's inputs, in the hours that it served, with its training data."""
    gauges, rows = training.gauges, training.rows(history, training.gauges)
    octaves = min(training.spectra.shape[1], history.spectra.shape[1])
    spectra = np.concatenate(
        [training.spectra[:, :octaves], history.spectra[np.ix_(rows, np.arange(octaves), gauges, gauges)]]
    )
    seconds, loads = (
        np.append(training.seconds, history.seconds[rows]),
        np.vstack([np.outer(training.loads, np.ones(len(gauges))), history.loads(rows, gauges)]),
    )
    return Comparison(history, gauges, rows, spectra, seconds, loads, trained=len(training.seconds))
