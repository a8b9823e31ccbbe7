from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import strainwise as sw
from strainwise.classifier import Settings
from strainwise.classifier.batches import Batches
from strainwise.classifier.examples import Examples
from strainwise.classifier.stretches import UNKNOWN, known_samples, passages_of
from strainwise.events import LABELLED
from strainwise.simulate import bridge


def examples(recordings, labels, validate=(), **settings):
    return Examples.of(recordings, validate, sw.Events(labels), None, Settings(**settings).filled())


def seconds(found):
    return known_samples([*found.training, *found.validation]) / found.rate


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
        examples([run[0]], [*run[1], sw.Event("run.csv", *row)])


def test_a_repeated_row_is_an_overlap(run):
    with pytest.raises(sw.StrainwiseError, match="overlaps"):
        examples([run[0]], [*run[1], run[1][5]])


def test_labels_of_other_files(run):
    with pytest.raises(sw.StrainwiseError, match=r"Did you mean 'run\.csv'"):
        examples([run[0]], [replace(event, file="rum.csv") for event in run[1]])
    with pytest.warns(sw.StrainwiseWarning, match=r"not given: other\.csv"):
        examples([run[0]], [*run[1], sw.Event("other.csv", 0, 1, "up")])


def test_no_labels_no_recordings_and_one_name_twice(run):
    with pytest.raises(sw.StrainwiseError, match="no rows"):
        examples([run[0]], [])
    with pytest.raises(sw.StrainwiseError, match="no passage"):
        examples([run[0]], [sw.Event("run.csv", 0, 9, LABELLED)])
    with pytest.raises(sw.StrainwiseError, match="at least one recording"):
        examples([], run[1])
    with pytest.raises(sw.StrainwiseError, match="Two recordings are named"):
        examples([run[0], replace(run[0])], run[1])


def test_a_recording_without_labels_is_not_learnt_as_empty(run):
    with pytest.warns(sw.StrainwiseWarning, match=r"No label names new\.csv"):
        found = examples([run[0], replace(run[0], name="new.csv")], run[1])
    assert seconds(found) == pytest.approx(run[0].duration)


def test_a_class_too_rare_to_validate_is_still_learnt(run):
    with pytest.warns(sw.StrainwiseWarning, match="Too few passages to validate tank"):
        found = examples([run[0]], [replace(run[1][0], label="tank"), *run[1].rows[1:]])
    assert found.classes.index("tank") + 1 in passages_of(found.training)[:, 2]


def test_a_class_that_only_validates_is_refused(run, bursts, humps):
    other, labels = bursts({"tank": humps["up"]}, name="other.csv")
    with pytest.raises(sw.StrainwiseError, match="nothing to learn tank from"):
        examples([run[0]], [*run[1], *labels], [other])


def test_rows_of_the_background_are_no_class(run):
    assert examples([run[0]], [sw.Event("run.csv", 0, 0.4, "N/A"), *run[1]]).classes == ("down", "up")


def test_timestamps_mean_the_same_as_seconds(run):
    start = datetime(2025, 3, 3, 8, tzinfo=UTC)
    epoch = start - timedelta(hours=1)
    stamped = [replace(e, start=e.start + 3600, end=e.end + 3600, epoch=epoch) for e in run[1]]
    found, expected = examples([replace(run[0], start=start)], stamped), examples([run[0]], run[1])
    np.testing.assert_array_equal(passages_of(found.training), passages_of(expected.training))


def test_a_clock_that_runs_back_makes_labels_ambiguous(run):
    channel = replace(run[0].channels[0], starts=((0, 0.0), (len(run[0]["x"]) - 50, 3.0)))
    with pytest.raises(sw.StrainwiseError, match="runs back"):
        examples([replace(run[0], channels=(channel,))], run[1].rows[:30])


def test_only_the_part_said_to_be_labelled_is_learnt(run):
    end = run[1][24].end + 0.2
    found = examples([run[0]], [*run[1].rows[:25], sw.Event("run.csv", 0, end, LABELLED)])
    assert seconds(found) == pytest.approx(end, abs=0.02)


def test_labels_that_stop_early_are_noticed_and_the_rest_is_not_learnt():
    recording, labels = bridge.traffic(2400, vehicles_per_hour=1000)
    early = [replace(event, label="vehicle") for event in labels if event.end < 600]
    with pytest.warns(sw.StrainwiseWarning, match=r"look partial: from 59\d to 2400 s"):
        assert seconds(examples([recording], early)) == pytest.approx(600, abs=10)


def test_a_quiet_night_is_not_taken_for_missing_labels():
    day, labels = bridge.traffic(1200)
    night, _ = bridge.traffic(1200, vehicles_per_hour=0)
    joined = sw.Recording.from_arrays({n: np.r_[day[n], night[n]] for n in day.names}, 100, name=day.name)
    assert seconds(examples([joined], [replace(event, label="vehicle") for event in labels])) == 2400


def test_validation_has_a_sixth_of_each_class_and_shares_no_sample_with_training():
    recording, labels = bridge.traffic(3600)
    found = examples([recording], labels)
    held, kept = (np.bincount(passages_of(part)[:, 2])[1:] for part in (found.validation, found.training))
    assert list(held + kept) == list(labels.counts().values())
    assert (held / (held + kept)) == pytest.approx(1 / 6, abs=0.08)
    assert not any(np.shares_memory(a.states, b.states) for a in found.validation for b in found.training)
    assert seconds(found) == 3600


def test_hours_limit_the_training_data_but_not_the_validation():
    recording, labels = bridge.traffic(3600)
    full, part = examples([recording], labels), examples([recording], labels, hours=0.25, seed=5)
    assert known_samples(part.training) == 0.25 * 3600 * 100
    np.testing.assert_array_equal(passages_of(part.validation), passages_of(full.validation))


def test_no_window_crosses_from_one_recording_to_another(bursts, humps):
    runs = [bursts({name: humps[name]}, count=n, name=name) for name, n in (("up", 1), ("down", 6))]
    with pytest.warns(sw.StrainwiseWarning, match="Too few"):
        found = examples([r for r, _ in runs], [e for _, labels in runs for e in labels], level="keep")
    drawn = Batches(found.training, found.features, paper=False, seed=0)
    seen = {frozenset(window) - {0, UNKNOWN} for _ in range(20) for window in drawn.draw().states.T.tolist()}
    assert seen - {frozenset()} == {frozenset({1}), frozenset({2})}


def test_evaluation_counts_no_false_alarm_outside_the_labelled_part(vehicles, traffic):
    recording, labels = traffic
    early = [event for event in labels if event.end < 200]
    with pytest.warns(sw.StrainwiseWarning, match="look partial"):
        assert vehicles.evaluate([recording], early).false_alarms > 100
    span = sw.Event(recording.name, 0, early[-1].end, LABELLED)
    assert vehicles.evaluate([recording], [*early, span]).false_alarms <= 2


def test_evaluation_counts_a_class_that_the_model_lacks_as_wrong(vehicles, traffic):
    labels = [replace(e, label="tram") if e.label == "bus" else e for e in traffic[1]]
    with pytest.warns(sw.StrainwiseWarning, match="cannot find tram"):
        evaluation = vehicles.evaluate([traffic[0]], labels)
    assert (evaluation.per_class[-1].label, evaluation.per_class[-1].f1) == ("tram", 0)
    confidences = [m.prediction.confidence for m in evaluation.mistakes if m.prediction]
    assert confidences == sorted(confidences, reverse=True)
