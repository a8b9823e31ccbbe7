import tracemalloc
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import strainwise as sw
from strainwise.nn.layer import Weights
from strainwise.sensor.prediction import PiecewisePrediction
from strainwise.sensor.stages.network import Blended, SensorNetwork, Stateful, Windows

pytestmark = pytest.mark.slow


def drive(values, unit="mm", rate=100, **others):
    return sw.Recording.from_arrays({**others, "drive": values}, rate, units={"drive": unit})


def test_the_output_column_plays_no_part(sensor, plant):
    run = plant(seed=1, samples=2000)
    expected = sensor.predict(drive(run["drive"]))["force"]
    assert expected.shape == (2000,)
    for force in (np.zeros(2000), run["force"]):
        assert np.array_equal(sensor.predict(drive(run["drive"], force=force))["force"], expected)


def test_units_are_converted_or_refused_and_so_are_rates(sensor, plant):
    x = plant(seed=1, samples=2000)["drive"]
    np.testing.assert_allclose(
        sensor.predict(drive(x / 1e3, "m"))["force"], sensor.predict(drive(x))["force"], 1e-5
    )
    with pytest.raises(sw.StrainwiseError, match="drive"):
        sensor.predict(drive(x, "V"))
    for rate in (50, 200):
        with pytest.raises(sw.StrainwiseError, match=f"{rate} Hz"):
            sensor.predict(drive(x, rate=rate))


def test_nothing_is_carried_across_a_long_hole_or_gap(sensor, plant):
    x = plant(seed=1, samples=2000)["drive"].copy()
    after = sensor.predict(drive(x[1200:]))["force"]
    gapped = sw.Recording((sw.Channel("drive", x, 100, "mm", ((0, 0.0), (1200, 50.0))),))
    with pytest.warns(sw.StrainwiseWarning, match="2 unbroken segments.*not yet settled"):
        predicted = sensor.predict(gapped)
    np.testing.assert_allclose(predicted["force"][1200:], after, atol=1e-4)
    assert predicted.channels[0].times()[1200] == 50
    x[1000:1200] = np.nan
    with pytest.warns(sw.StrainwiseWarning, match="200 of 2000 rows"):
        y = sensor.predict(drive(x))["force"]
    assert np.array_equal(np.isnan(y), np.isnan(x))
    np.testing.assert_allclose(y[1200:], after, atol=1e-4)


def test_lost_packets_do_not_stop_a_resonance():
    x = lfilter([1], [1, -1.6, 0.7], np.random.default_rng(0).standard_normal(60_000))
    y = lfilter([0, 0.01], [1, -2 * 0.998 * np.cos(0.2), 0.998**2], x)
    ringing = sw.VirtualSensor.fit(drive(x[:40_000], force=y[:40_000]), "drive", "force", method="frf")
    lost = np.arange(20_000) % 500 >= 494
    whole, holed = (ringing.assess(drive(np.where(own, np.nan, x[40_000:])))[0] for own in (False, lost))
    ours, theirs = (sw.rainflow(own["force"][~lost]) for own in (holed, whole))
    assert ours.count @ ours.range**5 == pytest.approx(theirs.count @ theirs.range**5, rel=0.1)


@settings(max_examples=15)
@given(
    holes=st.lists(st.tuples(st.integers(1, 1400), st.integers(1, 140)), max_size=6),
    cuts=st.sets(st.integers(1, 500), max_size=4),
)
def test_rows_that_a_file_lacks_are_as_empty_rows_in_pieces_of_any_size(any_sensor, plant, holes, cuts):
    x = plant(seed=1, samples=1500)["force"].copy()
    for first, length in holes:
        x[first : first + length] = np.nan
    expected, _ = any_sensor.assess(sw.Recording.from_arrays({"force": x}, 100, units={"force": "kN"}))
    assert np.array_equal(np.isnan(expected["drive"]), np.isnan(x))
    rows, pieces = np.flatnonzero(~np.isnan(x)), []
    for part in filter(len, np.split(rows, sorted(cuts))):
        starts = tuple((int(k), part[k] / 100) for k in np.flatnonzero(np.diff(part, prepend=-2) > 1))
        pieces.append(sw.Recording((sw.Channel("force", x[part], 100, "kN", starts),)))
    got = np.concatenate([piece["drive"] for piece in PiecewisePrediction(any_sensor).of(pieces)])
    np.testing.assert_allclose(got, expected["drive"][rows], atol=1e-4)


@settings(max_examples=15)
@given(rows=st.sampled_from([1, 2, 40, 700]), cuts=st.lists(st.integers(0, 700), max_size=6))
def test_chunks_give_the_whole_prediction_at_the_stated_latency(any_sensor, plant, rows, cuts):
    x, stream, parts = plant(seed=1, samples=rows)["force"], any_sensor.stream(), []
    for first, cut in pairwise([0, *sorted(min(cut, rows) for cut in cuts), rows]):
        parts.append(stream.push(x[first:cut]))
        assert sum(map(len, parts)) == max(0, cut - stream.latency)
    whole, _ = any_sensor.assess(sw.Recording.from_arrays({"force": x}, 100, units={"force": "kN"}))
    np.testing.assert_allclose(np.concatenate([*parts, stream.finish()])[:, 0], whole["drive"], atol=1e-4)
    assert stream.latency == round(any_sensor.latency * 100)


def test_pieces_give_the_whole_prediction_and_account(any_sensor, plant):
    x = plant(seed=1, samples=12_000)["force"].copy()
    x[4000:4100] *= 2
    x[7900:8100] = np.nan
    whole = sw.Recording.from_arrays({"force": x}, 100, units={"force": "kN"})
    pieces = [
        replace(whole, channels=(sw.Channel("force", x[a : a + 1000], 100, "kN", ((0, a / 100),)),))
        for a in range(0, 12_000, 1000)
    ]
    prediction, (expected, account) = PiecewisePrediction(any_sensor), any_sensor.assess(whole)
    got = np.concatenate([piece["drive"] for piece in prediction.of(pieces)])
    np.testing.assert_allclose(got, expected["drive"], atol=1e-4)
    assert prediction.account.segments == account.segments == 2
    assert prediction.account.outside == account.outside
    cycles = sw.rainflow(got, missing="skip")
    assert prediction.account.damage[0].pseudo_damage == pytest.approx(cycles.count @ cycles.range**5)
    assert prediction.account.damage[0].outside_share == pytest.approx(account.damage[0].outside_share, 1e-3)


def test_memory_does_not_grow_with_the_file(sensor, plant):
    block = plant(seed=1, samples=20_000)["drive"]

    def peak(count):
        pieces = (
            sw.Recording((sw.Channel("drive", block, 100, "mm", ((0, 200.0 * k),)),)) for k in range(count)
        )
        tracemalloc.start()
        rows = sum(len(piece["force"]) for piece in PiecewisePrediction(sensor).of(pieces))
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert rows == 20_000 * count
        return used

    assert peak(4) * 1.2 > peak(40)


def random_network(inputs, cells):
    """One layer, and the same in PyTorch."""
    torch.manual_seed(0)
    lstm, readout = torch.nn.LSTM(inputs, cells), torch.randn(inputs + cells, 1)
    input, hidden, *biases = (parameter.detach().numpy() for parameter in lstm.all_weights[0])
    layer = Weights(hidden, input, np.add(*biases)[:, None])
    network = SensorNetwork((layer,), tuple(np.split(readout.numpy(), [inputs])), np.ones(1, np.float32))

    def peer(x):
        return np.hstack([x, lstm(torch.tensor(x))[0].detach().numpy()]) @ readout.numpy() + 1

    return network, peer


@given(inputs=st.integers(1, 40), cells=st.integers(1, 70), cut=st.integers(0, 100))
def test_a_network_in_chunks_matches_pytorch(inputs, cells, cut):
    network, peer = random_network(inputs, cells)
    x, running = np.random.default_rng(0).standard_normal((100, inputs), np.float32), Stateful(network)
    np.testing.assert_allclose(np.vstack([running.push(x[:cut]), running.push(x[cut:])]), peer(x), atol=1e-4)


def test_subsequences_are_blended_as_published():
    (network, peer), length, hop, rows = random_network(1, 4), 16, 6, 50
    padded = np.pad(
        np.random.default_rng(0).standard_normal((rows, 1), np.float32), ((8, 15), (0, 0)), "edge"
    )
    welch = (1 - ((np.arange(length) - 7.5) / 8.5) ** 2) ** 10
    total, weights = np.zeros((2, len(padded)))
    for start in [0, *range(8, 8 + rows, hop)]:
        total[start : start + length] += welch * peer(padded[start : start + length])[:, 0]
        weights[start : start + length] += welch
    got = Blended(network, Windows(length, hop), 8).push(padded)[8 + 15 :, 0]
    np.testing.assert_allclose(got, total[8 : 8 + rows] / weights[8 : 8 + rows], atol=1e-5)


def test_a_slow_system_does_not_integrate_its_first_sample_for_ever():
    def run(seed):
        x = np.random.default_rng(seed).standard_normal(20_000)
        x[0] = 3
        return sw.Recording.from_arrays({"x": x, "y": lfilter([1], [1, -0.99], x)}, 100)

    scores = sw.VirtualSensor.fit(run(0), "x", "y", method="frf").evaluate(run(1)).scores
    assert scores.nrmse < 0.05
    assert scores.multi_rain_ratio == pytest.approx(1, abs=0.05)
