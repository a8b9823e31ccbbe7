import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from strainwise.classifier.evaluation import NONE, Scorer, pairs


def table(*rows):
    return np.array(rows, float).reshape(-1, 3)


def test_a_worked_example():
    labelled = table((0, 1, 1), (2, 3, 1), (4, 5, 2), (6, 7, 2), (8, 9, 1))
    predicted = table((0, 1.1, 1), (2, 3, 2), (4, 5, 2), (6.6, 7.6, 2), (8, 8.5, 1), (20, 21, 1), (30, 31, 1))
    scorer = Scorer(["car", "bus", "tram"])
    scorer.add_passages(labelled, predicted, known=predicted[:, 0] < 25)
    scorer.add_samples(np.array([0, 0, 0, 1, 1, -1]), np.array([0, 0, 1, 1, 1, 1]))
    scores = scorer.scores()
    car, bus, tram = scores.per_class
    assert (car.precision, car.recall, car.f1, car.count_error) == pytest.approx((2 / 3, 2 / 3, 2 / 3, 0))
    assert (bus.precision, bus.recall, bus.f1, bus.count_error) == pytest.approx((1 / 3, 1 / 2, 0.4, 1))
    assert math.isnan(tram.f1)
    assert scores.macro_f1 == pytest.approx((2 / 3 + 0.4) / 2)
    assert (scores.missed, scores.false_alarms, scores.wrong_class) == (1, 2, 1)
    assert (scores.sample_accuracy, scores.background_share) == (4 / 5, 3 / 5)
    assert scores.confusion_table().rows[1] == ("bus", 0, 1, 0, 1)


def test_a_vehicle_cut_in_two_is_found_once_by_the_half_of_its_class():
    assert pairs(table((0, 2, 1)), table((0, 1, 2), (1, 2, 1))).tolist() == [[0, 1], [NONE, 0]]


@st.composite
def tables(draw):
    rows, clock = [], 0
    for gap, length, state in draw(
        st.lists(st.tuples(st.integers(0, 2), st.integers(1, 5), st.integers(1, 2)))
    ):
        rows.append((clock + gap, clock := clock + gap + length, state))
    return table(*rows)


@given(tables(), tables())
def test_pairs_find_as_many_as_an_optimal_assignment(labelled, predicted):
    a, b = labelled[:, None], predicted[None]
    shared = np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])
    union = np.maximum(a[..., 1], b[..., 1]) - np.minimum(a[..., 0], b[..., 0])
    hits = (2 * shared >= union) & (a[..., 2] == b[..., 2])
    paired = pairs(labelled, predicted)
    for side, rows in zip(paired.T, (labelled, predicted), strict=True):
        assert sorted(side[side != NONE]) == list(range(len(rows)))
    found = sum(hits[i, j] for i, j in paired if NONE not in (i, j))
    assert found == hits[linear_sum_assignment(hits, maximize=True)].sum()
