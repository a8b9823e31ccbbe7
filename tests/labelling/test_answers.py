"""Wherever the user stops, the table says what a fit may learn from."""

import httpx
import numpy as np
import pytest

import strainwise as sw
from strainwise.simulate import bridge


@pytest.fixture
def user(serve):
    """Start the page for a file, and give a function that makes its requests."""
    with httpx.Client(trust_env=False, timeout=60) as client:

        def start(path, **options):
            root = serve([path], **options).replace("?token=", "")
            return lambda what, **fields: client.post(f"{root}/api/{what}", json={"file": 0, **fields})

        yield start


def row(span, **changes):
    return {key: span[key] for key in ("start", "end", "label", "lane")} | changes


def shared(one, other):
    return min(one["end"], other.end) - max(one["start"], other.start)


def taken_as_empty(table, vehicle):
    """The share of a vehicle that a fit learns as empty road, by the rule in the classifier's manual."""
    labels, times = sw.read_events(table), np.linspace(vehicle.start, vehicle.end, 50)
    inside = [
        sum(((e.start <= times) & (times <= e.end) for e in rows), 0 * times)
        for rows in (labels, labels.labelled)
    ]
    known = inside[1] > 0 if labels.labelled else len(labels) > 0
    return np.mean(known & (inside[0] == 0))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_actions_makes_empty_road_of_an_open_proposal(user, recording, table, seed):
    ask, random = user(recording), np.random.default_rng(seed)
    for column, name in (("label", "car"), ("lane", "slow"), ("lane", "fast")):
        ask("add_name", column=column, name=name)
    state = ask("state").json()
    proposed = [sw.Event("", p["start"], p["end"]) for p in state["proposals"]]
    steps = []
    for _ in range(45):
        kind = random.choice(["proposals"] * 4 + ["labels", "labels", "dismissed", "labelled", "undo"])
        if not (choices := steps if kind == "undo" else state[kind]):
            continue
        chosen = choices[random.integers(len(choices))]
        if kind == "undo":  # Any earlier step, as with several tabs.
            answer = ask("revert", step=chosen)
        else:
            label = row(chosen, label="car", lane=random.choice(["slow", "fast"]))
            half = label | {"end": (chosen["start"] + chosen["end"]) / 2}
            adds = {
                "proposals": [[label], [half], [row(chosen, label="(dismissed)")]],
                "labels": [[], [half]],
            }.get(kind, [[]])
            answer = ask(
                "change", remove=[row(chosen)] * (kind != "proposals"), add=adds[random.integers(len(adds))]
            )
        if answer.is_success:
            state = answer.json()["state"]
            steps.append(answer.json()["step"])
        answers = state["labels"] + state["dismissed"]
        for vehicle in (e for e in proposed if all(shared(a, e) <= 0 for a in answers)):
            assert any(shared(p, vehicle) > 0 for p in state["proposals"])
        for proposal in state["proposals"] if table.exists() else ():
            assert taken_as_empty(table, sw.Event("", proposal["start"] + 1e-3, proposal["end"] - 1e-3)) == 0
    assert len(steps) > 20


@pytest.mark.slow
def test_a_few_answers_are_refused_and_a_few_dozen_give_a_usable_model(cli, user, table, tmp_path):
    shares = dict.fromkeys(bridge.CLASSES, 0) | {"car": 1, "lorry": 1, "articulated": 1}
    (run, truth), (other, expected) = (
        bridge.traffic(seconds, seed, name=f"{seed}.parquet", shares=shares)
        for seed, seconds in enumerate((1800, 600))
    )
    sw.write(run.select(bridge.INPUTS), path := tmp_path / run.name)

    def answer(ask, count):
        state = ask("state").json()
        for _ in range(count):
            proposal = state["proposals"][0]
            vehicle = max(truth, key=lambda event: shared(proposal, event))
            label = vehicle.label if shared(proposal, vehicle) > 0 else "(dismissed)"
            state = ask("change", add=[row(proposal, label=label)]).json()["state"]
        assert len(state["proposals"]) > 300
        options = ["--features", "waveform", "--steps", 200, "--cells", 16]
        return cli("classifier", "fit", path, "--labels", table, "-o", tmp_path / "m.model", *options)

    def right():
        """The user has moved no edge, so a passage counts if it is in the right place and class."""
        found = sw.load(tmp_path / "m.model").predict(other)
        hits = sum(
            any(f.label == e.label and f.start < e.end and e.start < f.end for f in found) for e in expected
        )
        return hits / max(len(found), len(expected))

    ask = user(path)
    for name in truth.counts():
        ask("add_name", name=name)
    assert "too few" in answer(ask, 7).err
    assert answer(ask, 43).code == 0
    assert right() > 0.85
    assert answer(user(path, model=sw.load(tmp_path / "m.model")), 25).code == 0  # The least certain.
    assert right() > 0.85
    assert np.mean([taken_as_empty(table, vehicle) > 0.5 for vehicle in truth]) < 0.01


@pytest.mark.slow
def test_light_vehicles_behind_lorries_are_proposed(user, tmp_path):
    run, truth = bridge.traffic(1200, seed=7, name="two lanes.parquet", lanes=2)
    sw.write(run, tmp_path / run.name)
    proposals = user(tmp_path / run.name)("state").json()["proposals"]
    meets = np.array([[shared(proposal, vehicle) > 0 for vehicle in truth] for proposal in proposals])
    assert min(meets.any(axis=0).mean(), meets.any(axis=1).mean()) > 0.95
