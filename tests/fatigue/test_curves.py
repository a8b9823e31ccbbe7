import numpy as np
import pytest
import rainflow as reference

from strainwise import StrainwiseError
from strainwise.fatigue import SNCurve, multi_rain, multi_rain_ratio, pseudo_damage, rainflow
from strainwise.fatigue.multirain import unit_directions
from strainwise.fatigue.spectrum import condense
from strainwise.fatigue.stress import MeanStress


def test_the_curve_takes_ranges_not_amplitudes():
    curve = SNCurve.parse("m=3,range=100,cycles=2e6")
    assert curve.damage(rainflow([0, 100, 0, 100, 0])) == pytest.approx(1e-6)


def test_en1993_direct_stress():
    curve = SNCurve.en1993(71)
    knee, cutoff = curve.range_at(5e6), curve.range_at(1e8)
    assert (round(knee, 1), round(cutoff, 1)) == (52.3, 28.7)
    endured = 1 / curve.damage_of_ranges([142, 71, knee, 40, cutoff])
    assert endured == pytest.approx([2.5e5, 2e6, 5e6, 5e6 * (knee / 40) ** 5, 1e8])
    assert curve.damage_of_ranges([28.7, 0]).tolist() == [0, 0]


def test_en1993_shear_has_one_slope_to_its_cutoff():
    curve = SNCurve.parse("EN1993-shear: 100")
    assert round(curve.range_at(1e9), 1) == 45.7
    assert 1 / curve.damage_of_ranges([200, 50]) == pytest.approx([2e6 / 32, 2e6 * 32])


def test_partial_factors_move_the_cutoff_too():
    factored = SNCurve.en1993(71, gamma_mf=1.35, gamma_ff=1.1).damage_of_ranges([20, 80])
    assert factored == pytest.approx(SNCurve(3, 71 / 1.35, 2e6, 5e6, 5, 1e8).damage_of_ranges([22, 88]))
    assert factored[0] > 0


@pytest.mark.parametrize(
    "text", ["en1993:71", "m=3,range=71,cycles=2000000,knee=5000000,m2=5,cutoff=100000000"]
)
def test_spellings_of_one_curve(text):
    curve, ranges = SNCurve.parse(text), np.arange(0, 200, 3.0)
    assert str(curve) == text
    assert np.array_equal(curve.damage_of_ranges(ranges), SNCurve.en1993(71).damage_of_ranges(ranges))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "en1993",
        "en1993:-71",
        "en1993:nan",
        "m=3,range=100",
        "m=3,amplitude=100,cycles=2e6",
        "m=3,m=5,range=100,cycles=2e6",
        "m=3,range=100,cycles=2e6,knee=5e6",
        "m=3,range=100,cycles=2e6,cutoff=28.7",
    ],
)
def test_faulty_curves_are_refused(text):
    with pytest.raises(StrainwiseError, match="S-N curve"):
        SNCurve.parse(text)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("none", [100, 100]),
        ("goodman:500", [125, 100]),
        ("gerber:500", [100 / 0.96, 100]),
        ("swt", [2 * 7500**0.5, 0]),
    ],
)
def test_mean_stress(rule, expected):
    assert MeanStress.parse(rule).correct(np.array([100.0, 100]), np.array([100.0, -100])) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("slope", [3, 5, 10])
def test_a_condensed_spectrum_keeps_the_damage(slope):
    ranges = np.random.default_rng(0).rayleigh(size=100_000)
    few, counts, _ = condense(ranges, np.ones(len(ranges)))
    assert len(few) < 450
    assert counts.sum() == len(ranges)
    assert counts @ few**slope == pytest.approx((ranges**slope).sum(), rel=1e-3)


@pytest.mark.parametrize("channels", [1, 2, 3, 5])
def test_multi_rain_is_the_worst_direction(channels):
    runs = list(np.random.default_rng(channels).normal(size=(2, 150, channels)))
    directions = unit_directions(channels, 20)
    damage = [sum(n * r**5 for run in runs for r, n in reference.count_cycles(run @ d)) for d in directions]
    assert np.linalg.norm(directions, axis=1) == pytest.approx(1)
    assert multi_rain(runs, directions=20) == pytest.approx(max(damage))


@pytest.mark.parametrize("axis", [(0.6, -0.8), (2 / 3, -1 / 3, 2 / 3)])
def test_multi_rain_finds_a_proportional_load(axis):
    load = np.random.default_rng(0).normal(size=500)
    assert multi_rain(np.outer(load, axis)) == pytest.approx(pseudo_damage(load), rel=0.02)


def test_the_ratio_weighs_channels_alike_unless_they_share_a_unit():
    measured = np.random.default_rng(0).normal(size=(2000, 2)) * [1000, 1]
    assert multi_rain_ratio(1.1 * measured, measured) == pytest.approx(1.1**5)
    assert multi_rain_ratio(measured * [1, 2], measured, ["N", "N"]) == pytest.approx(1, abs=0.01)
    assert multi_rain_ratio(measured * [1, 2], measured, ["N", "mm"]) > 20
    with pytest.raises(StrainwiseError, match="missing"):
        multi_rain_ratio(measured * np.nan, measured)
