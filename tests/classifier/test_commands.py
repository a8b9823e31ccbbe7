import base64
import json
import re
from dataclasses import replace

import numpy as np
import pytest

import strainwise as sw
from strainwise.simulate import bridge

pytestmark = pytest.mark.slow
QUICK = ("--steps", 200, "--layers", 1, "--cells", 16, "--features", "waveform")


@pytest.fixture
def site(vehicles, traffic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vehicles.save("vehicles.model")
    sw.write(traffic[0], "monday.parquet")
    sw.write_events(traffic[1], "labels.csv")
    return tmp_path


def test_fit_then_predict_then_use_the_predictions_as_labels(cli, bursts, humps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recording, labels = bursts(humps)
    sw.write(recording, "run.csv")
    sw.write_events(labels, "labels.csv")
    fitted = cli("classifier", "fit", "run.csv", "--labels", "labels.csv", "-o", "m", "--json", *QUICK).json
    assert (fitted["classes"], fitted["validation"]["macro_f1"]) == (["down", "up"], 1)
    predicted = cli("classifier", "predict", "m", "run.csv", "-o", "found.csv", "--json").json
    assert predicted["counts"] == labels.counts()
    assert (tmp_path / "found.csv").read_text().startswith("file,start,end,label,confidence\nrun.csv,")
    again = cli("classifier", "fit", "run.csv", "--labels", "found.csv", "-o", "m", *QUICK, "--steps", 5)
    assert "On the validation data" in again.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("predict", "vehicles.model", "monday.parquet", "-o"), "End it in .csv"),
        (("evaluate", "vehicles.model", "monday.parquet", "--labels", "labels.csv", "--report"), "be lost"),
        (("fit", "monday.parquet", "--labels", "labels.csv", "-o"), "be lost"),
    ],
)
def test_a_recording_given_as_the_output_is_spared(cli, site, words, message):
    (other := site / "tuesday.parquet").write_bytes(b"PAR1")
    assert message in cli("classifier", *words, other).err
    assert other.read_bytes() == b"PAR1"


def test_evaluate_prints_scores_and_never_sample_accuracy_alone(cli, site, vehicles, traffic):
    command = ("classifier", "evaluate", "vehicles.model", "monday.parquet", "--labels", "labels.csv")
    result = cli(*command, "--json").json
    assert result["macro_f1"] == pytest.approx(vehicles.evaluate([traffic[0]], traffic[1]).macro_f1)
    assert {c["label"]: c["labelled"] for c in result["classes"] if c["labelled"]} == traffic[1].counts()
    text = cli(*command).out
    assert all(part in text for part in ("count error", "(missed)", "(false alarm)", "always answering n/a"))


def test_the_report_shows_the_mistakes_and_keeps_labels_as_text(cli, site, traffic):
    hostile = "<img src=x onerror=alert(1)>"
    sw.write_events([replace(traffic[1][0], label=hostile), *traffic[1].rows[2:]], "labels.csv")
    command = ("classifier", "evaluate", "vehicles.model", "monday.parquet", "--labels", "labels.csv")
    assert cli(*command, "--report", "report.html").code == 0
    page = (site / "report.html").read_text().partition("</head>")[2]
    assert all(part in page for part in ("Mistakes", "false alarm: ", "taken for", "FSST of", "&lt;img"))
    assert "<img" not in page
    assert "\\u003cimg" not in page


def test_the_report_alerts_and_links_a_miss_to_its_signal_in_real_units(cli, site, traffic):
    night = bridge.traffic(60, vehicles_per_hour=0)[0]
    sw.write(night, "night.parquet")
    wrong = [replace(e, label="van") if e.label == "car" else e for e in traffic[1]]
    sw.write_events(
        [*wrong, sw.Event("night.parquet", 30, 31, "bus"), sw.Event("x.csv", 0, 1, "bus")], "labels.csv"
    )
    done = cli(
        "classifier",
        "evaluate",
        "vehicles.model",
        "*.parquet",
        "--labels",
        "labels.csv",
        "--report",
        "r.html",
    )
    page = (site / "r.html").read_text().partition("</head>")[2]
    said = [line.removeprefix("Warning: ") for line in done.err.splitlines()]
    assert "No passage was found in night.parquet." in said
    assert re.findall('class="alert">(.*)</p>', page)[-2:] == said
    (anchor,) = re.findall(r'>night.parquet<.*>missed<.*href="#([^"]+)"', page)
    figure = page[page.index(f'id="{anchor}"') :]
    traces = json.JSONDecoder().raw_decode(figure[figure.index("[{") :])[0]
    (drawn,) = (
        np.frombuffer(base64.b64decode(t["y"]["bdata"]), "f4") for t in traces if t.get("name") == "deck_a"
    )
    assert drawn.std() == pytest.approx(night["deck_a"][2900:3200].std(), rel=0.1)


def test_a_useless_fit_does_not_end_like_a_good_one(cli, bursts, humps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recording, labels = bursts(dict.fromkeys("abcdef", humps["up"]), count=120)
    sw.write(recording, "run.csv")
    sw.write_events(labels, "labels.csv")
    done = cli("classifier", "fit", "run.csv", "--labels", "labels.csv", "-o", "m", *QUICK)
    assert (done.code, "NOT FIT FOR USE" in done.out, "macro F1" in done.err) == (3, True, True)
    assert "not fit for use" in cli("classifier", "predict", "m", "run.csv", "-o", "found.csv").err


@pytest.mark.parametrize(
    "command",
    [
        ("fit", "monday.parquet", "--labels", "labels.csv", "-o", "labels.csv"),
        ("predict", "vehicles.model", "monday.parquet", "-o", "monday.parquet"),
        (
            "evaluate",
            "vehicles.model",
            "monday.parquet",
            "--labels",
            "labels.csv",
            "--report",
            "vehicles.model",
        ),
    ],
)
def test_an_input_is_never_overwritten(cli, site, command):
    before = (site / command[-1]).read_bytes()
    result = cli("classifier", *command)
    assert (result.code, "also an input" in result.err) == (1, True)
    assert (site / command[-1]).read_bytes() == before


def test_two_files_of_one_name_are_refused(cli, site, traffic):
    (site / "copy").mkdir()
    sw.write(traffic[0], "copy/monday.parquet")
    result = cli("classifier", "predict", "vehicles.model", "monday.parquet", "copy", "-o", "found.csv")
    assert (result.code, "Two recordings are named" in result.err) == (1, True)
    assert not (site / "found.csv").exists()
