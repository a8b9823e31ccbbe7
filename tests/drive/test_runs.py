from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import resample

import strainwise as sw


@pytest.fixture
def again(bench, model, target, played):
    """The third round, with each channel of the second response changed by a function."""

    def result(change):
        drives, (first, second), _ = played
        changed = bench.recording({name: change(name, second[name].copy()) for name in second})
        return sw.next_drive(model, target, drives=drives, responses=[first, changed])

    return result


@pytest.fixture
def distance(bench, played):
    """Of a result's drive from that of the clean files."""
    clean = bench.table(played[2].drive)
    return lambda result: np.std(bench.table(result.drive) - clean) / clean.std()


@pytest.mark.slow
@pytest.mark.parametrize(("early", "long"), [(137, 0), (3, 900), (-60, 0), (0, -200), (-1, 1)])
def test_a_response_is_found_wherever_it_lies_in_its_file(again, distance, early, long):
    def moved(_, values):
        padded = np.pad(values, 1000, "edge") + 1e-3 * values.std() * np.random.default_rng(0).normal(
            size=3500
        )
        return padded[1000 - early : 2500 + long]

    result = again(moved)
    assert result.runs[1].delay == early / 100
    assert result.runs[1].recorded == pytest.approx(1 + (min(early, 0) + min(long, 0)) / 1500)
    assert distance(result) < 0.01


@pytest.mark.parametrize("stretch", [0, 2])
def test_a_logger_with_its_own_clock_is_aligned_between_samples(again, distance, stretch):
    def logged(_, values):
        return resample(np.pad(values, 250, "edge"), 10 * (2000 + stretch))[4::10]

    result = again(logged)
    assert result.runs[1].delay == pytest.approx(2.496 + stretch / 800, abs=5e-4)
    assert distance(result) < 0.005


@pytest.mark.parametrize(("value", "kind"), [(-9999, "marker"), (-1e6, "marker"), (5e4, "spike")])
def test_a_false_sample_is_left_out(again, distance, played, value, kind):
    def spoilt(name, values):
        values[700] = value if name == "strain" else values[700]
        return values

    with pytest.warns(sw.StrainwiseWarning, match=f"'strain': .*{kind}"):
        result = again(spoilt)
    assert result.runs[1].damage_range == pytest.approx(played[2].runs[1].damage_range, abs=0.01)
    assert distance(result) < 0.002


def test_a_re_zeroed_gauge_does_not_move_the_drive(again, distance):
    with pytest.warns(sw.StrainwiseWarning, match="re-zero: 'force' by -5"):
        assert distance(again(lambda name, values: values - 5 * (name == "force"))) < 0.005


def test_units_and_the_order_of_channels_do_not_matter(bench, model, target, played, distance):
    def converted(recording, name, unit, factor):
        own = recording.channel(name)
        others = [channel for channel in recording.channels[::-1] if channel is not own]
        return sw.Recording((*others, replace(own, values=own.values * factor, unit=unit)))

    drives = [converted(own, "left", "m", 1e-3) for own in played[0]]
    wanted, *responses = (converted(own, "force", "N", 1e3) for own in (target, *played[1]))
    assert distance(sw.next_drive(model, wanted, drives=drives, responses=responses)) < 1e-3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda name, values: values[:500], "covers only 33% of the drive"),
        (lambda name, values: values[::-1], "does not follow that drive|covers only"),
        (lambda name, values: values * (-1 if name == "speed" else 1), "'speed' .* gain of -1.*polarity"),
        (lambda name, values: values * (1000 if name == "force" else 1), "'force' .*unit"),
        (lambda name, values: values * (name != "strain"), "'strain' .* gain of 0"),
        (lambda name, values: values + 2e4 * (name == "strain") * (np.arange(1500) > 900), "jumps at 9.0"),
    ],
)
def test_a_response_that_cannot_be_used_is_refused(again, change, message):
    with pytest.raises(sw.StrainwiseError, match=message):
        again(change)


def test_files_that_do_not_belong_together_are_refused(bench, model, target, played):
    drives, responses, _ = played
    for given, message in [
        ((drives, responses[::-1]), "swapped"),
        ((drives, responses[:1] * 2), "the same response"),
        ((drives, responses[:1]), "one response for each drive"),
        ((drives[:1], bench.play(bench.drive(seed=5))), "does not follow that drive"),
        ((bench.drive(samples=1400), responses[0]), "1400 whole samples, and the target has 1500"),
        ((drives[0], bench.play(drives[0], 0.5)), "only 5.% .* full span"),
        ((responses, drives), "no channel 'left'"),
    ]:
        with pytest.raises(sw.StrainwiseError, match=message):
            sw.next_drive(model, target, drives=given[0], responses=given[1])


def test_after_a_worse_run_the_next_goes_back_to_the_best_with_half_the_step(bench, model, target, played):
    (best, second), (response, _), _ = played
    worse = replace(best, channels=tuple(replace(own, values=0.8 * own.values) for own in best.channels))
    result = sw.next_drive(model, target, drives=[best, worse], responses=[response, bench.play(worse)])
    assert (result.best, result.step, "goes back to run 1" in result.headline()) == (1, 0.5, True)
    full, half = (bench.table(own) - bench.table(best) for own in (second, result.drive))
    assert np.std(half - full / 2) < 0.05 * full.std()


def test_a_drive_that_is_played_again_does_not_halve_the_step(model, target, played):
    drive, response = played[0][0], played[1][0]
    assert sw.next_drive(model, target, drives=[drive] * 2, responses=[response] * 2).step == 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::strainwise.StrainwiseWarning")
@pytest.mark.parametrize("gain", [0.7, 1.4, 2.3])
def test_a_rig_that_is_softer_or_stiffer_than_its_model_converges(linear, frf, gain):
    target = linear.play(linear.drive())
    _, _, result = linear.iterate(frf, target, 5, lambda drive: linear.play(drive, gain))
    assert result.runs[-1].error < 0.02
    assert max(run.damage_range[1] for run in result.runs[1:]) < 1.3


def test_a_changed_specimen_is_told_and_followed_only_once_it_is_confirmed(bench, model, target, played):
    drives, responses, third = [*played[0]], [*played[1]], played[2].drive

    def after(drive, gain):
        drives.append(drive), responses.append(bench.play(drive, gain))
        return sw.next_drive(model, target, drives=drives, responses=responses)

    with pytest.warns(sw.StrainwiseWarning, match="Run 3 does not agree with run 2.*Inspect the specimen"):
        result = after(third, 0.8)
    assert (result.best, result.stop, result.runs[2].used) == (2, False, False)
    with pytest.warns(sw.StrainwiseWarning, match="since run 3"):
        result = after(result.drive, 0.8)
    assert bench.error(bench.play(result.drive, 0.8), target) < 0.1  # from 0.21
    del drives[3], responses[3]
    assert [run.used for run in after(third, 1).runs] == [True, True, False, True]


def test_a_run_with_the_old_drive_is_not_taken_for_the_new_one(bench, model, target, played):
    drives, (first, _), _ = played
    with pytest.warns(sw.StrainwiseWarning, match="the right drive was played"):
        result = sw.next_drive(model, target, drives=drives, responses=[first, bench.play(drives[0], 1.0001)])
    assert bench.play(result.drive)["force"].std() < target["force"].std()


def test_it_says_when_to_stop(bench, model, target, played):
    assert not sw.next_drive(model, target, drives=played[0][0], responses=played[1][0]).stop
    result = bench.iterate(model, target, 3)[2]
    assert result.headline().startswith("Stop: the target is met. Test with drive 3")


def test_a_target_with_a_fault_gives_the_clean_drive_or_is_refused(bench, model, target, played):
    def first(rows, value, **settings):
        strain = target["strain"].copy()
        strain[rows] = value
        faulty = bench.recording({name: target[name] for name in target} | {"strain": strain})
        return bench.table(sw.next_drive(model, faulty, **settings).drive)

    with pytest.warns(sw.StrainwiseWarning, match="marker"):
        assert np.abs(first(700, -9999) - bench.table(played[0][0])).max() < 0.1
    with pytest.raises(sw.StrainwiseError, match="'strain' is missing or dead from 3 to 5 s"):
        first(slice(300, 500), np.nan)
    with pytest.raises(sw.StrainwiseError, match="'strain' never changes"):
        first(slice(None), 0)
    with pytest.raises(sw.StrainwiseError, match=r"'strain' jumps at 9\.0"):
        first(slice(900, None), target["strain"][900:] + 2e4)
    with pytest.raises(sw.StrainwiseError, match="too short"):
        sw.next_drive(model, bench.recording({name: target[name][700:710] for name in target}))
    with pytest.raises(sw.StrainwiseError, match="--resample 100"):
        sw.next_drive(model, sw.Recording(tuple(replace(own, rate=200) for own in target.channels)))
