import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import strainwise as sw
from strainwise.simulate.posters import Poster

pytestmark = pytest.mark.filterwarnings("ignore::strainwise.StrainwiseWarning")


def outside(values, low, high):
    """The share of the power beyond a band in Hz."""
    power, hertz = np.abs(np.fft.rfft(values)) ** 2, np.fft.rfftfreq(len(values), 0.01)
    return power[(hertz < low) | (hertz > high)].sum() / power.sum()


@pytest.mark.slow
@settings(max_examples=12)
@given(
    level=st.floats(0.3, 6),
    low=st.floats(-3, -0.5),
    high=st.floats(0.5, 3),
    rate=st.floats(20, 300),
    faded=st.booleans(),
)
def test_the_written_samples_keep_the_limits(linear, frf, tmp_path_factory, level, low, high, rate, faded):
    target, path = (
        linear.play(linear.drive(samples=500, level=level, faded=faded)),
        tmp_path_factory.mktemp("d"),
    )
    sw.next_drive(frf, target, limit={"left": (low, high)}, max_rate={"left": rate}).save(
        path / "a.drv", int16=True
    )
    left, right = linear.table(sw.read(path / "a.drv")).T
    trained = linear.drive(0, 8200, 1.0, faded=False)["right"]
    assert (len(left), left[0], left[-1], right[0], right[-1]) == (500, 0, 0, 0, 0)
    assert low <= left.min() < left.max() <= high
    assert trained.min() <= right.min() < right.max() <= trained.max()
    assert np.abs(np.diff(left)).max() * 100 <= rate
    assert np.abs(np.diff(right)).max() <= np.abs(np.diff(trained)).max()
    assert max(outside(left, 0, 22), outside(right, 0, 22)) < 5e-3


@pytest.mark.slow
def test_a_band_holds_for_later_drives_too(bench, model, target, played):
    drives, responses, _ = played
    for runs in (0, 2):
        result = sw.next_drive(model, target, drives=drives[:runs], responses=responses[:runs], band=(3, 10))
        assert outside(result.drive["left"], 2.8, 10.2) < 5e-3
        assert {part.cause for part in result.unreachable} >= {
            "above the drives' band",
            "below the drives' band",
        }


@pytest.mark.slow
def test_a_preloaded_rig_rests_at_its_preload(linear):
    rig = type(linear)(preload=20)
    target = rig.play(rig.drive())
    result = sw.next_drive(rig.fit(), target)
    assert result.drive["left"][[0, -1]] == pytest.approx(20, abs=0.1)
    assert rig.error(rig.play(result.drive), target) < 0.02


def test_a_drive_from_another_program_is_brought_to_rest(bench, model, target):
    theirs = bench.drive(faded=False)
    result = sw.next_drive(model, target, drives=theirs, responses=bench.play(theirs))
    assert not bench.table(result.drive)[[0, -1]].any()
    assert bench.error(bench.play(result.drive), target) < 0.03


def test_the_first_run_is_lower_the_worse_the_model_or_as_asked(linear, frf, bench, model, target):
    def level(rig, model, **settings):
        target = rig.play(rig.drive())
        return rig.play(sw.next_drive(model, target, **settings).drive)["speed"].std() / target["speed"].std()

    assert level(bench, model) < level(linear, frf) - 0.02 < 0.98
    assert level(linear, frf, first_level=0.5) == pytest.approx(0.5, abs=0.01)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::strainwise.StrainwiseWarning")
def test_a_model_that_misses_much_of_the_rig_still_spares_the_specimen():
    rig = Poster.draw(121, 1)  # It is often on its stops, and at its rate limit.
    model, target = sw.VirtualSensor.fit(rig.noise(), rig.drives, rig.responses, method="frf"), rig.target()
    drives, responses = [], []
    for _ in range(6):
        drives.append((result := sw.next_drive(model, target, drives=drives, responses=responses)).drive)
        responses.append(rig.play(result.drive))
    highest = [run.damage_range[1] for run in result.runs]
    assert model.least_squares_validation.nrmse > 0.4
    assert (highest[0] < 1, max(highest) < 1.3) == (True, True)
    assert result.runs[-1].error < result.runs[0].error / 2


def test_a_reachable_target_has_nothing_out_of_reach(played):
    assert (played[2].unreachable, played[2].cautions) == ((), ())


def test_a_tone_above_the_band_is_named_with_its_channel_and_time(linear, frf):
    target, time = linear.play(linear.drive()), np.arange(1500) / 100
    tone = 0.5 * np.sin(2 * np.pi * 35 * time) * np.exp(-(((time - 8) / 1.0) ** 4))
    with pytest.warns(sw.StrainwiseWarning, match="Out of reach.*'force'"):
        result = sw.next_drive(frf, linear.recording({n: target[n] + tone * (n == "force") for n in target}))
    (part,) = result.unreachable
    assert (part.channel, part.cause) == ("force", "above the drives' band")
    assert (part.start, part.end, part.low, part.high) == pytest.approx((6.8, 9.2, 35, 35), abs=0.6)
    assert outside(result.drive["left"], 0, 21) < 1e-4


def test_a_load_beyond_a_limit_is_named(linear, frf):
    drive = linear.drive()
    bump = 8 * np.exp(-(((np.arange(1500) - 600) / 30) ** 2))
    result = sw.next_drive(frf, linear.play({"left": drive["left"] + bump, "right": drive["right"]}))
    assert {part.cause for part in result.unreachable} == {"amplitude limit of left"}
    assert all(4.8 < part.start < 6 < part.end < 7.2 for part in result.unreachable), result.shortfalls()


def test_a_target_that_begins_in_motion_is_met_after_the_ramp(linear, frf):
    whole = linear.play(linear.drive(samples=2000))
    target = linear.recording({name: whole[name][300:1700] for name in whole})
    result = sw.next_drive(frf, target)
    errors = (linear.table(linear.play(result.drive)) - linear.table(target)) / linear.table(target).std(0)
    assert errors[30:-30].std() < 0.02
    assert "the drive starts at rest" in {part.cause for part in result.unreachable}
    assert all(part.end < 1 or part.start > 13 for part in result.unreachable), result.shortfalls()


def test_channels_that_contradict_each_other_never_get_more_damage_than_their_targets(linear, frf):
    target = linear.play(linear.drive())
    halved = linear.recording({name: target[name] * (0.5 if name == "speed" else 1) for name in target})
    _, _, result = linear.iterate(frf, halved, 3)
    assert max(run.damage_range[1] for run in result.runs) < 1.2
    assert "together with the other channels" in result.unreachable[0].cause
    assert (result.stop, "met" in result.headline()) == (True, False)


def test_an_offset_that_no_drive_holds_is_named_and_not_chased(linear, frf):
    target = linear.play(linear.drive())
    result = sw.next_drive(frf, linear.recording({n: target[n] + 9.81 * (n == "speed") for n in target}))
    assert [(part.channel, "offset" in part.cause) for part in result.unreachable] == [("speed", True)]
    assert linear.error(linear.play(result.drive), target) < 0.02


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"band": (30, 40)}, "excited from 0 to 20"),
        ({"band": (5, 2)}, "LOW < HIGH"),
        ({"limit": {"lfet": 1}}, "Did you mean 'left'"),
        ({"limit": {"left": (1, 2)}}, "enclose the level"),
        ({"limit": {"left": float("nan")}}, "enclose the level"),
        ({"max_rate": {"left": 0}}, "above 0"),
        ({"weight": {"force": -1}}, "0 or more"),
        ({"weight": dict.fromkeys(["force", "strain", "speed"], 0)}, "one must be above 0"),
        ({"first_level": 90}, "at most 1"),
    ],
)
def test_bad_settings_are_refused(frf, target, settings, message):
    with pytest.raises(sw.StrainwiseError, match=message):
        sw.next_drive(frf, target, **settings)
