from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import strainwise as sw
from strainwise.events import LABELLED
from strainwise.simulate import bridge

pytestmark = pytest.mark.filterwarnings("ignore:This classifier is not fit")


def fitted(recordings, labels, validate=(), **settings):
    """One step of training shows what a fit makes of its labels."""
    quick = {"features": "waveform", "layers": 1, "cells": 4, "steps": 1}
    return sw.Classifier.fit(recordings, labels, validate=validate, **quick | settings)


def seconds(model):
    """The signal that was trained and validated on."""
    return 3600 * model.description.hours + np.sum(model.validation.samples) / model.rate


@pytest.fixture
def run(bursts, humps):
    return bursts(humps)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ((0.4, 0.1, "up"), r"run.csv: the label 'up' from 0.4 to 0.1 s does not end after it starts"),
        ((0.1, float("nan"), "up"), "does not end after"),
        ((0.1, 3, "up"), "overlaps"),
        ((-3, -2, "up"), "outside the recording"),
        ((5000, 5001, "up"), "outside the recording, which lasts"),
        ((5000, 5001, LABELLED), "outside the recording"),
        ((0.1, 0.1001, "up"), "shorter than one sample"),
        ((0.1, 0.4, " "), "has no class"),
        ((0.1, 0.4, "Up"), "both 'Up' and 'up'"),
    ],
)
def test_a_bad_row_is_named(run, row, message):
    with pytest.raises(sw.StrainwiseError, match=message):
        fitted([run[0]], [*run[1], sw.Event("run.csv", *row)])


def test_a_repeated_row_is_an_overlap(run):
    with pytest.raises(sw.StrainwiseError, match="overlaps"):
        fitted([run[0]], [*run[1], run[1][5]])


@pytest.mark.slow
def test_labels_of_other_files(run):
    with pytest.raises(sw.StrainwiseError, match=r"Did you mean 'run\.csv'"):
        fitted([run[0]], [replace(event, file="rum.csv") for event in run[1]])
    with pytest.warns(sw.StrainwiseWarning, match=r"not given: other\.csv"):
        fitted([run[0]], [*run[1], sw.Event("other.csv", 0, 1, "up")])


def test_no_labels_no_recordings_and_one_name_twice(run):
    with pytest.raises(sw.StrainwiseError, match="no rows"):
        fitted([run[0]], [])
    with pytest.raises(sw.StrainwiseError, match="no passage"):
        fitted([run[0]], [sw.Event("run.csv", 0, 9, LABELLED)])
    with pytest.raises(sw.StrainwiseError, match="at least one recording"):
        fitted([], run[1])
    with pytest.raises(sw.StrainwiseError, match="Two recordings are named"):
        fitted([run[0], replace(run[0])], run[1])


def test_a_recording_without_labels_is_not_learnt_as_empty(run):
    with pytest.warns(sw.StrainwiseWarning, match=r"No label names new\.csv"):
        found = fitted([run[0], replace(run[0], name="new.csv")], run[1])
    assert seconds(found) == pytest.approx(run[0].duration)


def test_a_class_too_rare_to_validate_is_still_learnt(run):
    with pytest.warns(sw.StrainwiseWarning, match="Too few passages to validate tank"):
        found = fitted([run[0]], [replace(run[1][0], label="tank"), *run[1].rows[1:]])
    assert (found.classes[1], found.validation.per_class[1].labelled) == ("tank", 0)


def test_a_class_that_only_validates_is_refused(run, bursts, humps):
    other, labels = bursts({"tank": humps["up"]}, name="other.csv")
    with pytest.raises(sw.StrainwiseError, match="nothing to learn tank from"):
        fitted([run[0]], [*run[1], *labels], [other])


def test_rows_of_the_background_are_no_class(run):
    assert fitted([run[0]], [sw.Event("run.csv", 0, 0.4, "N/A"), *run[1]]).classes == ("down", "up")


def test_timestamps_mean_the_same_as_seconds(run):
    start = datetime(2025, 3, 3, 8, tzinfo=UTC)
    epoch = start - timedelta(hours=1)
    stamped = [replace(e, start=e.start + 3600, end=e.end + 3600, epoch=epoch) for e in run[1]]
    found, expected = fitted([replace(run[0], start=start)], stamped), fitted([run[0]], run[1])
    assert found.as_dict() == expected.as_dict()


def test_a_clock_that_runs_back_makes_labels_ambiguous(run):
    channel = replace(run[0].channels[0], starts=((0, 0.0), (len(run[0]["x"]) - 50, 3.0)))
    with pytest.raises(sw.StrainwiseError, match="runs back"):
        fitted([replace(run[0], channels=(channel,))], run[1].rows[:30])


def test_only_the_part_said_to_be_labelled_is_learnt(run):
    end = run[1][24].end + 0.2
    found = fitted([run[0]], [*run[1].rows[:25], sw.Event("run.csv", 0, end, LABELLED)])
    assert seconds(found) == pytest.approx(end, abs=0.02)


def test_labels_that_stop_early_are_noticed_and_the_rest_is_not_learnt():
    recording, labels = bridge.traffic(2400, vehicles_per_hour=1000)
    early = [replace(event, label="vehicle") for event in labels if event.end < 600]
    with pytest.warns(sw.StrainwiseWarning, match=r"look partial: from 59\d to 2400 s"):
        assert seconds(fitted([recording], early)) == pytest.approx(600, abs=10)


@pytest.mark.parametrize(
    ("chosen", "say_so", "message"),
    [
        (slice(7), False, "7 are too few"),
        (slice(7), True, "7 are too few"),
        (slice(None, None, 66), False, r"about \d{3} more passages look the same.*\(labelled\)"),
        (slice(None, None, 3), False, r"about [234]\d\d more passages look the same"),
        (slice(None, None, 3), True, "hardly any time between"),
    ],
)
def test_labels_for_a_small_part_of_the_traffic_are_refused(chosen, say_so, message):
    recording, labels = bridge.traffic(2400, seed=1)
    rows = labels.rows[chosen]
    with pytest.raises(sw.StrainwiseError, match=message):
        fitted([recording], [*rows, *(replace(e, label=LABELLED) for e in rows if say_so)])


def test_a_few_labels_in_one_of_many_recordings_are_refused(bursts, humps):
    runs = [bursts(humps, count=8, seed=n, name=f"{n}.csv") for n in range(5)]
    with pytest.warns(sw.StrainwiseWarning), pytest.raises(sw.StrainwiseError, match="8 are too few"):
        fitted([recording for recording, _ in runs], runs[0][1])


def test_some_skipped_passages_are_noted_and_a_user_who_means_it_is_believed():
    recording, labels = bridge.traffic(2400, seed=1)
    with pytest.warns(sw.StrainwiseWarning, match="more passages look the same"):
        fitted([recording], [e for number, e in enumerate(labels) if number % 4])
    fitted([recording], [*labels.rows[::3], sw.Event(recording.name, 0, 2400, LABELLED)])


def test_other_lanes_and_classes_that_were_left_out_on_purpose_raise_no_doubt():
    recording, labels = bridge.traffic(2400, seed=1)
    assert seconds(fitted([recording], labels, inputs=["girder"])) == pytest.approx(2400)
    heavy = [e for e in labels if e.label in ("lorry", "lorry_trailer", "articulated", "bus")]
    assert seconds(fitted([recording], heavy)) == pytest.approx(2400)


def test_a_quiet_night_is_not_taken_for_missing_labels():
    day, labels = bridge.traffic(1200)
    night, _ = bridge.traffic(1200, vehicles_per_hour=0)
    joined = sw.Recording.from_arrays({n: np.r_[day[n], night[n]] for n in day.names}, 100, name=day.name)
    assert seconds(fitted([joined], [replace(event, label="vehicle") for event in labels])) == pytest.approx(
        2400
    )


def test_validation_has_a_sixth_of_each_class_and_training_has_the_rest():
    recording, labels = bridge.traffic(3600)
    found = fitted([recording], labels)
    shares = [score.labelled / labels.counts()[score.label] for score in found.validation.per_class]
    assert shares == pytest.approx([1 / 6] * 8, abs=0.08)
    assert seconds(found) == pytest.approx(3600)


def test_hours_limit_the_training_data_but_not_the_validation():
    recording, labels = bridge.traffic(3600)
    full, part = fitted([recording], labels), fitted([recording], labels, hours=0.25, seed=5)
    assert part.description.hours == pytest.approx(0.25)
    np.testing.assert_array_equal(*(np.sum(model.validation.samples, axis=1) for model in (part, full)))


@pytest.mark.slow
def test_evaluation_counts_no_false_alarm_outside_the_labelled_part(vehicles, traffic):
    recording, labels = traffic
    early = [event for event in labels if event.end < 200]
    with pytest.warns(sw.StrainwiseWarning, match="look partial"):
        assert vehicles.evaluate([recording], early).false_alarms > 100
    span = sw.Event(recording.name, 0, early[-1].end, LABELLED)
    assert vehicles.evaluate([recording], [*early, span]).false_alarms <= 2


@pytest.mark.slow
def test_evaluation_counts_a_class_that_the_model_lacks_as_wrong_unless_it_is_unknown(vehicles, traffic):
    labels = [replace(e, label="tram") if e.label == "bus" else e for e in traffic[1]]
    with pytest.warns(sw.StrainwiseWarning, match="cannot find tram"):
        evaluation = vehicles.evaluate([traffic[0]], labels)
    assert {score.label: score.f1 for score in evaluation.per_class}["tram"] == 0
    confidences = [m.prediction.confidence for m in evaluation.mistakes if m.prediction]
    assert confidences == sorted(confidences, reverse=True)
