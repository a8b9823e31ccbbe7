import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from strainwise import Recording, StrainwiseError, StrainwiseWarning, io
from strainwise.io.clock import UnevenClockError, fit_clock, stated_rate


@pytest.mark.parametrize("rate", [0.25, 1 / 600, 31.25, 100, 256, 300, 600, 800, 960, 1024, 1200, 2048, 4800])
@pytest.mark.parametrize("decimals", [3, 4, 6, 12])
def test_rounded_times_give_the_round_rate_and_no_gap(rate, decimals):
    clock = fit_clock([np.round(17 + np.arange(30_000) / rate, decimals)])
    assert (clock.rate, clock.starts, clock.stray) == (rate, ((0, 17.0),), 0)


def test_whole_second_stamps_on_fast_samples():
    assert fit_clock([np.floor(0.37 + np.arange(60_000) / 100)]).rate == 100


def test_coarse_stamps_on_a_short_record():
    assert fit_clock([np.floor(0.9 + np.arange(400) / 128)]).rate == 128
    with pytest.raises(UnevenClockError, match="too few digits"):
        fit_clock([np.floor(0.5 + np.arange(500) / 600)])


def test_single_precision_times():
    clock = fit_clock([(np.arange(720_000) / 200).astype(np.float32).astype(float)])
    assert (clock.rate, len(clock.starts)) == (200, 1)


@pytest.mark.parametrize("jitter", [0.05, 0.2, 0.4])
def test_jitter_is_accepted(jitter):
    times = (np.arange(20_000) + np.random.default_rng(0).uniform(-jitter, jitter, 20_000)) / 50
    clock = fit_clock([times])
    assert (clock.rate, len(clock.starts)) == (50, 1)


def test_one_late_row_is_no_gap():
    times = np.arange(1000) / 100
    times[500] += 0.008
    assert len(fit_clock([times]).starts) == 1


@pytest.mark.parametrize("lost", [1, 30, 300])
def test_lost_rows_are_gaps_not_a_lower_rate(lost):
    kept = np.delete(np.arange(5000), np.random.default_rng(lost).choice(4998, lost, replace=False) + 1)
    clock = fit_clock([np.round(kept / 100, 2)])
    assert clock.rate == 100
    assert [row for row, _ in clock.starts[1:]] == (np.flatnonzero(np.diff(kept) > 1) + 1).tolist()


@pytest.mark.parametrize("resumed", [0.0, 0.9])
def test_a_clock_that_runs_backwards_or_stands_starts_a_stretch(resumed):
    clock = fit_clock([np.concatenate([np.arange(10) / 10, resumed + np.arange(10) / 10])])
    assert (clock.rate, clock.starts) == (10, ((0, 0.0), (10, resumed)))


@given(st.lists(st.integers(8188, 8220), max_size=8), st.sets(st.integers(8185, 8215), max_size=4))
def test_blocks_do_not_matter(cuts, gaps):
    steps = np.full(8220, 0.01)
    steps[list(gaps)] = 0.05
    times = np.cumsum(steps)
    whole = fit_clock([times])
    assert fit_clock(part for part in np.split(times, sorted(cuts)) if len(part)) == whole
    assert [row for row, _ in whole.starts[1:]] == sorted(gaps)


@pytest.mark.parametrize("later", [0.005, 0.0125, 0.02])
def test_a_change_of_rate_is_not_averaged(later):
    with pytest.raises(UnevenClockError):
        fit_clock([np.cumsum([0.01] * 10_000 + [later] * 10_000)])


def test_an_uneven_clock_needs_a_rate(saved):
    times = np.cumsum(np.random.default_rng(0).exponential(1, 500) ** 3)
    path = saved("time,a\n" + "".join(f"{time},1\n" for time in times))
    with pytest.raises(StrainwiseError, match=r"times of .a. cannot be used.*rate="):
        io.read(path)
    with pytest.warns(StrainwiseWarning, match="taken as evenly spaced"):
        assert io.read(path, rate=7).rate == 7


@pytest.mark.parametrize(
    ("step", "rate"),
    [
        ("0.000977", 1024),
        ("1.52588E-05", 65536),
        ("0,003000", 1 / 0.003),
        ("4", 0.25),
        ("0.0016384", 1 / 0.0016384),
    ],
)
def test_steps_in_headers(step, rate):
    assert stated_rate(step) == pytest.approx(rate, rel=1e-5)


def timed(times, heading="time"):
    return f"{heading},a\n" + "".join(f"{time},1\n" for time in times)


@pytest.mark.parametrize(("first", "last"), [(0.05, 0.05), (0.02, 0.1), (0.1, 0.14), (0.13, 0.01)])
def test_part_of_a_step_at_either_end_does_not_change_the_rate(first, last, saved):
    channel = io.read(saved(timed(np.cumsum([1, first, *[0.1] * 9, last]).round(3)))).channels[0]
    assert (channel.rate, len(channel.values), len(channel.starts)) == (10, 12, 1)


@pytest.mark.parametrize("rows", [9, 60, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_steps_at_random_give_no_rate(rows, seed, saved):
    with pytest.raises(StrainwiseError, match=r"uneven|rate changes"):
        io.read(saved(timed(np.cumsum(0.3 * 13 ** np.random.default_rng(seed).random(rows)))))


@pytest.mark.parametrize(
    ("first", "step"), [(0, 200), (40_000, 10), (0, 5), (1_000_000_000, 200), (0, 7.8125)]
)
def test_a_time_that_may_count_milliseconds_needs_the_rate(first, step, saved):
    path = saved(timed(first + step * np.delete(np.arange(100), range(40, 50))))
    with pytest.raises(StrainwiseError, match=f"{1000 / step:g} Hz if it counts milliseconds.*rate="):
        io.read(path)
    fast = io.read(path, rate=1000 / step)
    assert (fast.origin, fast.start) == (pytest.approx(first / 1000), None)
    assert fast.channels[0].starts == ((0, 0), (40, pytest.approx(step / 20)))
    assert io.read(path, rate=1 / step).origin == first


def test_small_steps_are_seconds_unless_they_would_fill_days(saved):
    for first, step in ((0, 1), (0, 4), (0, 30), (0, 600), (1_710_511_200, 10)):
        assert io.read(saved(timed(first + step * np.arange(1024)))).rate == pytest.approx(1 / step)
    assert io.read(saved(timed(200 * np.arange(9), "time [s]"))).rate == 0.005
    with pytest.raises(StrainwiseError, match="250 Hz if it counts milliseconds"):
        io.read(saved(timed(4 * np.arange(30_000))))


def test_our_own_slow_files_state_their_unit(tmp_path):
    slow = Recording.from_arrays({"a": [1, 3, 2]}, 0.1)
    assert Recording.from_pandas(slow.to_pandas()).rate == 0.1
    for name in ("a.csv", "a.parquet"):
        io.write(slow, tmp_path / name)
        assert io.read(tmp_path / name).rate == 0.1
