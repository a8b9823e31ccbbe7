"""What a few dozen answers on the labelling page are worth, on simulated traffic of eight classes.

A script answers the proposals through the page's server. Each gets the class of the true vehicle that
overlaps it most, or is dismissed. No edge is moved. The default fit is scored on another hour.
"""

import tempfile
import threading
import warnings
from pathlib import Path

import httpx
import numpy as np

import strainwise as sw
from strainwise.labelling import Workbench
from strainwise.simulate import bridge
from strainwise.viewer.server import Server

TRAINING, TRUTH = bridge.traffic(2400, seed=11, name="train.parquet")
TEST, EXPECTED = bridge.traffic(3600, seed=12)


def class_at(start: float, end: float, events: sw.Events | list[sw.Event]) -> str | None:
    shared = [
        (min(e.end, end) - max(e.start, start), e.label) for e in events if e.start < end and start < e.end
    ]
    return max(shared)[1] if shared else None


def answer(folder: Path, count: int, model: sw.Classifier | None) -> None:
    server = Server(Workbench([folder / TRAINING.name], folder / "labels.csv", model=model))
    threading.Thread(target=server.run, daemon=True).start()
    with httpx.Client(base_url=server.address.replace("?token=", ""), trust_env=False, timeout=60) as client:
        for name in bridge.CLASSES:
            client.post("api/add_name", json={"file": 0, "name": name})
        state = client.post("api/state", json={"file": 0}).json()
        if not state["labels"]:
            offered = [sw.Event("", p["start"], p["end"], "offered") for p in state["proposals"]]
            for name, spans in (("`passages`", sw.passages(folder / TRAINING.name)), ("the page", offered)):
                share = np.mean([class_at(e.start, e.end, spans) is not None for e in TRUTH])
                print(f"{name}: {len(spans)} spans meet {share:.1%} of the {len(TRUTH)} vehicles")
        for _ in range(count):
            span = {key: state["proposals"][0][key] for key in ("start", "end")}
            row = span | {"label": class_at(**span, events=TRUTH) or "(dismissed)"}
            state = client.post("api/change", json={"file": 0, "add": [row]}).json()["state"]
    server.stop()


def main(folder: Path) -> None:
    sw.write(TRAINING.select(bridge.INPUTS), folder / TRAINING.name)
    model, answers = None, 0
    for count in (7, 33, 40, 40, 40):
        answer(folder, count, model)
        answers += count
        print(f"{answers} answers{', the last of them least certain first' * bool(model)}: ", end="")
        try:
            model = sw.Classifier.fit(folder / TRAINING.name, folder / "labels.csv")
        except sw.StrainwiseError:
            print("refused")
            continue
        found = model.predict(TEST)
        right = sum(class_at(e.start, e.end, found) == e.label for e in EXPECTED) / max(
            len(found), len(EXPECTED)
        )
        print(
            f"macro F1 {model.evaluate([TEST], EXPECTED).macro_f1:.2f}; {right:.1%} right in class and place"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", sw.StrainwiseWarning)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
