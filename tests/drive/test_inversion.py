import itertools
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import strainwise as sw
from strainwise.drive import inversion
from strainwise.drive.gradient import Differentiable
from strainwise.simulate.posters import Poster

KINDS = {
    "frf": {},
    "lstm": {"method": "lstm", "steps": 200},
    "residual": {"method": "hybrid-residual", "steps": 30},
    "input in band": {"method": "hybrid-input", "steps": 30, "band": (1, 30)},
    "paper": {"method": "hybrid-input", "recipe": "paper", "epochs": 2, "length": 50, "overlap": 0.3},
}


@pytest.fixture(scope="module", params=KINDS)
def any_model(request, bench):
    return bench.fit(cells=16, **KINDS[request.param])


def test_the_drive_of_a_linear_rig_is_recovered_from_its_response(linear, frf):
    true = linear.drive()
    found = sw.next_drive(frf, linear.play(true)).drive
    assert (found.names, found.rate, found.channel("left").unit) == (["left", "right"], 100, "mm")
    assert np.std(linear.table(found) - linear.table(true)) < 0.015 * linear.table(true).std()


@pytest.mark.slow
def test_every_kind_of_model_converges_from_below(bench, any_model):
    target = bench.play(bench.drive(band=(2, 20)))
    _, responses, result = bench.iterate(any_model, target, 3)
    errors = [bench.error(response, target) for response in responses]
    assert errors[2] < min(0.02, errors[0] / 2)
    assert [run.error for run in result.runs] == pytest.approx(errors, abs=2e-3)
    assert result.runs[0].damage_range[1] < 1
    assert result.runs[2].damage_range == pytest.approx((1, 1), abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("memory", [200, 10**6])
def test_the_gradient_is_that_of_the_sensors_own_prediction(bench, any_model, memory):
    predictor, rest = any_model.as_least_squares().predictor, np.array([0.2, -0.1])
    (member, *_), random = predictor.members, np.random.default_rng(0)
    if member.network and len(member.ahead) == 1:  # An ensemble that looks two samples ahead.
        predictor = replace(predictor, members=(replace(member, ahead=(2,)),) * 2)
    drive = rest + np.pad(bench.table(bench.drive(samples=2500)), ((400, 400), (0, 0)))
    model = Differentiable(predictor, len(drive), rest, memory)
    responses, back = model(drive)
    response = responses.mean(0)
    assert response / response.std(0) == pytest.approx(
        predictor(drive) / response.std(0), abs=0.03 if memory < 3000 else 5e-3
    )
    change, weights = 0.01 * random.standard_normal(drive.shape), random.standard_normal(responses.shape)
    difference = (model(drive + change)[0] - model(drive - change)[0]) / 2
    assert np.vdot(back(weights), change) == pytest.approx(np.vdot(weights, difference), rel=0.01)


def test_a_later_step_is_shorter_where_the_members_disagree(linear, frf):
    """For gains of 0.5 and 1.5, the least-squares step is their mean over their mean square."""
    member = frf.predictor.members[0]
    members = tuple(replace(member, frf=replace(member.frf, taps=k * member.frf.taps)) for k in (0.5, 1.5))
    doubtful = replace(frf, predictor=replace(frf.predictor, members=members))
    target = linear.play(linear.drive())
    first = sw.next_drive(frf, target, first_level=0.8).drive
    sure, unsure = (
        linear.table(sw.next_drive(own, target, drives=first, responses=linear.play(first)).drive)
        - linear.table(first)
        for own in (frf, doubtful)
    )
    assert unsure.std() / sure.std() == pytest.approx(1 / 1.25, abs=0.05)


@pytest.mark.parametrize("factor", [1e9, np.nan])
def test_a_gradient_that_explodes_at_rest_or_on_the_way_does_not_stop_the_search(
    linear, frf, monkeypatch, factor
):
    """So it does in some networks, on drives unlike those in training."""
    target, stable, calls = linear.play(linear.drive()), Differentiable.__call__, itertools.count()

    def unstable(self, drive):
        response, back = stable(self, drive)
        explodes = next(calls) == 4 or drive.std() < 0.1
        return response, lambda error: back(error) * (factor if explodes else 1)

    clean = sw.next_drive(frf, target).drive
    monkeypatch.setattr(Differentiable, "__call__", unstable)
    assert linear.table(sw.next_drive(frf, target).drive) == pytest.approx(linear.table(clean), abs=0.02)


@pytest.mark.slow
def test_drives_that_differ_only_a_little_in_training_are_told_apart(linear):
    def close(seed, samples, level):
        common, own = linear.table(linear.drive(seed, samples, level)).T
        arrays = {"left": common, "right": common + 0.02 * own}
        return sw.Recording.from_arrays(arrays, 100, units=dict.fromkeys(arrays, "mm"))

    def play(drive):
        common, own = drive["left"], 50 * (drive["right"] - drive["left"])
        return linear.play({"left": common, "right": own})

    train = close(0, 8200, 1)
    model = sw.VirtualSensor.fit(
        sw.Recording(train.channels + play(train).channels), linear.drives, linear.responses, method="frf"
    )
    assert model.predictor.mixing
    target = play(close(1, 1500, 0.7))
    assert linear.error(linear.iterate(model, target, 2, play)[1][-1], target) < 0.02


def test_a_long_target_is_solved_in_parts_that_join(linear, frf, monkeypatch):
    target = linear.play(linear.drive(samples=14_000))
    whole = linear.table(sw.next_drive(frf, target).drive)
    monkeypatch.setattr(inversion, "_SECTION", 1000)
    parts = linear.table(sw.next_drive(frf, target).drive)
    assert 0 < np.abs(parts - whole)[50:-50].max() < 0.01 * np.abs(whole).max()


def test_a_weight_favours_its_channel_and_zero_leaves_it_out(linear, frf):
    target = linear.play(linear.drive())
    arrays = {name: target[name] for name in target} | {"speed": np.roll(target["speed"], 1)}
    errors = {}
    for weight in (0, 0.1, 3):
        given = linear.recording({key: a for key, a in arrays.items() if weight or key != "speed"})
        with warnings_allowed():
            response = linear.play(sw.next_drive(frf, given, weight={"speed": weight}).drive)
        errors[weight] = [
            np.std(response[key] - arrays[key]) / arrays[key].std() for key in ("strain", "speed")
        ]
    assert errors[0][0] < 0.01 < errors[0.1][0] < errors[3][0]
    assert errors[3][1] < errors[0.1][1] / 2


def warnings_allowed():
    return warnings.catch_warnings(action="ignore", category=sw.StrainwiseWarning)


@pytest.mark.slow
def test_a_network_needs_far_fewer_runs_than_the_frf_on_a_rig_with_stops(bench):
    rig = Poster.draw(101, posts=1)
    noise, target, errors = rig.noise(60), rig.target(10), {}
    for method, steps in (("frf", None), ("lstm", 700)):
        with warnings_allowed():
            model = sw.VirtualSensor.fit(noise, rig.drives, rig.responses, method=method, steps=steps)
            errors[method] = [run.error for run in bench.iterate(model, target, 3, rig.play)[2].runs]
    assert errors["lstm"][2] < 0.02
    assert errors["lstm"][1] < errors["frf"][2] < errors["frf"][0] / 2


@pytest.mark.slow
def test_a_derived_response_is_made_from_the_raw_files(linear):
    drive, formula = linear.drive(0, 8200, 1.0, faded=False), "twice [kN] = 2 * force"
    run = sw.prepare(sw.Recording(drive.channels + linear.play(drive).channels), derive=[formula])
    model = sw.VirtualSensor.fit(run, linear.drives, ["twice", "strain"], method="frf")
    target = linear.play(linear.drive())
    assert linear.error(linear.iterate(model, target, 2)[1][-1], target) < 0.01
    with pytest.raises(sw.StrainwiseError, match="'twice' is derived"):
        sw.next_drive(sw.VirtualSensor.fit(run, ["twice"], ["force"], method="frf"), target)


@pytest.mark.slow
def test_models_that_cannot_give_a_safe_drive_are_refused(linear, target):
    with pytest.raises(sw.StrainwiseError, match=r"format 1.*Fit it again"):
        sw.next_drive(Path(__file__).parents[1] / "stored" / "sensor-1.model", target)
    with pytest.raises(sw.StrainwiseError, match="sensor"):
        sw.next_drive(Path(__file__).parents[1] / "stored" / "classifier-1.model", target)
    speed = 5 + linear.drive(samples=8200)["left"]
    run = sw.Recording.from_arrays({"angle": np.cumsum(speed), "force": speed}, 100)
    with pytest.raises(sw.StrainwiseError, match="'angle' goes one way only"):
        sw.next_drive(sw.VirtualSensor.fit(run, ["angle"], ["force"], method="frf"), run)
