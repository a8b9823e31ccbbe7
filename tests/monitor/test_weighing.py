"""The monitor with a weighing model or with none, on simulated two-lane traffic."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import strainwise as sw
from strainwise.monitor import monitor, summarise
from strainwise.simulate.weighing import Bridge

pytestmark = pytest.mark.slow
BRIDGE = Bridge()
SPOT = "hot_spot = [{name = 'toe', channel = 'weld', scale = 0.21, curve = 'm=3,range=71,cycles=2e6'}]"


def week(folder, top, stays=lambda crossing: True, hours=range(0, 168, 7)):
    folder.mkdir()
    truth = []
    for hour in hours:
        random = np.random.default_rng(hour)
        slots = [(0, 5 + 6 * n) for n in range(8)] + [(1, random.uniform(4, 24)), (1, random.uniform(28, 50))]
        crossings = sorted(
            filter(stays, [BRIDGE.vehicle(random, *slot) for slot in slots]), key=lambda c: c.time
        )
        recording, rows = BRIDGE.record(
            crossings, 60, hour, name="a", start=datetime(2026, 3, 2) + timedelta(hours=hour)
        )
        sw.write(recording, folder / f"{hour}.parquet")
        truth += rows
    (folder / "site.toml").write_text(f"files = '*.parquet'\n{top}\n{SPOT}")
    assert not monitor(folder / "site.toml").needs_attention
    return folder / "site.toml", truth


@pytest.fixture(scope="module")
def weighed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weighed")
    sw.Weigher.fit(*BRIDGE.calibration(), BRIDGE.gauges, BRIDGE.lanes).save(folder / "w.model")
    return week(folder / "all", "weighing = '../w.model'\nlegal_weight = 30")


def test_weights_lanes_and_overloads_reach_the_report_and_the_export(weighed, cli, tmp_path):
    site, truth = weighed
    report = cli("report", site, "--json", "--export", tmp_path / "x.csv").json
    (spot,), table = report["hot_spots"], pl.read_csv(tmp_path / "x-passages.csv")
    tonnes = np.array([sum(row.axle_loads) for row in truth]) / 9.80665
    assert report["weighing"]["overloaded"] == pytest.approx((tonnes > 30).sum(), abs=2)
    assert table["overloaded"].sum() == pytest.approx((tonnes > 30).sum(), abs=2)
    assert table["weight"].sum() == pytest.approx(tonnes.sum() * 9.80665, rel=0.02)
    assert table["speed"].median() == pytest.approx(np.median([row.speed for row in truth]), rel=0.02)
    attributed = pytest.approx(spot["damage"] - spot["by_class"]["unattributed"])
    assert sum(spot["by_lane"].values()) == attributed
    assert sum(spot["by_weight"].values()) == attributed
    assert spot["by_lane"]["1"] > 10 * spot["by_lane"]["2"] > 0 < spot["shared_share"]


def test_the_gain_of_a_weight_limit_is_that_of_a_simulation_without_those_vehicles(weighed, tmp_path):
    spot = summarise(weighed[0], weight_limit=30).hot_spots[0]
    lighter, _ = week(tmp_path / "lighter", "", lambda crossing: sum(crossing.loads) <= 30 * 9.80665)
    assert spot.years_gained == pytest.approx(
        summarise(lighter).hot_spots[0].life.years - spot.life.years, rel=0.05
    )


def test_a_weight_limit_gives_no_life_from_doubtful_weights(weighed, cli, tmp_path):
    for path in weighed[0].parent.glob("*.parquet"):
        run = sw.read(path)
        channels = (replace(c, values=1.3 * c.values) if c.name in BRIDGE.gauges else c for c in run.channels)
        sw.write(replace(run, channels=tuple(channels)), tmp_path / path.name)
    model = weighed[0].parents[1] / "w.model"
    (site := tmp_path / "site.toml").write_text(f"files = '*.parquet'\nweighing = '{model}'\n{SPOT}")
    monitor(site)
    result = cli("report", site, "--weight-limit", 30, "--json")
    spot = result.json["hot_spots"][0]
    assert spot["life"]["years"] > 0
    assert spot["what_if"]["years_gained"] is None
    assert "doubtful weight" in result.err


def test_a_measure_that_cannot_apply_is_refused(weighed, cli, tmp_path):
    assert "Did you mean '1+1+3'" in cli("report", weighed[0], "--ban", "1+1+33").err
    site, _ = week(tmp_path / "plain", "", hours=[0])
    assert "weighing model" in cli("report", site, "--weight-limit", 30).err


def test_without_a_model_the_damage_goes_to_passages(tmp_path):
    site, truth = week(tmp_path / "plain", "", hours=range(4))
    summary = summarise(site)
    assert summary.vehicles["vehicle"] == pytest.approx(len(truth), rel=0.25)
    assert summary.hot_spots[0].by_class["vehicle"] > 0.98 * summary.hot_spots[0].damage
