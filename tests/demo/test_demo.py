import shlex
from pathlib import Path

import pytest

from strainwise import StrainwiseError
from strainwise.demo import fresh_folder, steps


def test_a_folder_that_holds_anything_is_left_as_it_is(tmp_path):
    assert fresh_folder(tmp_path) == tmp_path
    (tmp_path / "commands.txt").write_text("mine")
    assert [fresh_folder(tmp_path).name for _ in range(2)] == ["demo-2", "demo-3"]
    with pytest.raises(StrainwiseError, match="is a file"):
        fresh_folder(tmp_path / "commands.txt")
    assert (tmp_path / "commands.txt").read_text() == "mine"


def test_the_demo_runs_and_its_commands_can_be_pasted(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "SENSOR_STEPS", 150)
    monkeypatch.setattr(steps, "CLASSIFIER_STEPS", 100)
    monkeypatch.chdir(tmp_path)
    result = cli("demo", "--json").json
    assert result["folder"] == "strainwise-demo"
    assert all(Path(part["report"]).stat().st_size > 1e6 for part in result["parts"])
    *comparisons, vehicles, week = result["parts"]
    for part in comparisons:
        errors = {method: error for method, _, error, _ in part["rows"]}
        assert len(errors) == 4
        assert errors["hybrid-input"] < errors["frf"]
    assert len(vehicles["rows"]) == 8
    assert "years" in week["remark"]

    monkeypatch.chdir(result["folder"])
    lines = Path("commands.txt").read_text(encoding="utf-8").splitlines()
    commands = [shlex.split(line) for line in lines if not line.startswith("#")]
    before = Path("rig/sensing-lstm.model").read_bytes()
    for program, *arguments in commands[:2] + commands[-2:]:
        assert (program, cli(*arguments).code) == ("strainwise", 0)
    assert Path("rig/sensing-lstm.model").read_bytes() == before
