from dataclasses import replace

import numpy as np
import pytest

import strainwise as sw
from strainwise.dsp.alignment import portions
from strainwise.dsp.passages import CONTEXT
from strainwise.simulate.weighing import Bridge, Crossing

pytestmark = pytest.mark.slow  # The first to run waits for the compiler.


def humps(spans, seconds, rate=100, heights=None, noise=0.2):
    time = np.arange(round(seconds * rate)) / rate
    signal = np.random.default_rng(0).normal(0, noise, len(time))
    for (start, end), height in zip(spans, heights or [50] * len(spans), strict=True):
        signal += height * np.sin(np.pi * np.clip((time - start) / (end - start), 0, 1))
    return signal


def spans(events):
    return np.array([(e.start, e.end) for e in events]).reshape(-1, 2)


@pytest.fixture(scope="module")
def traffic():
    return sw.simulate.bridge.traffic(900, seed=4)


def test_every_lorry_is_found(traffic):
    recording, labels = traffic
    found = spans(sw.passages(recording))
    lorries = spans(e for e in labels if e.label in ("bus", "lorry", "lorry_trailer", "articulated"))
    best = []
    for start, end in lorries:
        shared = np.minimum(found[:, 1], end) - np.maximum(found[:, 0], start)
        best.append(max(shared / (np.maximum(found[:, 1], end) - np.minimum(found[:, 0], start))))
    assert min(best) > 0.3
    assert np.mean(np.array(best) > 0.5) > 0.97


def test_a_car_close_behind_a_lorry_is_parted_from_it():
    truth = [(10, 11), (11.4, 11.9), (12.3, 13.3)]
    recording = sw.Recording.from_arrays({"deck": humps(truth, 30, heights=[100, 5, 80])}, 100)
    assert spans(sw.passages(recording)) == pytest.approx(np.array(truth), abs=0.1)


def test_light_vehicles_in_the_ringing_behind_lorries_are_found():
    recording, labels = sw.simulate.bridge.traffic(1200, seed=5, lanes=2)
    found, truth = spans(sw.passages(recording)), spans(labels)
    meets = np.less.outer(found[:, 0], truth[:, 1]) & np.greater.outer(found[:, 1], truth[:, 0])
    assert min(meets.any(axis=0).mean(), meets.any(axis=1).mean()) > 0.97


def test_a_constant_channel_in_a_triggered_file_changes_nothing():
    arrays = {"deck": humps([(1, 2)], 3), "spare": np.zeros(300)}
    assert len(sw.passages(sw.Recording.from_arrays(arrays, 100))) == 1


def test_what_one_gauge_keeps_of_a_load_is_no_vehicle():
    arrays = {name: humps([(10, 11)], 30, noise=0.1) for name in "abcdefghijklmnopqrst"}
    arrays["a"] = humps([(10, 11), (11.5, 15)], 30, heights=[50, 0.6], noise=0.1)
    assert len(sw.passages(sw.Recording.from_arrays(arrays, 100))) == 1


def test_lorries_side_by_side_are_parted():
    lorry = Crossing("lorry", 0, 5.0, 21.0, (3.7, 5.7, 1.3), (70.0, 110.0, 80.0, 80.0))
    crossings = [
        replace(lorry, lane=lane, time=time) for lane, time in [(0, 5), (1, 12), (0, 20), (1, 20.35)]
    ]
    recording, truth = Bridge().record(crossings, 30)
    assert spans(sw.passages(recording)) == pytest.approx(spans(truth), abs=0.2)


@pytest.mark.parametrize("polarity", [1, -1])
def test_a_triggered_file_in_raw_volts_that_is_loaded_for_most_of_its_length(polarity):
    volts = 3.7 + polarity * 1e-3 * humps([(0.4, 1.9)], 2.1, 512)
    found = sw.passages(sw.Recording.from_arrays({"gauge": volts}, 512))
    assert spans(found) == pytest.approx(np.array([(0.4, 1.9)]), abs=0.15)


def test_the_swing_from_the_next_span_is_no_vehicle():
    recording = sw.Recording.from_arrays({"girder": humps([(10, 11), (11, 12)], 30, heights=[50, -10])}, 100)
    assert len(sw.passages(recording)) == 1


def test_noise_drift_flicker_and_a_temperature_hold_no_passage():
    random, time = np.random.default_rng(1), np.arange(60_000) / 100
    arrays = {
        "noise": random.normal(size=len(time)) + time / 20,
        "flicker": np.round(random.normal(0, 0.17, len(time))),
        "walk": random.normal(size=len(time)).cumsum(),
        "temperature": 12 + time / 500,
    }
    assert not sw.passages(sw.Recording.from_arrays(arrays, 100))


def test_a_missing_channel_hides_nothing_that_another_shows():
    arrays = {"a": humps([(10, 11)], 30), "b": np.full(3000, np.nan)}
    with pytest.warns(sw.StrainwiseWarning, match="'b': missing for 30 s"):
        assert len(sw.passages(sw.Recording.from_arrays(arrays, 100))) == 1


def test_where_a_record_is_cut_does_not_matter(traffic, monkeypatch):
    recording = traffic[0]
    whole, cut = spans(sw.passages(recording)), 123.45
    part = replace(
        recording, channels=tuple(replace(c, values=c.values[12_345:]) for c in recording.channels)
    )
    found = spans(sw.passages(part, zero=cut)) + cut
    assert found[found[:, 0] > cut + CONTEXT] == pytest.approx(whole[whole[:, 0] > cut + CONTEXT], abs=1e-5)
    monkeypatch.setattr(portions, "_VALUES", 1)
    assert spans(sw.passages(recording)) == pytest.approx(whole, abs=1e-5)


@pytest.mark.parametrize("option", ["--channels", "--inputs"])
def test_the_command(cli, tmp_path, option):
    arrays = {"a": humps([(3, 4)], 20), "b": humps([(3, 4), (9, 10)], 20)}
    sw.write(sw.Recording.from_arrays(arrays, 100), tmp_path / "run.parquet")
    assert cli("passages", tmp_path, "-o", tmp_path / "all.csv", "--json").json["events"] == 2
    assert cli("passages", tmp_path / "run.parquet", option, "a", "-o", tmp_path / "a.csv").code == 0
    (found,) = sw.read_events(tmp_path / "a.csv")
    assert (found.file, round(found.start)) == ("run.parquet", 3)
