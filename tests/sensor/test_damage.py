"""Damage that is not too low, and the verdict on it."""

from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

import strainwise as sw
from strainwise.fatigue import pseudo_damage


def mode(x, pole=0.9, angle=0.3):
    """Of deviation 1, for white noise of deviation 1."""
    below = [1, -2 * pole * np.cos(angle), pole**2]
    return lfilter([1 / np.linalg.norm(lfilter([1], below, np.arange(200) == 0))], below, x)


def run(seed, unseen=0.0, hiss=0.0, samples=60_000):
    """`y` has a part that `x` does not explain, and `clean` has none."""
    x, other, noise = np.random.default_rng(seed).standard_normal((3, samples))
    y = mode(x) + unseen * mode(other, angle=0.5) + hiss * noise
    return sw.Recording.from_arrays({"x": x, "y": y, "clean": mode(x)}, 100, name=f"run {seed}")


def fit(recording, **settings):
    return sw.VirtualSensor.fit(recording, "x", ["y", "clean"], method="frf", **settings)


@pytest.fixture(scope="module")
def partial():
    return fit(run(0, unseen=0.6))


@pytest.mark.slow
def test_the_damage_of_an_unmeasured_load_is_restored(partial):
    service = run(1, unseen=0.6)
    ours, plain = (
        partial.evaluate(service, least_squares=choice).scores.channels[0] for choice in (False, True)
    )
    assert plain.damage_ratio < 0.55
    assert ours.damage_ratio == pytest.approx(1, abs=0.1)
    assert plain.rmse == pytest.approx(0.6, rel=0.03)
    assert plain.rmse < ours.rmse
    assert ours.spectral_error < plain.spectral_error / 2
    low, high = partial.damage_interval["y"]
    assert low < 1 / ours.damage_ratio < high


def test_an_output_that_fits_well_is_left_alone(partial):
    ours, plain = (partial.assess(run(1), least_squares=choice)[0]["clean"] for choice in (False, True))
    np.testing.assert_allclose(ours, plain, atol=1e-5)
    assert partial.verdict == {"y": "marginal", "clean": "fit for fatigue"}


@pytest.mark.filterwarnings("ignore:The sensor is unfit")
@pytest.mark.parametrize("hiss", [0.1, 0.4])
def test_gauge_noise_is_not_restored_as_load(hiss):
    assert fit(run(0, hiss=hiss)).evaluate(run(1)).scores.channels[0].damage_ratio == pytest.approx(
        1, abs=0.05
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The sensor is unfit")
def test_of_noise_and_an_unmeasured_load_only_the_load_is_restored():
    result = fit(run(0, unseen=0.6, hiss=0.3)).evaluate([run(seed, unseen=0.6) for seed in (1, 2, 3)])
    assert result.scores.channels[0].damage_ratio == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("seconds", [0, 0.05])
def test_damage_is_restored_within_the_latency_allowed(seconds):
    sensor = fit(run(0, unseen=0.5), max_latency=seconds)
    assert sensor.latency <= seconds
    assert sensor.evaluate(run(1, unseen=0.5)).scores.channels[0].damage_ratio == pytest.approx(1, abs=0.1)


def test_the_commands_give_restored_damage_unless_told_otherwise(partial, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    partial.save("m")
    sw.write(service := run(1, unseen=0.6, samples=8000), "service.parquet")
    for options in ((), ("--least-squares",)):
        told = cli("sensor", "predict", "m", "service.parquet", "-o", "out.parquet", "--json", *options).json
        scored = cli("sensor", "evaluate", "m", "service.parquet", "--json", *options).json
        written = pseudo_damage(sw.read("out.parquet")["y"])
        assert told["damage"][0]["pseudo_damage"] == pytest.approx(written)
        assert scored["channels"][0]["damage_ratio"] == pytest.approx(written / pseudo_damage(service["y"]))
        assert (scored["channels"][0]["damage_ratio"] < 0.6) == bool(options)
    assert scored["verdict"] == {"y": "unfit", "clean": "fit for fatigue"}


@pytest.mark.parametrize(
    ("gain", "verdict"),
    [(1, "fit for fatigue"), (0.9, "marginal"), (1.1, "marginal"), (0.8, "unfit"), (1.2, "unfit")],
)
def test_the_verdict_goes_by_damage_in_either_direction(partial, gain, verdict):
    service = run(1, samples=5000)
    scaled = sw.Recording.from_arrays(
        {name: service[name] for name in "xy"} | {"clean": gain * service["clean"]}, 100
    )
    assert partial.evaluate(scaled).verdict["clean"] == verdict


def test_a_sensor_that_explains_little_says_that_it_is_unfit():
    with pytest.warns(sw.StrainwiseWarning, match="unfit for the fatigue of 'y': the inputs explain little"):
        assert fit(run(0, unseen=3, samples=12_000)).verdict["y"] == "unfit"


def test_a_stored_sensor_of_format_1_has_a_verdict():
    sensor = sw.load(Path(__file__).parents[1] / "stored" / "sensor-1.model")
    assert sensor.verdict == {"weld": "fit for fatigue"}


def test_the_worst_direction_stands_beside_the_published_ratio(partial):
    """The sensor misses nearly all the damage of one output, which the Multi-Rain ratio hardly shows."""
    service = run(1, samples=20_000)
    arrays = {
        "x": service["x"],
        "y": partial.assess(service)[0]["y"],
        "clean": 6 * run(2, samples=20_000)["y"],
    }
    scores = partial.evaluate(sw.Recording.from_arrays(arrays, 100)).scores
    assert scores.channels[1].damage_ratio < 2e-4
    assert scores.multi_rain_ratio > 0.5
    assert scores.worst_direction_ratio <= scores.channels[1].damage_ratio
    assert f"worst direction {scores.worst_direction_ratio:.3g}" in repr(scores)


def test_training_data_are_known_in_another_format_and_in_part(partial, tmp_path):
    whole = run(0, unseen=0.6)
    part = sw.Recording.from_arrays({name: whole[name][20_000:23_000] for name in whole}, 100)
    sw.write(part, tmp_path / "part.rsp")
    result = partial.evaluate([tmp_path / "part.rsp", run(1, unseen=0.6)])
    assert [file.fitted_on for file in result.files] == [True, False]
    assert "fitted on part.rsp" in result.cautions()[0]


@pytest.mark.parametrize("suffix", [".parquet", ".rsp"])
def test_fatigue_shows_the_verdict_and_interval_of_a_predicted_file(partial, cli, tmp_path, suffix):
    sw.write(partial.assess(run(1, samples=3000))[0], first := tmp_path / f"first{suffix}")
    path = tmp_path / "copy.parquet"
    assert cli("convert", first, path).code == 0
    count = ("fatigue", path, "--derive", "twice = 2 * y", "--curve")
    y, clean, twice = cli(*count, "m=5,range=1,cycles=1e6", "--json").json["channels"]
    assert [own["predicted"]["verdict"] for own in (y, clean, twice)] == [
        "marginal",
        "fit for fatigue",
        "marginal",
    ]
    interval = np.array(partial.damage_interval["y"])
    assert [y["predicted"]["low"], y["predicted"]["high"]] == pytest.approx(y["damage"] * interval, rel=1e-3)
    assert twice["predicted"]["high"] is None
    steeper = cli(*count, "m=10,range=1,cycles=1e6", "--json").json["channels"][0]
    assert steeper["predicted"]["high"] == pytest.approx(steeper["damage"] * interval[1] ** 2, rel=1e-3)
    printed = cli(*count, "m=5,range=1,cycles=1e6")
    assert "predicted channel  verdict" in printed.out
    assert "y: the sensor that predicted it is marginal" in printed.err


@pytest.mark.parametrize(
    ("fault", "suffix", "verdict", "doubt"),
    [
        (lambda x: np.append(x[:-500], 3 * x[-500:]), ".parquet", "unfit", "outside training"),
        (lambda x: np.append(x[:-500], 3 * x[-500:]), ".rsp", "unfit", "outside training"),
        (lambda x: x.clip(-1.5, 1.5), ".rsp", "marginal", "input clipped"),
        (lambda x: np.where(np.arange(len(x)) % 300 < 140, np.nan, x), ".parquet", "marginal", "many gaps"),
    ],
)
def test_a_predicted_file_is_not_called_fit_if_its_inputs_are_in_doubt(
    partial, cli, tmp_path, monkeypatch, fault, suffix, verdict, doubt
):
    # In several pieces, so that the file has been begun when the fault comes.
    monkeypatch.setitem(sw.io.read_pieces.__kwdefaults__, "rows", 2000)
    source, target = tmp_path / "in.parquet", tmp_path / f"out{suffix}"
    sw.write(sw.Recording.from_arrays({"x": fault(run(1, samples=9000)["x"])}, 100), source)
    own = partial.predict_file(source, target).damage[1]
    assert (partial.verdict["clean"], own.verdict, own.doubt) == ("fit for fatigue", verdict, doubt)
    printed = cli("fatigue", target, "--curve", "m=5,range=1,cycles=1e6")
    assert f"clean: the prediction is {verdict} ({doubt})" in printed.err


def test_a_measured_file_has_no_verdict(tmp_path):
    sw.write(run(1, samples=100), tmp_path / "run.parquet")
    assert sw.read(tmp_path / "run.parquet").channel("y").estimate is None


def clipped(recording, name, limit):
    arrays = {own: recording[own] for own in recording.names}
    return sw.Recording.from_arrays(arrays | {name: arrays[name].clip(-limit, limit)}, 100)


def test_the_interval_holds_the_damage_that_a_clipped_gauge_did_not_show():
    training, service = clipped(run(0, hiss=0.01), "y", 2), run(1)
    with pytest.warns(sw.StrainwiseWarning, match="Clipped at a range limit: 'y'"):
        sensor = fit(training)
    low, high = sensor.damage_interval["y"]
    assert 1.5 < pseudo_damage(service["y"]) / pseudo_damage(sensor.predict(service)["y"]) < high
    assert sensor.verdict == {"y": "marginal", "clean": "fit for fatigue"}
    vouched = fit(sw.prepare(training, keep="clipped"))
    assert vouched.damage_interval["y"] == pytest.approx((low, high / 2), rel=0.2)


def test_a_prediction_names_a_clipped_input():
    sensor = sw.VirtualSensor.fit(run(0, hiss=0.01), "y", "clean", method="frf")
    with pytest.warns(sw.StrainwiseWarning, match="Clipped at a range limit: 'y'"):
        sensor.predict(clipped(run(1, hiss=0.01), "y", 1.5))
