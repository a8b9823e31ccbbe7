"""The demo's commands. It runs them as a user would type them, and writes each one down."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from strainwise.demo import data
from strainwise.errors import StrainwiseError
from strainwise.monitor.life import Life
from strainwise.simulate import bridge, rig

Run = Callable[[str], Any]
"""Runs the arguments of one `strainwise` command, and gives what `--json` would print."""

SENSOR_STEPS, CLASSIFIER_STEPS = 700, 700
_METHODS = ("frf", "lstm", "hybrid-residual", "hybrid-input")
_PREFACE = """\
# The commands that `strainwise demo` ran in this folder, on simulated data. Paste them here to repeat it.
# --steps keeps the fits short. Leave it out for better models, and leave out --method to have one chosen.
# The simulated rig played each rig/driveN.drv, and recorded rig/responseN.rsp.
"""


@dataclass(frozen=True)
class Part:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    remark: str
    report: str
    """Relative to the demo's folder."""


def fresh_folder(wanted: Path) -> Path:
    """`wanted` if it is new or empty, and otherwise a new folder inside it: nothing is ever overwritten."""
    if wanted.exists() and not wanted.is_dir():
        raise StrainwiseError(f"{wanted} is a file. Name a folder for the demo.")
    if wanted.exists() and any(wanted.iterdir()):
        wanted = next(path for n in itertools.count(2) if not (path := wanted / f"demo-{n}").exists())
    wanted.mkdir(parents=True, exist_ok=True)
    return wanted


def tour(folder: Path, run: Run) -> Iterator[Part]:
    """Fill the empty `folder`, and yield each part's result as it comes."""
    folder = folder.absolute()
    with (folder / "commands.txt").open("x", encoding="utf-8") as script:
        script.write(_PREFACE)

        def noted(command: str) -> Any:
            print(f"strainwise {command}", file=script, flush=True)
            with contextlib.chdir(folder):
                return run(command)

        data.write_rig(folder / "rig")
        yield _compare(noted, "Virtual sensing: forces from displacements", "sensing", rig.DISPLACEMENTS)
        yield _compare(noted, "Forward prediction: forces from drive signals", "forward", rig.DRIVES)
        yield _drive(noted, folder)
        data.write_bridge(folder / "bridge")
        yield _classify(noted)
        yield _monitor(noted)
        data.write_weighing(folder / "weighing")
        yield _weigh(noted)


def _compare(run: Run, title: str, stem: str, inputs: Sequence[str]) -> Part:
    channels = f"--inputs {','.join(inputs)} --outputs {','.join(rig.FORCES)}"
    errors = {}
    for method in _METHODS:
        steps = "" if method == "frf" else f" --steps {SENSOR_STEPS}"
        fitted = run(
            f"sensor fit rig/noise.rsp {channels} --method {method}{steps} -o rig/{stem}-{method}.model"
        )
        errors[method] = next(entry["error"] for entry in fitted["race"] if entry["method"] == method)
    best, report, rows = min(errors, key=errors.__getitem__), f"rig/{stem}.html", []
    for method in _METHODS:
        page = f" --report {report}" if method == best else ""
        tested = run(f"sensor evaluate rig/{stem}-{method}.model rig/service.rsp{page}")
        error = sum(channel["nrmse"] for channel in tested["channels"]) / len(tested["channels"])
        rows.append((method, errors[method], error, tested["multi_rain_ratio"]))
    run(f"sensor predict rig/{stem}-{best}.model rig/service.rsp -o rig/{stem}.csv")
    header = ("method", "validation NRMSE", "test NRMSE", "test Multi-Rain ratio")
    return Part(
        title, header, rows, f"Trained on noise, tested on service loads. {best} validated best.", report
    )


def _drive(run: Run, folder: Path) -> Part:
    command, report = "drive rig/forward-hybrid-input.model rig/service.rsp", "rig/drive.html"
    earlier = ""
    for number in (1, 2):
        drive, response = f"rig/drive{number}.drv", f"rig/response{number}.rsp"
        run(f"{command} -o {drive}{earlier}")
        data.play_on_rig(folder / drive, folder / response)
        earlier += f" --drives {drive} --responses {response}"
    result = run(f"{command} -o rig/drive3.drv{earlier} --report {report}")
    rows = [
        (number, channel["name"], f"{channel['error']:.1%}", channel["damage_ratio"])
        for number, played in enumerate(result["runs"], 1)
        for channel in played["channels"]
    ]
    header = ("run", "channel", "error", "damage ratio")
    return Part("Drive files: the service forces on the rig", header, rows, result["advice"], report)


def _classify(run: Run) -> Part:
    model, report = "bridge/vehicles.model", "bridge/vehicles.html"
    options = f"--inputs {','.join(bridge.INPUTS)} --features waveform --steps {CLASSIFIER_STEPS}"
    run(f"classifier fit bridge/train --labels bridge/train_labels.csv {options} -o {model}")
    run(f"classifier predict {model} bridge/test -o bridge/passages.csv")
    tested = run(f"classifier evaluate {model} bridge/test --labels bridge/test_labels.csv --report {report}")
    header = ("label", "labelled", "predicted", "f1")
    rows = [[entry[name] for name in header] for entry in tested["classes"]]
    remark = f"Macro F1 over passages is {tested['macro_f1']:.3f}, on a day that was not trained on."
    return Part("Vehicle classification on a bridge", header, rows, remark, report)


def _monitor(run: Run) -> Part:
    channels = f"--inputs {','.join(bridge.INPUTS)} --outputs {bridge.HOT_SPOT} --method hybrid-input"
    run(f"sensor fit bridge/train {channels} --steps {SENSOR_STEPS} -o bridge/weld.model")
    run("sensor evaluate bridge/weld.model bridge/test --report bridge/weld.html")
    run("monitor bridge/site.toml")
    summary = run("report bridge/site.toml -o bridge/life.html")
    (spot,) = summary["hot_spots"]
    shares = sorted(spot["by_class"].items(), key=lambda pair: -pair[1])
    rows = [
        (name, summary["vehicles"].get(name), f"{damage / spot['damage']:.1%}") for name, damage in shares
    ]
    header = ("class", "vehicles", "share of damage")
    return Part(
        "A week of monitoring: what uses up the weld",
        header,
        rows,
        f"Remaining life: {Life(**spot['life'])}",
        "bridge/life.html",
    )


def _weigh(run: Run) -> Part:
    model, site = "weighing/weights.model", data.TWO_LANES
    channels = f"--gauges {','.join(site.gauges)} --lane {' --lane '.join(site.lanes)}"
    run(f"passages weighing/test --channels {','.join(site.gauges)} -o weighing/passages.csv")
    run(f"wim fit weighing/calibration --vehicles weighing/calibration_vehicles.csv {channels} -o {model}")
    run(f"wim predict {model} weighing/test -o weighing/weights.csv")
    tested = run(
        f"wim evaluate {model} weighing/test --vehicles weighing/test_vehicles.csv --report "
        "weighing/weights.html"
    )
    run("monitor weighing/site.toml")
    (spot,) = run("report weighing/site.toml --weight-limit 32 -o weighing/life.html")["hot_spots"]
    rows = [(band, f"{damage / spot['damage']:.1%}") for band, damage in spot["by_weight"].items()]
    remark = (
        f"{tested['within_5_percent']:.0%} of the lorries were weighed to within 5 %. Remaining life: "
        f"{Life(**spot['life'])}. With a limit of 32 t: {Life(**spot['what_if']['life'])}"
    )
    return Part(
        "Weighing, and what a weight limit would gain",
        ("weight", "share of damage"),
        rows,
        remark,
        "weighing/life.html",
    )
