import signal
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace

import pytest

import strainwise as sw
from strainwise.errors import warn
from strainwise.simulate import bridge, rig
from strainwise.study import classifier_study, sensor_study
from strainwise.study.subjects import Attempt, ClassifierSubject

pytestmark = pytest.mark.filterwarnings("ignore:On validation data", "ignore:Too few passages")
TRAFFIC, LABELS = bridge.traffic(300, 0, name="day.parquet")


class Bench:
    """Stands in for fitting, with scores that are known beforehand and a clock that only fits advance."""

    def __init__(self, model):
        self.model, self.calls, self.now, self.interrupt_at = model, [], 0.0, None

    def fit(self, settings):
        if len(self.calls) == self.interrupt_at:
            self.interrupt_at = None
            signal.raise_signal(signal.SIGINT)
        self.calls.append(settings)
        self.now += 60 * settings.get("minutes", 1)
        shown = {
            name: settings.get(name, usual)
            for name, usual in {"layers": 1, "cells": 16, "dropout": 0}.items()
        }
        if shown["cells"] == 100:
            raise sw.StrainwiseError("Training diverged.")
        accuracy = (
            1
            - abs(shown["layers"] - 2) / 10
            - abs(shown["cells"] - 50) / 1e3
            - abs(shown["dropout"] - 0.2) / 10
        )
        f1 = shown["cells"] / 100 + settings.get("minutes", 0) / 1e3
        return Attempt(self.model, shown, {"f1": f1, "sample_accuracy": accuracy}, (1 - f1, 1 - accuracy))


@pytest.fixture(scope="module")
def any_model():
    return sw.VirtualSensor.fit([rig.noise(5)], ["disp_x"], ["force_x"], method="frf")


@pytest.fixture
def bench(monkeypatch, any_model):
    made = Bench(any_model)
    monkeypatch.setattr(ClassifierSubject, "_fit", lambda subject, settings: made.fit(settings))
    monkeypatch.setattr("strainwise.study.store.monotonic", lambda: made.now)
    return made


@pytest.mark.slow
def test_the_papers_plan_takes_sizes_then_dropout_and_resumes_without_repeats(bench, tmp_path):
    store = tmp_path / "odd ?#% name"
    bench.interrupt_at = 27
    with pytest.warns(sw.StrainwiseWarning, match="interrupted|diverged") as warned:
        assert not classifier_study([TRAFFIC], LABELS, store=store, plan="paper").finished
    assert len(warned) == 4
    study = classifier_study([TRAFFIC], LABELS, store=store, plan="paper")
    tried = [(call["layers"], call["cells"], call["dropout"]) for call in bench.calls]
    assert tried[:24] == [(n, c, 0.05) for n in (1, 2, 3) for c in (5, 10, 20, 30, 40, 50, 75, 100)]
    assert tried[24:] == [(2, 50, tenths / 10) for tenths in range(1, 10)]
    assert {call["recipe"] for call in bench.calls} == {"paper"}
    assert study.best.settings == {"layers": 2, "cells": 50, "dropout": 0.2}
    assert (study.finished, len(study.fits), len(list(store.glob("*.model")))) == (True, 30, 1)


@pytest.mark.slow
def test_a_search_prunes_keeps_its_budget_and_can_be_extended(bench, tmp_path):
    study = classifier_study([TRAFFIC], LABELS, store=tmp_path, minutes=54, layers=3)
    assert bench.calls[0] == {"layers": 3, "minutes": 1}
    assert {call["layers"] for call in bench.calls} == {3}
    lengths = Counter(call["minutes"] for call in bench.calls)
    assert lengths[1] > lengths[3] >= lengths[9] > 0
    assert 40 < bench.now / 60 <= 54
    assert study.best.scores["f1"] == max(fit.scores["f1"] for fit in study.fits)

    assert classifier_study([TRAFFIC], LABELS, store=tmp_path, minutes=54, layers=3).fits == study.fits
    longer = classifier_study([TRAFFIC], LABELS, store=tmp_path, minutes=90, layers=3)
    assert longer.fits[: len(study.fits)] == study.fits
    assert 76 < bench.now / 60 <= 90
    assert {call["minutes"] for call in bench.calls} == {1, 3, 9}


@pytest.mark.slow
def test_a_search_repeats_the_trial_that_was_cut_short(bench, tmp_path):
    bench.interrupt_at = 1
    with pytest.warns(sw.StrainwiseWarning, match="interrupted"):
        classifier_study([TRAFFIC], LABELS, store=tmp_path, minutes=54)
    classifier_study([TRAFFIC], LABELS, store=tmp_path, minutes=54)
    assert bench.calls[:4] == [{"minutes": length} for length in (1, 1, 3, 9)]


@pytest.mark.slow
def test_a_store_is_never_mixed_with_another_study_or_with_other_files(bench, tmp_path):
    same = {
        "recordings": [TRAFFIC],
        "labels": LABELS,
        "store": tmp_path / "store",
        "plan": "paper",
        "layers": 1,
        "cells": 5,
    }
    classifier_study(**same)
    louder = replace(TRAFFIC, channels=tuple(replace(c, values=2 * c.values) for c in TRAFFIC.channels))
    for change, cause in [
        ({"recordings": [louder]}, "its data"),
        ({"labels": sw.Events(LABELS.rows[1:])}, "its data"),
        ({"cells": 6}, "its settings"),
        ({"plan": "search"}, "its plan"),
        ({"store": tmp_path}, "other files"),
        ({"plan": "papr"}, "Did you mean 'paper'"),
        ({"minutes": 0}, "above 0"),
        ({"minutes": 1, "steps": 5}, "Leave out steps"),
    ]:
        with pytest.raises(sw.StrainwiseError, match=cause):
            classifier_study(**same | change)
    (tmp_path / "store" / "study.sqlite").write_text("not a database " * 99)
    with pytest.raises(sw.StrainwiseError, match="cannot be read"):
        classifier_study(**same)


@pytest.mark.slow
def test_a_mistyped_setting_stops_the_study_and_does_not_spoil_the_store(tmp_path):
    data = ([rig.noise(20)], ["disp_x"], ["force_x"])
    with pytest.raises(sw.StrainwiseError, match="cels"):
        sensor_study(*data, store=tmp_path, cels=8)
    study = sensor_study(*data, store=tmp_path, minutes=0.05, cells=8)
    assert study.model.least_squares_validation.nrmse == pytest.approx(study.best.scores["nrmse"], rel=0.05)
    assert study.to_pandas()["nrmse"][0] == study.best.scores["nrmse"]
    assert sorted(study.plot().data[1].y) == sorted(study.to_pandas()["nrmse"])


@pytest.mark.slow
def test_a_learning_curve_from_the_command(cli, tmp_path):
    sw.write(TRAFFIC, tmp_path / TRAFFIC.name)
    sw.write_events(LABELS, tmp_path / "labels.csv")
    command = [
        "classifier",
        "study",
        tmp_path / TRAFFIC.name,
        "--labels",
        tmp_path / "labels.csv",
        "-o",
        tmp_path / "m",
    ]
    command += [
        "--plan",
        "learning-curve",
        "--inputs",
        "deck_a",
        "--features",
        "waveform",
        "--steps",
        20,
        "--cells",
        8,
    ]
    result = cli(*command, "--json").json
    hours = [fit["settings"]["hours"] for fit in result["fits"]]
    assert len(hours) >= 4
    assert hours == pytest.approx([hours[0] / 2**k for k in range(len(hours))], rel=0.01)
    assert sw.load(tmp_path / "m").validation.macro_f1 == max(fit["scores"]["f1"] for fit in result["fits"])
    assert "hours of training signal" in (tmp_path / "m.study" / "report.html").read_text(encoding="utf-8")
    assert "sample_accuracy" in cli(*command).out


@pytest.mark.slow
def test_after_a_kill_dask_workers_finish_the_study(cli, tmp_path):
    sw.write(rig.noise(20), tmp_path / "noise.parquet")
    command = ["sensor", "study", tmp_path / "noise.parquet", "--inputs", "disp_x", "--outputs", "force_x"]
    command += ["--plan", "paper", "--layers", 1, "--cells", 4, "--steps", 10, "-o", tmp_path / "m"]
    with subprocess.Popen([sys.executable, "-m", "strainwise", *map(str, command)]) as process:
        try:
            while not list(tmp_path.glob("m.study/*.model")):
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(signal.SIGSTOP)
            assert "is running" in cli(*command).err
        finally:
            process.kill()
    assert not (tmp_path / "m").exists()
    result = cli(*command, "--workers", 2, "--json").json
    tried = sorted((fit["settings"]["length"], fit["settings"]["learning_rate"]) for fit in result["fits"])
    assert tried == [(length, rate) for length in (128, 256, 512) for rate in (3e-4, 1e-3, 3e-3)]
    assert sw.load(tmp_path / "m").race[-1].error == min(fit["scores"]["nrmse"] for fit in result["fits"])


def test_only_the_winners_warnings_are_passed_on(bench, tmp_path, monkeypatch):
    def fit(subject, settings):
        warn(f"Weak at {settings['dropout']}.")
        return bench.fit(settings)

    monkeypatch.setattr(ClassifierSubject, "_fit", fit)
    for _ in ("first run", "resumed"):
        with pytest.warns(sw.StrainwiseWarning) as warned:
            classifier_study([TRAFFIC], LABELS, store=tmp_path, plan="paper", layers=1, cells=5)
        assert [str(warning.message) for warning in warned] == ["Weak at 0.2."]
