from collections import Counter
from functools import reduce
from operator import add

import numpy as np
import pytest
import rainflow as reference
from hypothesis import given
from hypothesis import strategies as st

from strainwise import StrainwiseError
from strainwise.fatigue import pseudo_damage, rainflow

levels = st.lists(st.integers(-4, 4), max_size=200)


def rows(cycles):
    columns = (cycles.start, cycles.end, cycles.range, cycles.mean, cycles.count)
    return sorted(zip(*(column.tolist() for column in columns), strict=True))


def matrix(entries):
    counts = Counter()
    for size, mean, count in entries:
        counts[size, mean] += count if size else 0
    return +counts


@pytest.mark.parametrize(
    ("signal", "expected"),
    [
        ([-2, 1, -3, 5, -1, 3, -4, 4, -2], {3: 0.5, 4: 1.5, 6: 0.5, 8: 1, 9: 0.5}),
        ([0, 6, 1, 4, -2], {3: 1, 6: 0.5, 8: 0.5}),
        ([0, 0, 5, 5, 5, 1, 1, 5, 5, 0, 0], {4: 1, 5: 1}),
        ([0, 10, 4, 6, 4], {2: 1, 6: 0.5, 10: 0.5}),
        ([0, 1, 2, 5], {5: 0.5}),
        ([3, 3, 3], {}),
        ([7], {}),
        ([], {}),
    ],
)
def test_known_counts(signal, expected):
    assert rainflow(signal).table() == expected


def test_repeated_block_and_rule_names():
    repeated = rainflow([0, 10, 4, 6, 4], residue="repeat")
    assert repeated.table() == {2: 1, 10: 1}
    assert "repeating" in repeated.rule
    assert "half cycles" in rainflow([0, 1]).rule


@given(levels)
def test_repeated_block_is_what_one_more_repeat_adds(signal):
    added = Counter(rainflow(signal * 3).table())
    added.subtract(rainflow(signal * 2).table())
    assert rainflow(signal, residue="repeat").table() == +added


def test_consecutive_files_keep_the_cycle_between_them():
    assert (rainflow([0, 2, 0]) + rainflow([10, 12, 10])).table() == {2: 1.5, 12: 0.5}


@pytest.mark.parametrize("length", [3, 63, 64, 65, 66, 129, 20_000])
@pytest.mark.parametrize("kind", ["noise", "plateaus", "beats", "walk"])
def test_agrees_with_an_independent_astm_count(kind, length):
    noise = np.random.default_rng(length).normal(size=length)
    signal = {
        "noise": noise,
        "plateaus": np.round(noise).repeat(50)[: 3 * length],
        "beats": np.round(99 * np.sin(np.arange(length)) * np.sin(np.arange(length) / 300)),
        "walk": np.round(noise.cumsum()),
    }[kind]
    cycles = rainflow(signal)
    expected = matrix(row[:3] for row in reference.extract_cycles(signal))
    assert matrix(zip(cycles.range, cycles.mean, cycles.count, strict=True)) == expected
    assert np.array_equal(np.abs(signal[cycles.start] - signal[cycles.end]), cycles.range)
    assert pseudo_damage(signal, 4.5) == pytest.approx(sum(n * r**4.5 for (r, _), n in expected.items()))


@given(levels)
def test_a_cut_at_any_index_changes_nothing(signal):
    whole = rows(rainflow(signal))
    for cut in range(len(signal) + 1):
        assert rows(rainflow(signal[:cut]) + rainflow(signal[cut:])) == whole


def test_many_pieces_merge_to_the_whole_with_its_indices():
    rng = np.random.default_rng(0)
    signal = np.round(2 * rng.normal(size=30_000))
    pieces = np.split(signal, np.sort(rng.integers(0, len(signal), 40)))
    assert rows(reduce(add, map(rainflow, pieces))) == rows(rainflow(signal))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("index", [0, 1, 64, 65, 199])
def test_a_value_that_is_not_finite_is_an_error(bad, index):
    signal = np.zeros(200)
    signal[index] = bad
    with pytest.raises(StrainwiseError, match=f"Sample {index} "):
        rainflow(signal)


def test_counting_across_missing_values_keeps_the_indices():
    cycles = rainflow([0, 5, np.nan, -5, 0], missing="skip")
    assert rows(cycles) == [(0, 1, 5, 2.5, 0.5), (1, 3, 10, 0, 0.5), (3, 4, 5, -2.5, 0.5)]
    with pytest.raises(StrainwiseError, match="Sample 1 "):
        rainflow(np.ma.masked_equal([0, -999, 1], -999))


@pytest.mark.parametrize("signal", [np.zeros(100_000), np.tile([0.0, 1], 50_000), np.tile([1.0, 0], 50_000)])
def test_residue_stays_small_on_dead_and_constant_amplitude_signals(signal):
    assert len(rainflow(signal).residue) <= 4


def test_equivalent_range():
    assert rainflow([0, 100, 0, 100, 0]).equivalent_range(slope=3, cycles=16) == pytest.approx(50)
