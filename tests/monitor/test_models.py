"""The monitor with a classifier and a sensor, on simulated traffic."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import strainwise as sw
from strainwise.fatigue.assessment import assess
from strainwise.fatigue.assessment.joining import first_sample
from strainwise.simulate import bridge

pytestmark = pytest.mark.slow

CURVE = "m=5,range=71,cycles=2e6"
INPUTS = list(bridge.INPUTS)
HEAVY = ("bus", "lorry", "lorry_trailer", "articulated")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    run, events = bridge.traffic(900, seed=1)
    labels = [replace(event, label="heavy" if event.label in HEAVY else "light") for event in events]
    sw.Classifier.fit(run, labels, INPUTS, features="waveform", cells=16, layers=1, steps=160).save(
        folder / "vehicles"
    )
    for name, options in {
        "weld": {"steps": 60, "cells": 16, "method": "hybrid-input"},
        "frf": {"method": "frf"},
    }.items():
        sw.VirtualSensor.fit(run, INPUTS, ["weld"], band=(0.05, 50), **options).save(folder / name)
    return folder


@pytest.fixture(scope="module")
def record():
    run, events = bridge.traffic(600, seed=2)
    middles = [round(50 * (event.start + event.end)) for event in events if event.label in HEAVY]
    units = {channel.name: channel.unit for channel in run.channels}
    return {name: run[name] for name in run.names}, units, middles[2::3]


@pytest.fixture
def site(archives, models):
    def make(name, sensor="weld", top="", archive=None):
        predicted = f"[[hot_spot]]\nname='guess'\nchannel='weld'\ncurve='{CURVE}'\nscale=0.21\n"
        predicted += f"sensor='{models / sensor}'"
        archive = archive or archives(name, rate=100)
        return archive.describe(
            f"classifier = '{models / 'vehicles'}'\n{top}", f"scale = 0.21\n{predicted}", CURVE
        )

    return make


@pytest.fixture
def whole(site, record):
    archive = site("whole")
    archive.put(record[0], unit=record[1])
    archive.run()
    return archive


def test_cuts_through_lorries_and_late_files_change_nothing(site, whole, record):
    arrays, units, cuts = record
    archive, spans = site("cut"), list(zip([0, *cuts], [*cuts, None], strict=True))
    for some in (spans[::2], spans[1::2]):
        for first, end in some:
            archive.put(arrays, first, end, unit=units)
        archive.run()
    expected, found = whole.summary(), archive.summary()
    assert found.vehicles == expected.vehicles
    rows = [each.traffic.passages[each.traffic.counted] for each in (found, expected)]
    for field in ("start", "end", "confidence"):
        assert rows[0][field] == pytest.approx(rows[1][field], rel=0, abs=2e-4)
    assert min(found.vehicles["heavy"], found.vehicles["light"]) > 20
    assert found.hot_spots[0].damage == pytest.approx(expected.hot_spots[0].damage, rel=1e-12, abs=0)
    for one, other, tolerance in zip(found.hot_spots, expected.hot_spots, (1e-4, 1e-3), strict=True):
        assert one.by_class == pytest.approx(other.by_class, abs=tolerance * other.damage)
        assert sum(one.by_class.values()) == pytest.approx(one.damage, rel=1e-12, abs=0)
        assert [w.damage for w in one.worst] == pytest.approx(
            [w.damage for w in other.worst], abs=tolerance * one.damage
        )


def test_a_vehicle_cut_in_two_counts_once_though_each_file_went_before_the_next_came(site, whole, record):
    arrays, units, cuts = record
    archive = site("cut")
    for first, end in zip([0, *cuts], [*cuts, None], strict=True):
        path = archive.put(arrays, first, end, unit=units)
        archive.run()
        path.unlink()
    expected, found = whole.summary(), archive.summary()
    assert len(cuts) > 8
    assert sum(found.vehicles.values()) == pytest.approx(sum(expected.vehicles.values()), abs=2)
    assert found.hot_spots[0].damage == pytest.approx(expected.hot_spots[0].damage, rel=1e-12, abs=0)


def test_the_monitor_agrees_with_the_single_steps(whole, models):
    (path,) = (whole.folder / "in").iterdir()
    run, summary = sw.read(path), whole.summary()
    start = first_sample(run)
    rows = summary.traffic.passages[summary.traffic.counted].tolist()
    events = sw.Events(
        sw.Event(run.name, a - start, b - start, summary.traffic.classes[c]) for a, b, c, *_ in rows
    )
    assert len(events) == pytest.approx(len(sw.load(models / "vehicles").predict(run)), abs=2)
    predicted, _ = sw.load(models / "weld").assess(run)
    for spot, signal in zip(summary.hot_spots, (run, predicted), strict=True):
        (expected,) = assess(signal, ["weld"], CURVE, scale=0.21, events=events).channels
        assert spot.by_class == pytest.approx({"unknown": 0} | expected.by_class, abs=1e-3 * expected.damage)
        assert spot.by_class["heavy"] > 0.9 * spot.damage


def test_a_new_model_opens_a_period_and_the_report_sums_them(site, record):
    arrays, units, _ = record
    archive = site("periods")
    archive.put(arrays, 0, 40_000, unit=units)
    archive.run()
    (before,) = archive.summary().period_rows()
    site("", "frf", "period = 'linear'", archive).put(arrays, 40_000, unit=units)
    assert archive.run().booked == 1
    summary = archive.summary()
    old, new = summary.period_rows()
    assert (old["label"], new["label"]) == ("period 1", "linear")
    assert old["sensors"] == before["sensors"] != new["sensors"]
    assert old["damage"]["guess"] == pytest.approx(before["damage"]["guess"], rel=1e-12, abs=0)
    assert old["damage"]["guess"] + new["damage"]["guess"] == pytest.approx(summary.hot_spots[1].damage)
    assert archive.run(rebook=True).booked == 1
    assert [row["label"] for row in archive.summary().period_rows()] == ["linear"]


def test_a_band_that_loses_damage_is_refused(site, models, record, cli):
    with pytest.warns(sw.StrainwiseWarning):
        sensor = sw.VirtualSensor.fit(bridge.traffic(120)[0], INPUTS, ["weld"], method="frf", band=(5, 40))
    sensor.save(models / "narrow")
    archive = site("narrow", "narrow")
    archive.put(record[0], unit=record[1])
    for _ in range(2):
        assert "accepts 10% at most" in cli("monitor", archive.site).err


def test_damage_from_beyond_the_training_range_is_given(site, whole, record, models):
    archive, gain = site("overloaded"), np.where(np.arange(60_000) < 45_000, 1, 3)
    archive.put(
        {name: (x - np.median(x)) * gain + np.median(x) for name, x in record[0].items()}, unit=record[1]
    )
    archive.run()
    summary = archive.summary()
    measured, predicted = summary.hot_spots
    assert predicted.outside_share > 0.8 > whole.summary().hot_spots[1].outside_share
    assert "outside the sensor's training range" in " ".join(summary.notes)
    assert measured.factors == pytest.approx((1, 1))
    assert predicted.factors == pytest.approx(sw.load(models / "weld").damage_interval["weld"])


def test_a_dead_input_or_a_tiny_file_spares_the_measured_hot_spot(site, record):
    arrays, units, _ = record
    archive = site("dead")
    archive.put(arrays, 0, 10_000, unit=units)
    archive.put(arrays | {"girder": 0 * arrays["girder"]}, 10_000, 20_000, unit=units)
    archive.put(arrays, 30_000, 30_002, unit=units)
    assert archive.run().set_aside == {}
    summary = archive.summary()
    assert [spot.detail.seconds.sum() for spot in summary.hot_spots] == pytest.approx([200, 100], abs=0.1)
    assert "No classifier could run on 50%" in summary.notes[0]


def test_the_report_and_export_outlive_the_recordings(whole, cli, tmp_path):
    next((whole.folder / "in").iterdir()).unlink()
    report = cli(
        "report", whole.site, "--json", "-o", tmp_path / "r.html", "--export", tmp_path / "x.csv"
    ).json
    passages = pl.read_csv(tmp_path / "x-passages.csv")
    assert {"unknown": 0} | dict(passages["label"].value_counts().rows()) == report["vehicles"]
    toe = report["hot_spots"][0]
    assert passages["damage: toe"].sum() == pytest.approx(toe["damage"] - toe["by_class"]["unattributed"])
    assert [row["damage"] for row in toe["worst_passages"]] == passages["damage: toe"].sort(descending=True)[
        :20
    ].to_list()
    for worst in whole.summary().hot_spots[0].worst:
        assert np.ptp(worst.waveform[1]) == pytest.approx(worst.range, rel=0.3)
