from dataclasses import replace

import numpy as np
import pytest

import strainwise as sw
from strainwise.classifier import baseline

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:This classifier is not fit")]
SMALL = {"layers": 1, "cells": 16, "steps": 200}


def tone(frequency):
    return lambda time, duration: np.sin(2 * np.pi * frequency * time)


def level(height):
    return lambda time, duration: height + 0 * time


def fit(run, **settings):
    return sw.Classifier.fit([run[0]], labels=run[1], **SMALL | settings)


def f1(model, run):
    return model.evaluate([run[0]], run[1]).macro_f1


def test_the_fsst_is_chosen_for_tones_that_the_frames_average_away(bursts):
    shapes = {"low": tone(610), "high": tone(790)}
    model = fit(bursts(shapes, rate=2000.0, duration=2.0, gap=2.0), steps=200)
    assert model.features.kind == "both"
    assert f1(model, bursts(shapes, seed=1, rate=2000.0, duration=2.0, gap=2.0)) > 0.95


@pytest.mark.parametrize(("rate", "duration"), [(50.0, 0.2), (50.0, 30.0), (2000.0, 0.2)])
def test_lengths_follow_the_rate_and_the_durations(bursts, humps, rate, duration):
    made = {"rate": rate, "duration": duration, "gap": 2 * duration}
    model = fit(bursts(humps, **made))
    assert model.features.kind == "waveform"
    assert f1(model, bursts(humps, seed=1, **made)) > 0.95


def test_passages_of_one_class_that_touch_are_counted_apart(bursts, humps):
    shapes = {"car": humps["up"]}
    recording, labels = bursts(shapes, seed=1, gap=0.0)
    found = fit(bursts(shapes, count=80, gap=0.0), features="waveform").predict(recording)
    assert len(found) == len(labels)


def test_augmentation_does_not_blur_classes_that_differ_a_little(bursts, humps):
    shapes = {
        "light": humps["up"],
        "heavy": lambda *at: 1.2 * humps["up"](*at),
        "a": tone(10),
        "b": tone(11.5),
    }
    model = fit(bursts(shapes, count=100, duration=1), features="waveform", steps=500)
    assert f1(model, bursts(shapes, seed=1, duration=1)) > 0.9


def test_the_static_level_is_kept_where_it_is_the_class(bursts):
    shapes = {"lying": level(-1), "sitting": level(1), "standing": level(2)}
    model = fit(bursts(shapes, count=60, duration=2, gap=0.2), features="waveform")
    assert "static level is kept in x" in model.description.explain()
    for label, shape in shapes.items():
        recording, _ = bursts({label: shape}, count=1, duration=2, gap=0.2, seed=3)
        assert [event.label for event in model.predict(recording)] == [label]


def test_the_level_is_removed_where_passages_rise_from_rest_though_nothing_drifts(bursts, humps):
    for shapes, gap in ((humps, 1.0), (humps, 0.1), ({"light": level(1), "heavy": level(2)}, 1.0)):
        recording, labels = bursts(shapes, count=100, gap=gap)
        assert fit((recording, labels), steps=1, features="waveform").features.levels == [None]


def test_the_baseline_follows_a_new_zero_but_not_a_square_pulse():
    pulses = 10.0 * (np.arange(6000) % 500 // 60 == 4) + np.random.default_rng(0).normal(0, 0.1, 6000)
    drift = 1e-4 * np.arange(6000) + 50 * (np.arange(6000) >= 3070)
    np.testing.assert_allclose(baseline.removed(pulses + drift, None, 16, 0.1), pulses, atol=0.3)


def test_the_baseline_follows_a_new_zero_that_a_filter_has_spread_out():
    ramp = 100 * np.clip((np.arange(6000) - 3003) / 6, 0, 1)
    noise = np.random.default_rng(0).normal(0, 0.1, 6000)
    assert np.abs(baseline.removed(ramp + noise, None, 16, 0.1)).max() < 0.6


@pytest.mark.parametrize("origin", [1, 7, 13, 100])
def test_the_baseline_does_not_depend_on_where_the_values_begin(origin):
    values = 100 * np.clip((np.arange(9000) - 4503) / 6, 0, 1) + np.random.default_rng(0).normal(0, 0.1, 9000)
    whole, later = (baseline.removed(values[first:], None, 16, 0.1, first) for first in (0, origin))
    np.testing.assert_allclose(later[2500 - origin :], whole[2500:], atol=1e-6)


def test_a_seed_repeats_a_fit_exactly(bursts, humps, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        fit(bursts(humps), steps=30, seed=seed, layers=2).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert not np.array_equal(*(sw.load(tmp_path / name).weights["head.weight"] for name in "ac"))


def test_the_papers_recipe(bursts):
    shapes = {"low": tone(8), "high": tone(30)}
    model = fit(bursts(shapes), recipe="paper", fsst_window=16, steps=100, learning_rate=0.02)
    assert (model.features.kind, model.features.frame, model.features.width) == ("fsst", 1, 9)
    assert f1(model, bursts(shapes, seed=1)) > 0.95
    paper = sw.Classifier.fit(*bursts(shapes), recipe="paper", steps=1).description.settings
    assert (paper.layers, paper.cells, paper.dropout, paper.hours) == (2, 50, 0.2, 5)


def test_given_recordings_validate_and_do_not_train(bursts, humps):
    (a, labels), (b, more) = bursts(humps), bursts(humps, count=14, seed=1, name="b.csv")
    model = sw.Classifier.fit([a, b], [*labels, *more], validate=[b], **SMALL | {"steps": 10})
    assert sum(score.labelled for score in model.validation.per_class) == 14
    assert model.description.hours == pytest.approx(a.duration / 3600)


def test_two_labels_fit_but_claim_no_validation(bursts, humps, tmp_path):
    with pytest.warns(sw.StrainwiseWarning, match="Too few passages"):
        fit(bursts(humps, count=2), steps=10).save(tmp_path / "model")
    assert sw.load(tmp_path / "model").validation is None


def test_minutes_replace_the_steps(bursts, humps):
    recording, labels = bursts(humps)
    assert 0 < sw.Classifier.fit(recording, labels, minutes=0.005).description.steps < 200


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dropout": 1.5}, "dropout"),
        ({"recipe": "paper", "features": "waveform"}, "paper's recipe"),
        ({"minutes": 1}, "either minutes= or steps="),
        ({"device": "abacus"}, "abacus"),
        ({"inputs": ["y"]}, "no channel 'y'"),
        ({"inputs": ["x", "x"]}, "each input once"),
    ],
)
def test_bad_settings_are_named(bursts, humps, settings, message):
    with pytest.raises(sw.StrainwiseError, match=message):
        fit(bursts(humps), **settings)


def test_a_dead_input_is_refused(bursts, humps):
    recording, labels = bursts(humps)
    dead = replace(recording.channels[0], name="dead", values=np.zeros(len(recording["x"])))
    with (
        pytest.warns(sw.StrainwiseWarning, match="left out"),
        pytest.raises(sw.StrainwiseError, match="dead input"),
    ):
        fit((replace(recording, channels=(*recording.channels, dead)), labels))


def test_a_notebook_gives_paths_and_gets_frames_figures_and_short_reprs(bursts, humps, tmp_path):
    recording, labels = bursts(humps)
    (folder := tmp_path / "runs").mkdir()
    sw.write(recording, folder / "run.csv")
    sw.write_events(labels, table := tmp_path / "labels.csv")
    model = sw.Classifier.fit(folder, str(table), "x*", features="waveform", **SMALL)
    found, scores = model.predict(folder / "*.csv"), model.evaluate(str(folder), table)
    assert found == model.predict(folder.iterdir()) == model.predict(sw.read(folder / "run.csv"))
    assert scores.to_pandas().set_index("class")["right"].to_dict() == labels.counts() == found.counts()
    assert model.probabilities(folder / "run.csv").names == ["n/a", "down", "up"]
    assert [row[:2] for row in scores.plot().data[0].text[:2]] == [["20", ""], ["", "20"]]
    assert model.plot().data[0].x[-1] == 200
    for result in (model, scores, model.validation):
        assert len(repr(result)) < 500
        assert "<td>down</td>" in result._repr_html_()
    for wrong in (lambda: model.predict(recording["x"]), lambda: model.evaluate(recording, 3)):
        with pytest.raises(sw.StrainwiseError, match="or a path"):
            wrong()
