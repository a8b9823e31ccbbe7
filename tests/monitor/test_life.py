import numpy as np
import pytest

from strainwise.monitor.life import YEAR, remaining_life

MONDAY = 4 * 24  # 5 January 1970
WEEK = MONDAY + np.arange(168)
RATE = 0.01 / YEAR


def life(hours=WEEK, seconds=3600.0, rate=RATE, missing=0.0, **options):
    seconds = np.broadcast_to(seconds, len(hours))
    return remaining_life(hours, seconds, rate * seconds, missing=missing, **options)


def test_steady_traffic_with_prior_damage():
    found = life(prior=0.25)
    assert found.years == pytest.approx(75 - 7 / 365.25)
    assert found.interval == pytest.approx((found.years, found.years))


def test_availability_does_not_change_the_life():
    assert life(seconds=360.0, missing=168 * 3240).years == pytest.approx(life().years)


def test_growth_uses_up_exactly_what_is_left():
    found = life(growth=0.03)
    years = np.linspace(0, found.years, 10_001)
    assert found.consumed + np.trapezoid(0.01 * 1.03**years, years) == pytest.approx(1)


def test_busy_hours_that_were_recorded_more_do_not_weigh_more():
    busy = (WEEK % 24 >= 6) & (WEEK % 24 < 18) & (WEEK < MONDAY + 120)
    found = life(seconds=np.where(busy, 3600.0, 600.0), rate=np.where(busy, RATE, 0))
    assert found.damage_per_year == pytest.approx(0.01 * 60 / 168)


@pytest.mark.parametrize(
    ("hours", "words"), [(WEEK[:144], "Sunday"), (WEEK[WEEK % 24 != 3], "03:00 to 04:00")]
)
def test_no_figure_until_every_weekday_and_hour_is_covered(hours, words):
    found = life(hours)
    assert found.years is None
    assert words in found.why_none


def test_a_few_samples_do_not_cover_an_hour():
    assert life(seconds=np.where(WEEK % 24 == 3, 0.05, 3600)).years is None


def test_short_stretches_over_a_week_are_enough():
    assert life(WEEK[::7], seconds=30.0).damage_per_year == pytest.approx(0.01)


def test_zero_damage_is_not_infinite_life_and_none_left_is_zero():
    assert life(rate=0.0).years is None
    assert life(prior=1.2).years == 0


def test_the_sensors_interval_widens_the_interval():
    assert life(factors=(0.8, 1.25)).interval == pytest.approx((80, 125), rel=1e-3)


def test_the_interval_covers_the_truth_about_as_often_as_it_says():
    rng, hours = np.random.default_rng(0), MONDAY + np.arange(28 * 24)
    rates = (RATE * rng.gamma(8, 1 / 8, 28).repeat(24) for _ in range(100))
    intervals = np.array([life(hours, rate=rate).interval for rate in rates])
    assert 0.83 <= np.mean((intervals[:, 0] < 100) & (intervals[:, 1] > 100)) <= 0.99
