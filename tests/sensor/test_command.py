import subprocess
import sys

import numpy as np
import pytest

import strainwise as sw


@pytest.fixture
def files(tmp_path, plant, sensor, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("a.csv", "b.csv", "c.parquet")):
        sw.write(plant(seed, 3000), name)
    sensor.save("force.model")


pytestmark = pytest.mark.usefixtures("files")
FIT = ("sensor", "fit", "a.csv", "--inputs", "drive", "--outputs", "force", "--method", "frf")


def test_fit_predict_and_evaluate_agree(cli):
    assert cli(*FIT, "-o", "m", "--json").json["outputs"] == [{"name": "force", "unit": "kN", "rate": 100}]
    assert cli("sensor", "predict", "m", "b.csv", "-o", "out.csv", "--json").json["rows"] == 3000
    predicted, measured = sw.read("out.csv"), sw.read("b.csv")
    assert (predicted.names, predicted.channels[0].unit) == (["force"], "kN")
    rmse = np.sqrt(np.mean((predicted["force"] - measured["force"])[50:] ** 2))
    result = cli("sensor", "evaluate", "m", "b.csv", "--skip", 50, "--json").json
    assert result["channels"][0]["rmse"] == pytest.approx(rmse)


def test_the_frf_stands_beside_every_result(cli):
    printed = cli("sensor", "evaluate", "force.model", "b.csv", "c.parquet").out
    assert "plain FRF: NRMSE" in printed
    assert "c.parquet" in printed


def test_validate_takes_every_file_that_follows(cli):
    result = cli(*FIT, "--validate", "b.csv", "c.parquet", "-o", "m", "--json").json
    held = [sw.read("b.csv"), sw.read("c.parquet")]
    expected = sw.VirtualSensor.fit(sw.read("a.csv"), ["drive"], ["force"], validate=held, method="frf")
    assert result["validation"]["channels"][0]["rmse"] == expected.validation.channels[0].rmse


@pytest.mark.parametrize(
    "arguments",
    [
        (*FIT, "-o", "a.csv"),
        ("sensor", "predict", "force.model", "a.csv", "-o", "a.csv"),
        ("sensor", "predict", "force.model", "a.csv", "-o", "force.model"),
        ("sensor", "evaluate", "force.model", "a.csv", "--report", "force.model"),
    ],
)
def test_an_input_is_never_overwritten(cli, arguments):
    result = cli(*arguments)
    assert result.code == 1
    assert "also an input" in result.err


@pytest.mark.slow
def test_prediction_does_without_pytorch():
    program = (
        "import sys, strainwise as sw; sw.load('force.model').assess(sw.read('a.csv')); print(*sys.modules)"
    )
    modules = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert "strainwise.nn.kernel" in modules.split()
    assert "torch" not in modules.split()


def test_the_library_takes_paths_and_shows_short_results():
    sensor = sw.VirtualSensor.fit("[ab].csv", ["drive"], ["force"], validate="c.parquet", method="frf")
    result, (_, account) = sensor.evaluate("c.parquet"), sensor.assess("c.parquet")
    for shown in (sensor, result, result.files[0], result.scores, account):
        assert len(repr(shown)) < 600
        assert "<td>force</td>" in shown._repr_html_()
        assert shown.to_pandas()["channel"][0] == "force"
    assert result.to_pandas()["RMSE"][0] == result.as_dict()["channels"][0]["rmse"]
    with pytest.raises(sw.StrainwiseError, match="Recording or a path"):
        sensor.predict(np.zeros(100))


def test_a_message_names_the_option_as_its_user_would_type_it(cli):
    assert "add --recipe paper" in cli(*FIT, "--epochs", 3, "-o", "m").err


@pytest.mark.slow
def test_no_latency_gives_a_sensor_that_later_samples_cannot_change(cli):
    inverse = ("sensor", "fit", "a.csv", "--inputs", "force", "--outputs", "drive", "--steps", 30, "-o", "m")
    assert cli(*inverse, "--method", "frf", "--json").json["latency"] > 0
    assert cli(*inverse, "--method", "hybrid-input", "--max-latency", 0, "--json").json["latency"] == 0
    force = sw.read("b.csv")["force"]
    whole, cut = (sw.load("m").stream().push(x) for x in (force, force[:1000]))
    np.testing.assert_allclose(whole[:1000], cut, atol=1e-4)
