import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import strainwise as sw
from strainwise.classifier.evaluation import NONE, pairs
from strainwise.io import read_pieces
from strainwise.simulate import bridge

pytestmark = pytest.mark.slow


def changed(recording, change, **fields):
    channels = (replace(c, values=change(c.values.copy()), **fields) for c in recording.channels)
    return replace(recording, channels=tuple(channels))


def disagreements(model, these, those, shift=0.0):
    """How many passages lack a partner of their class."""
    a, b = (
        np.array([(e.start + by, e.end + by, [*model.classes, "unknown"].index(e.label)) for e in events])
        for events, by in ((these, 0), (those, shift))
    )
    return sum(NONE in (i, j) or a[i, 2] != b[j, 2] for i, j in pairs(a, b))


def test_new_traffic_is_found_and_classified_rare_faint_classes_too(vehicles, traffic):
    evaluation = vehicles.evaluate([traffic[0]], traffic[1])
    assert evaluation.macro_f1 > 0.93
    assert min(score.f1 for score in evaluation.per_class if score.labelled) > 0.8
    assert evaluation.sample_accuracy > 0.98 > evaluation.background_share


def test_confidence_is_near_the_share_of_right_answers(vehicles, traffic):
    evaluation = vehicles.evaluate([traffic[0]], traffic[1])
    right = sum(score.found for score in evaluation.per_class) / len(evaluation.predictions)
    assert np.mean([e.confidence for e in evaluation.predictions]) == pytest.approx(right, abs=0.03)


def test_an_offset_changes_nothing(vehicles, traffic):
    shifted = vehicles.predict(changed(traffic[0], lambda values: values + 5000))
    assert [(e.start, e.end, e.label) for e in shifted] == [
        (e.start, e.end, e.label) for e in vehicles.predict(traffic[0])
    ]


@pytest.mark.parametrize(
    "disturbance",
    [
        lambda n: 20 * np.sin(np.arange(n) / 20_000),
        lambda n: 300.0 * (np.arange(n) > 20_011) - 480.0 * (np.arange(n) > 41_234),
    ],
    ids=["drift", "re-zero"],
)
def test_drift_and_a_new_zero_leave_the_passages_alone(vehicles, traffic, disturbance):
    recording = traffic[0]
    gauges = changed(recording.select(["girder", "deck_a", "deck_b"]), lambda v: v + disturbance(len(v)))
    disturbed = replace(recording, channels=(*gauges.channels, recording.channel("acceleration")))
    assert disagreements(vehicles, vehicles.predict(recording), vehicles.predict(disturbed)) == 0


def test_another_rate_unit_and_channel_order_are_converted(vehicles, traffic):
    from scipy.signal import resample_poly

    fast = changed(traffic[0], lambda values: resample_poly(values, 2, 1, padtype="line"), rate=200.0)
    other = [
        replace(c, values=c.values / 1000, unit="mm/m") if c.unit == "µm/m" else c for c in fast.channels
    ]
    found = vehicles.predict(replace(fast, channels=tuple(other[::-1])))
    assert disagreements(vehicles, vehicles.predict(traffic[0]), found) <= 3


def test_a_missing_channel_is_refused(vehicles, traffic):
    with pytest.raises(sw.StrainwiseError, match="deck_b"):
        vehicles.predict(traffic[0].select(["girder", "deck_a", "acceleration"]))


def test_signal_beyond_the_context_does_not_matter(vehicles, traffic):
    def far_off(values):
        values[: round((300 - vehicles.context) * 100)] *= 7
        values[round((310 + vehicles.context) * 100) :] *= -3
        return values

    plain, other = (vehicles.probabilities(r) for r in (traffic[0], changed(traffic[0], far_off)))
    np.testing.assert_allclose(plain["n/a"][30_000:31_000], other["n/a"][30_000:31_000], atol=1e-6)


def test_a_cut_at_any_sample_barely_matters(vehicles, traffic):
    later = vehicles.predict(changed(traffic[0], lambda values: values[12_345:]))
    whole = [e for e in vehicles.predict(traffic[0]) if e.start > 123.45 + vehicles.context]
    later = [e for e in later if e.start > vehicles.context]
    assert disagreements(vehicles, whole, later, shift=123.45) <= 0.02 * len(whole)


def test_a_long_file_in_pieces_gives_the_answer_of_the_whole(vehicles, tmp_path):
    sw.write(bridge.traffic(6000, seed=3, vehicles_per_hour=2500)[0], path := tmp_path / "long.parquet")
    found, whole = vehicles.predict(sw.read(path)), vehicles.predict_part(sw.read(path))
    assert vehicles.predict(read_pieces(path, rows=70_001)) == found
    assert [(e.start, e.end, e.label) for e in found] == [(e.start, e.end, e.label) for e in whole]
    assert [e.confidence for e in found] == pytest.approx([e.confidence for e in whole], abs=2e-4)


@settings(max_examples=10)
@given(st.integers(0, 15_000), st.integers(45_000, 60_000))
def test_a_parts_passages_do_not_depend_on_where_the_record_was_cut(vehicles, traffic, first, end):
    def inside(events, shift):
        rows = ((round(e.start + shift, 3), round(e.end + shift, 3), e.label) for e in events)
        return [row for row in rows if first / 100 + vehicles.context < row[0] < end / 100 - vehicles.context]

    clock = 1.7e9
    part = vehicles.predict_part(changed(traffic[0], lambda values: values[first:end]), clock + first / 100)
    assert inside(part, first / 100) == inside(vehicles.predict_part(traffic[0], clock), 0) != []
    assert [(span.start, span.end) for span in part.labelled] == [(0, (end - first) / 100)]


def test_probabilities_sum_to_one_for_every_sample(vehicles, traffic):
    probabilities = vehicles.probabilities(changed(traffic[0], lambda values: values[:1003]))
    assert probabilities.names == ["n/a", *vehicles.classes]
    np.testing.assert_allclose(sum(c.values for c in probabilities.channels), np.ones(1003), atol=1e-5)


def test_a_short_passage_scores_alike_alone_and_beside_a_long_one(vehicles, traffic):
    frame, first = vehicles.features.frame, round(traffic[1][3].start * 100) - 10
    short = changed(traffic[0], lambda v: v[first : first + 20 * frame])
    both = changed(traffic[0], lambda v: np.r_[v[first : first + 20 * frame], np.nan, v[: 200 * frame]])
    alone, beside = vehicles.probabilities(short), vehicles.probabilities(both)
    for name in alone.names:
        np.testing.assert_array_equal(alone[name], beside[name][: 20 * frame])
        assert np.isnan(beside[name][20 * frame])


def test_nothing_is_found_in_missing_signal_and_times_hold_after_it(vehicles, traffic):
    def holed(values):
        values[20_000:25_000] = np.nan
        return values

    with pytest.warns(sw.StrainwiseWarning, match="50 s are left out, first at 200 s"):
        found = vehicles.predict(changed(traffic[0], holed))
    assert not [e for e in found if e.end > 200 and e.start < 250]
    after = [[e for e in events if e.start > 260] for events in (found, vehicles.predict(traffic[0]))]
    assert disagreements(vehicles, *after) <= 2


def test_times_follow_a_gap_in_the_clock(vehicles, traffic):
    gapped = changed(traffic[0], lambda values: values, starts=((0, 0.0), (30_000, 1300.0)))
    with pytest.warns(sw.StrainwiseWarning, match="1000 s are left out"):
        found = [e for e in vehicles.predict(gapped) if e.start > 1310]
    assert (
        disagreements(vehicles, found, [e for e in vehicles.predict(traffic[0]) if e.start > 310], 1000) <= 2
    )


@pytest.mark.parametrize("samples", [1, 2, 30])
def test_a_few_quiet_samples_hold_no_passage(vehicles, traffic, samples):
    assert not vehicles.predict(changed(traffic[0], lambda values: values[:samples]))


def test_numpy_computes_what_pytorch_does(vehicles, traffic):
    frame = vehicles.features.frame
    short = changed(traffic[0], lambda values: values[: 100 * frame])
    (inputs,) = vehicles.network_inputs(short)
    with torch.no_grad():
        logits = vehicles.network().double()(torch.from_numpy(inputs[:, None]).double())
    found = np.stack([channel.values[::frame] for channel in vehicles.probabilities(short).channels], axis=1)
    np.testing.assert_allclose(found, logits[:, 0, :-1].softmax(1), atol=1e-4)


def test_a_stored_model_predicts_the_same_without_pytorch(vehicles, traffic, tmp_path):
    vehicles.save(tmp_path / "vehicles.model")
    loaded = sw.load(tmp_path / "vehicles.model")
    assert loaded.predict(traffic[0]) == vehicles.predict(traffic[0])
    assert loaded.validation.macro_f1 == vehicles.validation.macro_f1
    sw.write(traffic[0], tmp_path / "a.parquet")
    script = "import sys, strainwise as sw; found = sw.load('vehicles.model').predict(sw.read('a.parquet'))"
    script += "; print(len(found), 'torch' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == [str(len(loaded.predict(traffic[0]))), "False"]


def test_a_dropped_sample_does_not_count_a_vehicle_twice(vehicles, traffic):
    cut = [e for e in traffic[1] if e.label in ("articulated", "lorry_trailer")][::4]

    def holed(values):
        values[[round((e.start + e.end) * 50) for e in cut]] = np.nan
        return values

    with pytest.warns(sw.StrainwiseWarning, match="left out"):
        found = vehicles.predict(changed(traffic[0], holed))
    assert [sum(f.start < e.end and f.end > e.start for f in found) for e in cut] == [1] * len(cut)


def test_several_recordings_keep_their_names_and_clocks(vehicles, traffic):
    a, b = (replace(changed(traffic[0], lambda values: values[:6000]), name=name) for name in "ab")
    assert list(vehicles.predict([a, b])) == [*vehicles.predict(a), *vehicles.predict(b)]
