"""A faulty record gives the right weight, or a marked one."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import strainwise as sw
from strainwise.dsp.alignment import portions
from strainwise.simulate.weighing import Crossing
from strainwise.wim import is_doubtful

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Missing or dead data")]
LORRY = Crossing("articulated", 0, 10.0, 21.0, (3.7, 5.7, 1.31, 1.31), (70.0, 110.0, 75.0, 75.0, 75.0))


@pytest.fixture(scope="module")
def crossing(bridge):
    return bridge.record([LORRY], 20)[0]


def changed(recording, names, change):
    channels = (replace(c, values=change(c.values)) if c.name in names else c for c in recording.channels)
    return replace(recording, channels=tuple(channels))


def cut(recording, first, end=None):
    return changed(recording, recording.names, lambda values: values[first:end])


def doubt(vehicle):
    assert is_doubtful(vehicle) == (vehicle.confidence < 0.5)
    return dict(vehicle.other)["doubt"]


def clipped(values):
    return np.minimum(values, np.median(values) + 0.5 * (values.max() - np.median(values)))


@pytest.mark.parametrize("change", [lambda x: x * np.nan, clipped], ids=["missing", "clipped"])
def test_the_other_gauges_stand_in_for_one(model, crossing, change):
    (vehicle,) = model.predict(changed(crossing, ["girder2"], change))
    assert (vehicle.weight, doubt(vehicle)) == (pytest.approx(405, rel=0.03), "")


@pytest.mark.parametrize("gain", [0.5, 0, -1, 1.5])
def test_a_rescaled_gauge_is_named(model, crossing, gain):
    (vehicle,) = model.predict(changed(crossing, ["girder2"], lambda x: gain * x))
    assert vehicle.weight == pytest.approx(405, rel=0.03)
    assert doubt(vehicle) == "girder2 disagrees with the other gauges"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (clipped, "lower bound"),
        (lambda x: x * np.nan, "no data"),
        (lambda x: 2 * x, "disagree"),
        (np.negative, "disagree"),
    ],
)
@pytest.mark.filterwarnings("ignore:Heavy passages")
def test_a_fault_of_all_gauges_is_marked(bridge, model, crossing, change, cause):
    (vehicle,) = model.predict(changed(crossing, bridge.gauges, change))
    assert cause in doubt(vehicle)


@pytest.mark.parametrize(
    ("names", "gain", "cause"),
    [
        (("girder1", "girder2"), 0.8, "against the detectors"),
        (("girder",), 1.25, "against the detectors"),
        (("girder", "lane"), 0.5, "steering axles"),
        (("girder", "lane"), 2, "steering axles"),
    ],
)
def test_the_lorries_together_show_a_changed_scale(bridge, model, names, gain, cause):
    lorries = [replace(LORRY, time=5.0 + 5 * n, offset=0.2 * np.sin(n)) for n in range(20)]
    lorries[15] = replace(lorries[15], lane=1)
    before, after = (bridge.record(lorries, 110, name=name)[0] for name in ("before", "after"))
    after = changed(after, [name for name in after.names if name.startswith(names)], lambda x: gain * x)
    doubts = [doubt(vehicle) for vehicle in model.predict([before, after])]
    assert doubts[:16] == [""] * 16
    assert all(doubts[24:])
    assert any(cause in each for each in doubts)


@pytest.mark.filterwarnings("ignore:Heavy passages")
def test_a_file_in_another_unit_is_marked(model, crossing):
    (vehicle,) = model.predict(changed(crossing, crossing.names, lambda x: 1000 * x))
    assert "unit" in doubt(vehicle)


def test_two_lorries_in_a_queue_are_not_passed_off_as_one(bridge, model):
    ahead = Crossing("lorry", 0, 15.0, 4.0, (4.0, 1.35), (70.0, 100.0, 80.0))
    (vehicle,) = model.predict(bridge.record([ahead, replace(ahead, time=15 + 11.35 / 4)], 40)[0])
    assert "may be two vehicles" in doubt(vehicle)


def test_a_vehicle_cut_between_its_axles_is_not_taken_for_a_short_one(model, crossing):
    (vehicle,) = model.predict(cut(crossing, 0, round(200 * 10.43)))
    assert (vehicle.label, len(vehicle.axle_loads)) == ("unknown", 2)
    assert "axles may be missing" in doubt(vehicle)


@pytest.mark.filterwarnings("ignore::strainwise.StrainwiseWarning")
@settings(max_examples=40)
@given(st.integers(1900, 2250), st.integers(1, 150), st.booleans())
def test_no_hole_passes_off_a_wrong_weight(model, crossing, first, length, to_the_end):
    def holed(values):
        return np.where((np.arange(4000) >= first) & (np.arange(4000) < first + length), np.nan, values)

    found = model.predict(cut(crossing, 0, first) if to_the_end else changed(crossing, crossing.names, holed))
    for vehicle in (v for v in found if not is_doubtful(v)):
        assert vehicle.weight == pytest.approx(405, rel=0.05)
    assert to_the_end or length > 2 or [v.label for v in found] == ["1+1+3"]


def test_a_dead_detector_does_not_lose_lorries_in_silence(model, crossing):
    with pytest.warns(sw.StrainwiseWarning) as told:
        assert not model.predict(changed(crossing, ["lane1_second"], lambda x: x * np.nan))
    assert "dead data in lane1_second" in str(told[0].message)
    assert "could not be weighed: 1, first in traffic at 10" in str(told[1].message)


@pytest.mark.parametrize("directions", [(1, 1), (1, -1)])
def test_an_undeclared_lane(bridge, directions):
    bridge = replace(bridge, directions=directions)
    model = sw.Weigher.fit(*bridge.calibration(), bridge.gauges, bridge.lanes[:1])
    with pytest.warns(sw.StrainwiseWarning, match="outside the declared lanes"):
        assert not model.predict(bridge.record([replace(LORRY, lane=1)], 20)[0])
    (vehicle,) = model.predict(bridge.record([LORRY, replace(LORRY, lane=1, time=10.2)], 20)[0])
    assert is_doubtful(vehicle)


def test_where_a_record_is_cut_does_not_matter(model, traffic, monkeypatch):
    def figures(vehicles, shift, after):
        return [x for v in vehicles if v.start + shift > after for x in (v.start + shift, v.speed, v.weight)]

    recording, first = traffic[0], 12_345
    whole, after = model.predict(recording), first / 200 + model.context
    part = figures(model.predict(cut(recording, first)), first / 200, after)
    assert len(part) > 100
    assert part == pytest.approx(figures(whole, 0, after), abs=0.002)
    monkeypatch.setattr(portions, "_VALUES", 1)
    monkeypatch.setattr(sw.Weigher, "context", 30.0)
    assert figures(model.predict(recording), 0, 0) == pytest.approx(figures(whole, 0, 0), abs=0.002)


@pytest.mark.parametrize("samples", [2, 50, 4000])
def test_an_empty_bridge_has_no_vehicles(bridge, model, samples):
    assert not model.predict(cut(bridge.record([], 20)[0], 0, samples))


def test_a_wrong_row_of_the_calibration_is_left_out(bridge, crossing):
    runs, known = bridge.calibration()
    tonnes = replace(known[1], axle_loads=tuple(load / 9.81 for load in known[1].axle_loads))
    with pytest.warns(sw.StrainwiseWarning, match="calibration2.parquet.*left out"):
        model = sw.Weigher.fit(runs, [known[0], tonnes, *known.rows[2:]], bridge.gauges, bridge.lanes[:1])
    assert model.predict(crossing)[0].weight == pytest.approx(405, rel=0.03)


@pytest.mark.parametrize(
    ("change", "fault"), [(clipped, "is clipped"), (lambda x: x * np.nan, "has no data")]
)
@pytest.mark.filterwarnings("ignore:.*Left out of")
def test_no_faulty_run_calibrates(bridge, crossing, change, fault):
    runs, known = bridge.calibration()
    faulty = [changed(run, ["girder2"], change) for run in runs[:4]]
    with pytest.raises(sw.StrainwiseError, match=f"girder2 {fault} in calibration1"):
        sw.Weigher.fit(faulty, known, bridge.gauges, bridge.lanes[:1])
    with pytest.warns(sw.StrainwiseWarning, match=f"left out, as girder2 {fault}"):
        model = sw.Weigher.fit([*faulty, *runs[4:8]], known, bridge.gauges, bridge.lanes[:1])
    assert model.predict(crossing)[0].weight == pytest.approx(405, rel=0.03)


@pytest.mark.parametrize(
    ("lane", "row", "message"),
    [
        ("1:lane1_second,lane1_first,4", {}, "write 1:lane1_first,lane1_second,4"),
        ("west:lane1_first,lane1_second,4", {}, "its lanes: 1"),
        ("1:lane1_first,lane1_secnd,4", {}, "Did you mean 'lane1_second'"),
        ("1:lane1_first,lane1_second", {}, "NAME:FIRST,SECOND,METRES"),
        ("1:lane1_first,lane1_second,400", {}, "in metres"),
        ("1:lane1_first,lane1_second,4", {"spacings": ()}, "spacings"),
        ("1:lane1_first,lane1_second,4", {"axle_loads": (7200, 10500, 8500)}, "in kN"),
        ("1:lane1_first,lane1_second,4", {"axle_loads": (7.2, 10.5), "spacings": (4,)}, r"axle_loads \[t\]"),
        ("1:lane1_first,lane1_second,4", {"axle_loads": (72, 105), "spacings": (13,)}, r"spacings \[ft\]"),
        ("1:lane1_first,lane1_second,4", {"start": 4000, "end": 4500}, "in seconds"),
        ("1:lane1_first,lane1_second,4", {"start": 0.1, "end": 0.6}, "Check the table's times"),
    ],
)
def test_a_faulty_calibration_is_refused(bridge, lane, row, message):
    runs, known = bridge.calibration()
    with pytest.raises(sw.StrainwiseError, match=message):
        sw.Weigher.fit(runs[:3], [replace(k, **row) for k in known.rows[:3]], bridge.gauges, [lane])
