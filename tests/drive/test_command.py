import numpy as np
import pytest

import strainwise as sw


@pytest.fixture
def folder(tmp_path, monkeypatch, model, target):
    monkeypatch.chdir(tmp_path)
    model.save("rig.model")
    sw.write(target, "target.rsp")
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["drv", "csv", "parquet"])
def test_three_rounds_through_files(cli, folder, bench, target, suffix):
    drives, responses = [], []
    for name in "cab":  # The order given counts, and not that of the names.
        earlier = ["--drives", *drives, "--responses", *responses] if drives else []
        result = cli("drive", "rig.model", "target.rsp", *earlier, "-o", f"{name}.{suffix}", "--json").json
        drives.append(result["output"])
        responses.append(f"response_{name}.rsp")
        sw.write(bench.play(sw.read(drives[-1])), responses[-1])
    assert [run["drive"] for run in result["runs"]] == drives[:2]
    assert result["runs"][1]["error"] == pytest.approx(bench.error(sw.read(responses[1]), target), abs=1e-3)
    ratio = sw.fatigue.pseudo_damage(sw.read(responses[0])["force"]) / sw.fatigue.pseudo_damage(
        target["force"]
    )
    assert result["runs"][0]["channels"][0]["damage_ratio"] == pytest.approx(ratio)
    assert bench.error(sw.read(responses[2]), target) < 0.01


@pytest.mark.slow
def test_what_is_printed_and_reported(cli, folder, played):
    sw.write(played[0][0], "1.drv")
    sw.write(played[1][0], "1.rsp")
    options = "--drives 1.drv --responses 1.rsp --limit left=-0.9:1 --weight speed=2 --report 2.html --int16"
    result = cli("drive", "rig.model", "target.rsp", "-o", "2.drv", *options.split())
    assert (result.code, "Out of reach" in result.err) == (0, True)
    for text in (result.out, (folder / "2.html").read_text("utf-8").partition("<body")[2]):
        assert all(
            words in text for words in ("damage ratio", "amplitude limit of left", "Play this drive next")
        )
    assert -0.9 <= sw.read("2.drv")["left"].min() < -0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o target.rsp", "also an input"),
        ("-o 1.drv --drives 1.drv --responses target.rsp", "also an input"),
        ("-o 2.drv --report target.rsp", "also an input"),
        ("-o 2.drv --drives 1.drv", "--drives has 1 and --responses has 0"),
        ("-o 2.drv --limit 3", "NAME=NUMBER or NAME=LOW:HIGH"),
        ("-o 2.drv --weight force=1 --weight force=2", "once for each channel"),
        ("-o 2.csv --int16", "Only RPC III"),
    ],
)
def test_a_refusal_writes_nothing(cli, folder, played, options, message):
    sw.write(played[0][0], "1.drv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = cli("drive", "rig.model", "target.rsp", *options.split())
    assert (result.code, message in result.err) == (1, True), result.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_result_in_a_notebook(folder, played):
    result = played[2]
    assert list(result.to_pandas()["run"]) == [1] * 3 + [2] * 3 + ["expected"] * 3
    assert result.headline() in repr(result)
    assert [*result.plot().data[0].y[:2]] == [run.channels[0].error for run in result.runs]
    with pytest.raises(sw.StrainwiseError, match="also an input"):
        sw.next_drive("rig.model", "target.rsp").save("target.rsp")


def test_files_without_a_clock_take_the_given_rate(cli, folder, bench, target):
    np.savetxt("bare.csv", bench.table(target), delimiter=",", header=",".join(target.names), comments="")
    assert "--rate" in cli("drive", "rig.model", "bare.csv", "-o", "bare.drv").err
    assert cli("drive", "rig.model", "bare.csv", "-o", "bare.drv", "--rate", 100).code == 0
    assert sw.read("bare.drv").rate == 100
