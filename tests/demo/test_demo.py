import io
import json
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from strainwise import StrainwiseError
from strainwise.cli import main
from strainwise.demo import fresh_folder, steps
from strainwise.simulate import bridge

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_a_folder_that_holds_anything_is_left_as_it_is(tmp_path):
    assert fresh_folder(tmp_path) == tmp_path
    (tmp_path / "commands.txt").write_text("mine")
    assert [fresh_folder(tmp_path).name for _ in range(2)] == ["demo-2", "demo-3"]
    with pytest.raises(StrainwiseError, match="is a file"):
        fresh_folder(tmp_path / "commands.txt")
    assert (tmp_path / "commands.txt").read_text() == "mine"


@pytest.fixture(scope="module")
def short_frfs():
    """With few training steps, the search among long FRFs would take most of a fit's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("strainwise.sensor.training.linear._LONGEST", 256)
        yield


@pytest.fixture(scope="module")
def demo(tmp_path_factory, short_frfs):
    """The folder in which a shortened demo ran, and what it printed."""
    home = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as printed:
        patch.setattr(steps, "SENSOR_STEPS", 150)
        patch.setattr(steps, "CLASSIFIER_STEPS", 100)
        patch.chdir(home)
        with pytest.raises(SystemExit, match="0"):
            main(["demo", "--json"])
    return home, json.loads(printed.getvalue())


def test_the_demo_runs_and_its_commands_can_be_pasted(cli, demo, monkeypatch):
    home, result = demo
    monkeypatch.chdir(home)
    assert result["folder"] == "strainwise-demo"
    assert all(
        "<table" in Path(part["report"]).read_text("utf-8").partition("<body")[2] for part in result["parts"]
    )
    *comparisons, driven, vehicles, week, weighed = result["parts"]
    for part in comparisons:
        errors = {method: error for method, _, error, _ in part["rows"]}
        assert len(errors) == 4
        assert errors["hybrid-input"] < errors["frf"]
    first, second = ([float(row[2].rstrip("%")) for row in driven["rows"] if row[0] == k] for k in (1, 2))
    assert max(second) < min(first)
    assert {row[0] for row in vehicles["rows"]} >= {*bridge.CLASSES}
    assert ("years" in week["remark"], weighed["remark"].count("years")) == (True, 2)

    monkeypatch.chdir(result["folder"])
    lines = Path("commands.txt").read_text(encoding="utf-8").splitlines()
    commands = [shlex.split(line) for line in lines if not line.startswith("#")]
    before = Path("rig/sensing-lstm.model").read_bytes()
    for program, *arguments in commands[:2] + commands[-2:]:
        assert (program, cli(*arguments).code) == ("strainwise", 0)
    assert Path("rig/sensing-lstm.model").read_bytes() == before


@pytest.mark.filterwarnings("ignore::strainwise.StrainwiseWarning")  # the models are barely trained
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_in_the_docs_run(cli, demo, monkeypatch, page):
    monkeypatch.chdir(demo[0] / "strainwise-demo")
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S):
        if language == "python":
            exec(compile(text, page.name, "exec"), {})
        elif language == "toml":
            Path("site.toml").write_text(text, encoding="utf-8")
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                # `label` serves until it is stopped, and the others are not ours or have run already.
                if program == "strainwise" and arguments[0] not in ("label", "demo"):
                    trains = {"fit", "select"} & {*arguments} and "wim" not in arguments
                    shortened = ["--steps", "150"] if trains else []
                    result = cli(*arguments, *shortened)
                    assert result.code == 0, f"{line}\n{result.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_in_the_docs_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
