import pytest
import torch

from strainwise.errors import StrainwiseError, StrainwiseWarning
from strainwise.nn.training import Plan, Training, repeatable, usable_device


def regression(plan, before_step=lambda: None, validate=None):
    """Least squares on badly conditioned inputs, whose exact solution has no error."""
    with repeatable(0):
        x = torch.randn(200, 6) * torch.logspace(0, -2, 6) @ torch.linalg.qr(torch.randn(6, 6)).Q
        y = x @ torch.randn(6, 2) + 0.5
        model = torch.nn.Linear(6, 2)

    def error():
        return (model(x) - y).square().mean().sqrt()

    def loss():
        before_step()
        return error()

    return Training(model, loss, validate or (lambda: error().item()), plan), error


def test_soap_solves_what_adam_is_slow_on():
    scores = {}
    for optimizer in ("soap", "adam"):
        training, _ = regression(Plan(600, optimizer, 0.03))
        training.run()
        scores[optimizer] = training.best_score
    assert scores["soap"] < min(1e-3, scores["adam"] / 5)


def test_a_paused_run_ends_like_an_unbroken_one():
    whole, paused = regression(Plan(100, checks=10))[0], regression(Plan(100, checks=10))[0]
    whole.run()
    paused.run(0.3)
    assert paused.steps == 30
    paused.run()
    assert paused.history == whole.history
    assert torch.equal(paused.model.weight, whole.model.weight)


def test_the_best_checkpoint_is_kept():
    seen = []

    def validate():
        seen.append(training.model.weight.clone())
        return [3.0, 1.0, float("nan"), 2.0][len(seen) - 1]

    training, _ = regression(Plan(40, checks=4), validate=validate)
    training.run()
    assert torch.equal(training.model.weight, seen[1])
    assert not torch.equal(seen[1], seen[3])


def test_ctrl_c_keeps_the_best_so_far():
    def interrupt():
        if training.steps == 250:
            raise KeyboardInterrupt

    training, error = regression(Plan(1000), interrupt)
    untrained = error().item()
    with pytest.warns(StrainwiseWarning, match="interrupted"):
        training.run()
    assert training.interrupted
    assert error().item() == training.best_score < untrained


def test_training_ends_when_steps_or_seconds_run_out():
    training, _ = regression(Plan(10**9, seconds=0.05))
    training.run()
    assert 0 < training.steps < 10**6
    training, _ = regression(Plan(20, seconds=30))
    training.run()
    assert training.steps == 20


def test_an_absent_device_is_named():
    with pytest.raises(StrainwiseError, match="cuda:99"):
        usable_device("cuda:99")


def test_steps_are_taken_in_the_weights_own_units():
    """Smaller inputs, read by weights whose unit is that much larger, train alike."""

    def losses(unit):
        with repeatable(0):
            x, y, model = torch.randn(50, 4) / unit, torch.randn(50, 3), torch.nn.Linear(4, 3)
        model.weight.data *= unit
        units = {model.weight: torch.full((3, 4), unit)}
        plan = Plan(60, learning_rate=0.03, checks=3, spikes=3)
        training = Training(model, lambda: (model(x) - y).square().mean(), lambda: 0.0, plan, units=units)
        training.run()
        return [check.loss for check in training.history]

    assert losses(1024.0) == pytest.approx(losses(1.0), rel=1e-4)
    assert losses(1.0)[-1] < 0.9 * losses(1.0)[0]
