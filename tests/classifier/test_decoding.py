import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from strainwise.classifier.decoding import Decoder

DECODER = Decoder([2.0, 2.0])


def scores(states, halves=None):
    """A letter for each step's likeliest state, and one for its half: early or late."""
    table = np.full((len(states), 4), 0.02, np.float32)
    table[np.arange(len(states)), [".ab".index(letter) for letter in states]] = 0.96
    table[:, 3] = [{"e": 0.03, "l": 0.97, ".": 0.5}[letter] for letter in halves or "." * len(states)]
    return table


@pytest.mark.parametrize(
    ("states", "halves", "expected"),
    [
        ("..aaaaaa..", "..eeelll..", [(2, 8, 1)]),
        ("..aaabaaa..", "..eee.lll..", [(2, 9, 1)]),
        ("..aaa.aaa..", "..eee.lll..", [(2, 9, 1)]),
        ("....a.....", None, []),
        (".aaaaaaaaaaaa.", ".eeellleeelll.", [(1, 7, 1), (7, 13, 1)]),
        (".aaaaaa.aaaaaa.", ".eeelll.eeelll.", [(1, 7, 1), (8, 14, 1)]),
        (".aaaaaabbbbbb.", None, [(1, 7, 1), (7, 13, 2)]),
        ("aaa....bbb", "lll....eee", [(0, 3, 1), (7, 10, 2)]),
        (".", None, []),
    ],
    ids=[
        "one vehicle",
        "a flicker of another class",
        "a lull between axles",
        "a blip",
        "two that touch",
        "two that are close",
        "two classes that touch",
        "cut by the ends",
        "one step",
    ],
)
def test_passages(states, halves, expected):
    table, _ = DECODER.passages(scores(states, halves))
    assert list(map(tuple, table.tolist())) == expected


def test_a_vehicle_in_doubt_gets_one_class_and_a_low_confidence():
    table = scores(".aaaaaaaa.", ".eee..lll.")
    table[1:6, 1:3], table[6:9, 1:3] = (0.7, 0.28), (0.3, 0.68)
    found, confidences = DECODER.passages(table)
    assert found.tolist() == [[1, 9, 1]]
    assert confidences[0] == pytest.approx(0.55)


@given(st.integers(1, 200), st.integers(0, 1000))
def test_passages_are_ordered_apart_and_inside(steps, seed):
    random = np.random.default_rng(seed)
    table = np.c_[random.dirichlet([0.1] * 3, steps), random.random(steps)].astype(np.float32)
    found, confidences = DECODER.passages(table)
    assert (np.diff(np.r_[0, found[:, :2].ravel(), steps]) >= 0).all()
    assert (found[:, 1] > found[:, 0]).all()
    assert ((confidences > 0) & (confidences < 1)).all()


def test_calibration_recovers_the_true_odds():
    random = np.random.default_rng(0)
    logits = random.normal(2, 2, 20_000)
    right = random.random(len(logits)) < 1 / (1 + np.exp(-(0.5 * logits - 1)))
    calibrated = DECODER.calibrated(1 / (1 + np.exp(-logits)), right)
    assert (calibrated.slope, calibrated.intercept) == pytest.approx((0.5, -1), abs=0.06)


def test_a_few_right_answers_do_not_make_it_certain():
    calibrated = DECODER.calibrated(np.full(4, 0.96), np.ones(4, bool))
    assert 0.8 < calibrated.passages(scores("..aaaaaa.."))[1][0] < 0.96
