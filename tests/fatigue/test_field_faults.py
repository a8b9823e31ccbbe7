"""Faulty field data give the right number or a refusal, and every path sees the same samples."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import strainwise as sw
from strainwise.dsp.alignment.segments import align
from strainwise.dsp.screening.quality import survey
from strainwise.fatigue.assessment import assess
from strainwise.simulate import bridge

CURVE = sw.SNCurve.en1993(71)
NOON = datetime(2026, 3, 2, 12)
RUN = bridge.traffic(600, seed=4)[0]
WELD = RUN["weld"]


def record(values, unit="µm/m", rate=100, **more):
    return sw.Recording.from_arrays({"s": values}, rate, units={"s": unit}, **more)


def counted(*records, curve=CURVE, scale=0.21, **options):
    return assess(records, ["s"], curve, scale=scale, **options).channels[0]


def damage_of(*signals, scale=0.21):
    return pytest.approx(sum(CURVE.damage(sw.rainflow(scale * x, missing="skip")) for x in signals), rel=1e-9)


def changed(values, rows, new):
    values = values.copy()
    values[rows] = new
    return values


@pytest.mark.parametrize(
    ("kind", "value", "length"),
    [
        ("marker", -9999, 1),
        ("marker", -999, 70),
        ("marker", 9.9e37, 4000),
        ("spike", 3000, 1),
        ("spike", -2000, 3),
        ("dead", -8888, 9),
    ],
)
@pytest.mark.parametrize("at", [100, int(WELD.argmax()) + 40, 55_000])
def test_a_fault_is_left_out_on_every_path_and_listed(kind, value, length, at):
    faulty, rows = changed(WELD, slice(at, at + length), value), np.arange(at, at + length)
    found = counted(record(faulty))
    assert found.damage == damage_of(np.delete(WELD, rows))
    assert [(span.label, span.start) for span in found.spans] == [(kind, at / 100)]
    assert found.peak_loss == pytest.approx(counted(record(WELD)).peak_loss, abs=0.002)
    assert np.array_equal(np.flatnonzero(np.isnan(align(record(faulty), ["s"])["s"])), rows)
    assert [*survey(record(faulty))[0].findings.counts] == [kind]
    if kind != "marker":
        assert found.damage_with_left_out == damage_of(faulty) == counted(record(faulty), keep=[kind]).damage


def test_a_dropout_is_found_where_vibration_hides_the_noise():
    shaking = 100 * signal.lfilter(*signal.iirpeak(20, 8, 100), np.random.default_rng(0).normal(size=9000))
    found = counted(record(changed(shaking, slice(4000, 4300), -5000)))
    assert found.damage == damage_of(np.delete(shaking, np.arange(4000, 4300)))


def test_converting_a_file_keeps_its_faults(tmp_path):
    faulty = changed(WELD, [500, 900], [-9999, 3000])
    sw.write(record(faulty), tmp_path / "a.parquet")
    assert np.array_equal(sw.read(tmp_path / "a.parquet")["s"], faulty)


@pytest.mark.parametrize("unit", ["N", "g", "µm/m", None])
def test_a_real_impact_stays(unit):
    rng = np.random.default_rng(0)
    blows = np.zeros(20_000)
    blows[rng.choice(20_000, 12)] = rng.uniform(100, 3000, 12)
    for response in ([0.2, 1, 0.2], 0.55 ** np.arange(30) * np.cos(2.5 * np.arange(30))):
        x = np.convolve(blows, response) + rng.normal(size=20_000 + len(response) - 1)
        assert counted(record(x, unit)).damage == damage_of(x)


def test_measured_loads_count_as_they_are(shared_data):
    files = [*shared_data.glob("sensing/*/*/*.parquet"), *shared_data.glob("events/waterloo_bridge/train/*")]
    for path in [*files[::4], shared_data / "formats/rpc3/test1.rsp", *shared_data.glob("formats/lvm/long*")]:
        run = sw.read(path)
        assert all(np.array_equal(align(run, [name])[name], run[name], equal_nan=True) for name in run.names)


def test_many_short_loads_at_a_low_rate_are_for_the_user_to_judge():
    x = np.random.default_rng(0).normal(size=20_000) + 400 * (np.arange(20_000) % 700 == 99)
    with pytest.raises(sw.StrainwiseError, match=r"29 spikes.*keep='spike'"):
        counted(record(x, rate=1))
    assert counted(record(x, rate=1), keep="spike").damage == damage_of(x)
    assert counted(record(x, rate=1), exclude="spike").damage == 0


@pytest.mark.parametrize("step", [1500, -1500, 300])
@pytest.mark.parametrize("gap", [None, 0, 3600])
def test_an_undeclared_rezero_is_refused_until_the_user_says_what_it_is(step, gap):
    halves = WELD[:30_000], WELD[30_000:] + step
    starts = NOON, NOON + timedelta(seconds=300 + (gap or 0))
    files = [record(x, name=str(start), start=start) for x, start in zip(halves, starts, strict=True)]
    files = [record(np.concatenate(halves))] if gap is None else files
    if gap and step == 300:  # So much the temperature could have done.
        halves = halves[0], halves[1] + 300
        files[1] = record(halves[1], start=starts[1])
    with pytest.raises(sw.StrainwiseError, match=r"new level at .*exclude='step'.*keep='step'"):
        counted(*files)
    assert counted(*files, exclude=["step"]).damage == damage_of(*halves)
    assert counted(*files, keep=["step"]).damage == damage_of(np.concatenate(halves))


def test_a_change_of_level_between_undated_runs_is_load():
    found = assess([record(WELD), record(WELD + 1500)], ["s"], CURVE, scale=0.21)
    assert found.channels[0].damage == damage_of(np.append(WELD, WELD + 1500))
    assert "change of level between two files" in next(found.notes())


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("seconds", [40, 700])
def test_a_held_load_is_load(noise, seconds):
    block = np.append(10 * np.sin(4 * np.pi * np.arange(1000) / 100), np.full(100 * seconds, 200.0))
    x = np.tile(block, 20) + noise * np.random.default_rng(0).normal(size=20 * len(block))
    found = counted(record(x, "MPa"), scale=None)
    assert (found.damage, found.lower_bound) == (damage_of(x, scale=1), False)
    assert found.damage == pytest.approx(2.52e-4, rel=0.002 + noise / 6)


def test_a_staircase_of_loads_is_load():
    x = np.repeat([0, 100, 200, 300, 0.0], 3000) + np.random.default_rng(0).normal(size=15_000)
    assert counted(record(x, "MPa"), scale=1).damage == damage_of(x, scale=1)


@pytest.mark.parametrize("unit", [None, "furlong"])
def test_no_unit_is_invented(unit):
    with pytest.raises(sw.StrainwiseError, match=r"needs stress.*scale="):
        counted(record(WELD, unit), scale=None)
    assert counted(record(WELD, unit), scale=None, curve="m=3,range=100,cycles=2e6").scale.unit == unit


@pytest.mark.parametrize("unit", ["µm/m", "Nm", None])
def test_a_strength_in_mpa_needs_a_stress(unit):
    with pytest.raises(sw.StrainwiseError, match=r"goodman:510.*needs stress"):
        counted(record(WELD, unit), scale=None, curve="m=3,range=100,cycles=2e6", mean_stress="goodman:510")


def test_a_file_that_is_named_thrice(cli, tmp_path):
    sw.write(record(WELD), path := tmp_path / "a.rsp")
    words = ("fatigue", path, path, path, "--channels", "s", "--curve", CURVE, "--scale", 0.21, "--json")
    assert "named 3 times" in cli(*words).err
    assert cli(*words, "--in-order").json["channels"][0]["damage"] == damage_of(
        np.tile(sw.read(path)["s"].astype(float), 3)
    )


def test_clipping_makes_the_headline_a_lower_bound(cli, tmp_path):
    road = 12 * signal.lfilter([0.2], [1, -1.2, 0.5], np.random.default_rng(0).normal(size=30_000)) / 2
    for limit, bound in ((6, True), (60, False)):
        sw.write(record(road.clip(-limit, limit), "g"), tmp_path / "a.parquet")
        result = cli(
            "fatigue", tmp_path / "a.parquet", "--channels", "s", "--curve", "m=5,range=9,cycles=1e6"
        )
        assert ("at least" in result.out.splitlines()[1], "lower bound" in result.err) == (bound, bound)
        assert "--exclude" not in result.err


@pytest.mark.slow
@pytest.mark.parametrize("inputs", [1, 2])
def test_a_drive_that_dwells_is_predicted(inputs):
    rng = np.random.default_rng(0)
    x = (
        signal.lfilter(*signal.butter(4, 0.3), rng.normal(size=(2, 9000)))
        if inputs > 1
        else rng.normal(size=(2, 9000))
    )
    names = ["a", "b"][:inputs]
    sensor = sw.VirtualSensor.fit(
        sw.Recording.from_arrays({"a": x[0], "b": x[1], "y": 20 * x[0]}, 100), names, ["y"], method="frf"
    )
    held = changed(0.1 * x[0], slice(3000, 7000), 1.0)
    predicted, account = sensor.assess(sw.Recording.from_arrays({"a": held, "b": x[1]}, 100))
    assert account.missing_rows == 0
    assert sw.fatigue.pseudo_damage(predicted["y"]) == pytest.approx(
        sw.fatigue.pseudo_damage(20 * held), rel=0.1
    )


@pytest.mark.slow
def test_predict_and_evaluate_leave_out_the_same_marker():
    sensor = sw.VirtualSensor.fit(RUN, bridge.INPUTS, ["weld"], method="frf", band=(0.1, 50))
    marked = replace(
        RUN,
        channels=tuple(
            replace(c, values=changed(c.values, 9000, -9999)) if c.name == "deck_a" else c
            for c in RUN.channels
        ),
    )
    with pytest.warns(sw.StrainwiseWarning, match="'deck_a': no-value marker"):
        predicted = sensor.predict(marked)["weld"]
    assert np.flatnonzero(np.isnan(predicted)).tolist() == [9000]
    damage = [
        CURVE.damage(sw.rainflow(0.21 * x, missing="skip")) for x in (predicted, sensor.predict(RUN)["weld"])
    ]
    assert damage[0] == pytest.approx(damage[1], rel=0.01)
    (file,) = sensor.evaluate(marked).files
    assert np.allclose(
        np.concatenate([trace.predicted[:, 0] for trace in file.traces]), np.delete(predicted, 9000)
    )


@pytest.mark.slow
@given(st.data())
def test_the_cuts_into_files_change_nothing(data):
    x = WELD[:12_000].round(1)
    for value, longest in ((-999, 600), (2500, 3), (np.nan, 900), (700, 4000)):
        x[data.draw(st.integers(0, 11_999)) :][: data.draw(st.integers(0, longest))] = value
    edges = [0, *sorted(data.draw(st.sets(st.integers(2, 11_998), max_size=4))), 12_000]
    files = [record(x[a:b], start=NOON + timedelta(seconds=a / 100)) for a, b in pairwise(edges)]
    whole, cut = counted(record(x), keep="step"), counted(*files, keep="step")
    assert (cut.damage, cut.damage_with_left_out) == pytest.approx((whole.damage, whole.damage_with_left_out))
    assert cut.left_out == pytest.approx(whole.left_out)


def test_vehicles_on_the_span_together_share_by_what_they_do_alone():
    time, rows = np.arange(4000) / 10, []
    for at, kinds in ((50, "L"), (120, "c"), (200, "Lc"), (300, "L")):
        rows += [
            sw.Event("recording", at - 1.5 + 0.2 * n, at + 1.5, kind, lane=kind)
            for n, kind in enumerate(kinds)
        ]
    x = sum(
        size * np.maximum(1 - abs(time - at), 0)
        for at, size in ((50, 100), (120, 50), (200, 150), (300, 100))
    )
    found = counted(record(x, "MPa", 10), curve="m=3,range=1,cycles=1", scale=1, events=rows)
    together = 150**3 * np.array([8, 1]) / 9
    assert found.damage == pytest.approx(2e6 + 50**3 + 150**3)
    # The largest cycle's halves close on the first and last samples, so every cycle has its own vehicle.
    assert [found.by_class[kind] for kind in "Lc"] == pytest.approx(together + np.array([2e6, 50**3]))
    assert found.shared_share == pytest.approx(150**3 / found.damage)


NOISE = np.random.default_rng(0).normal(size=30_000)
SLOW = 300 * np.sin(np.arange(30_000) / 160) + NOISE


@pytest.mark.parametrize(
    "values",
    [
        30 * NOISE.clip(-2.8, 2.8),
        (1000 * NOISE).round().clip(max=2800),
        SLOW.clip(-200, 200),
        (300 * np.sin(np.arange(30_000) / 4000) + NOISE).clip(max=200),
        np.where(SLOW > 200, np.nan, SLOW),
        np.where(0.6 * WELD.max() < WELD, 7999, WELD),
    ],
    ids=["single samples", "whole numbers", "seconds", "a minute", "no value", "a marker"],
)
def test_every_kind_of_range_limit_makes_a_lower_bound(values):
    assert "clipped" in survey(record(values))[0].findings.counts
    assert counted(record(values)).lower_bound
    assert not counted(record(values), keep="clipped").lower_bound


@pytest.mark.parametrize("decimals", [0, 12])
def test_a_computed_load_that_returns_to_one_level_is_not_clipped(decimals):
    ramps = [np.linspace(10, 200, length) for length in (23, 380, 57, 140, 95, 211, 30)]
    held = np.concatenate([[*ramp, *[200] * 700, *ramp[::-1]] for ramp in ramps])
    faded = 100 * np.sin(np.pi * np.arange(9000) / 20) * np.minimum(np.arange(9000) / 2000, 1)
    holed = changed(SLOW, np.arange(50, 30_000, 3100), np.nan)
    assert not any(counted(record(x.round(decimals))).lower_bound for x in (held, faded, holed))


@pytest.mark.parametrize("length", [2, 3, 5, 50])
@pytest.mark.parametrize("way", [1, -1])
def test_zeros_at_either_end_are_no_load(length, way):
    padded = np.append(np.zeros(length), WELD + 3000)[::way]
    assert counted(record(padded)).damage == damage_of((WELD + 3000)[::way])


@pytest.mark.parametrize(("unit", "at"), [("µm/m", 10), ("µm/m", 29_970), ("kN", 15_000)])
def test_a_new_zero_is_found_near_an_end_and_in_a_lively_force(unit, at):
    x = 10 * signal.lfilter([1], [1, -0.8], NOISE)
    with pytest.raises(sw.StrainwiseError, match="steps to a new level"):
        counted(record(x + 500 * (np.arange(len(x)) >= at), unit), curve="m=5,range=100,cycles=2e6")


def test_a_loggers_short_recording_of_one_value_is_no_load():
    parts = [WELD[:30_000], np.full(500, -8888.0), WELD[30_000:]]
    files = [record(x, start=NOON + timedelta(hours=hour)) for hour, x in enumerate(parts)]
    assert counted(*files).damage == damage_of(WELD)
    assert counted(*files, in_order=True, keep="step").damage == damage_of(np.concatenate(parts))


def test_an_undated_file_beside_its_export_is_refused(tmp_path):
    for name in ("run.rsp", "run.csv"):
        sw.write(record(WELD), tmp_path / name)
    with pytest.raises(sw.StrainwiseError, match=r"run.csv and run.rsp hold the same samples.*in_order"):
        counted(tmp_path)
    sw.write(record(-WELD), tmp_path / "run.csv")
    assert counted(tmp_path).seconds == pytest.approx(1200)


def test_one_scale_is_refused_for_named_channels_in_different_units():
    run = sw.Recording.from_arrays({"a": WELD, "b": WELD / 1000}, 100, units={"a": "µm/m", "b": "mm/m"})
    with pytest.raises(sw.StrainwiseError, match="µm/m, mm/m, and scale= can be right for only one"):
        assess(run, ["a", "b"], CURVE, scale=0.21)


@pytest.mark.parametrize("between", [[750], [450], [500, 1000], [3000], [9000]])
def test_a_new_zero_may_take_a_few_samples(between):
    halves = WELD[:30_000], WELD[30_000:] + 1500
    run = record(np.concatenate([halves[0], between, halves[1]]))
    with pytest.raises(sw.StrainwiseError, match="steps to a new level"):
        counted(run)
    assert counted(run, exclude="step").damage == damage_of(*halves)


@pytest.mark.parametrize("apart", range(2, 7))
@pytest.mark.parametrize("heights", [(3000, 3000), (3000, -900), (900, 20_000)])
def test_spikes_that_lie_close_together_are_all_left_out(apart, heights):
    rows = [20_000, 20_000 + apart]
    assert counted(record(changed(WELD, rows, heights))).damage == damage_of(np.delete(WELD, rows))


@given(st.lists(st.integers(5, 40), min_size=2, max_size=12))
def test_the_spikes_of_a_loose_connector_do_not_hide_each_other(apart):
    rows = 20_000 + np.cumsum(apart)
    assert counted(record(changed(WELD, rows, 5000))).damage == damage_of(np.delete(WELD, rows))
