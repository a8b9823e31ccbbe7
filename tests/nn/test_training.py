import signal
import threading

import numba
import numpy as np
import pytest
import torch

from strainwise.errors import StrainwiseError, StrainwiseWarning
from strainwise.nn.modules import ModuleTraining, full_precision, repeatable, usable_device
from strainwise.nn.optimisers import Matrices
from strainwise.nn.training import Plan, Training, run_together


def regression(plan, before_step=lambda: None, validate=None, size=1):
    """Least squares on badly conditioned inputs, whose exact solution has no error."""
    with repeatable(0):
        x = torch.randn(200, 6) * torch.logspace(0, -2, 6) @ torch.linalg.qr(torch.randn(6, 6)).Q
        y = x @ torch.randn(6, 2) + 0.5
        model = torch.nn.Linear(6, 2)

    def error():
        return size * (model(x) - y).square().mean().sqrt()

    def loss():
        before_step()
        return error()

    return ModuleTraining(model, loss, validate or (lambda: error().item()), plan), error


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
            signal.raise_signal(signal.SIGINT)

    training, error = regression(Plan(10**6), interrupt)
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


def test_cudnn_is_kept_from_tf32_and_then_set_back():
    with full_precision():
        assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.slow
@pytest.mark.parametrize(("name", "peer"), [("adam", torch.optim.Adam), ("rmsprop", torch.optim.RMSprop)])
def test_the_published_optimisers_step_as_pytorchs_do(name, peer):
    """The gradients' norm is well above 1 here, so clipping would show."""
    (ours, _), (theirs, error) = (regression(Plan(30, name, 0.01, checks=1), size=50) for _ in range(2))
    ours.run()
    optimiser = peer(theirs.model.parameters(), 0.01)
    for _ in range(30):
        optimiser.zero_grad()
        error().backward()
        optimiser.step()
    torch.testing.assert_close(ours.model.weight, theirs.model.weight, atol=1e-4, rtol=0)


class Line:
    """Least squares without PyTorch. Its inputs are `unit` times smaller, and its weights as much larger."""

    def __init__(self, unit=1.0, seed=0, before_step=lambda: None):
        random = np.random.default_rng(seed)
        self.x, self.y = random.standard_normal((50, 4)) / unit, random.standard_normal((50, 3))
        self.weights = Matrices([(4, 3)], np.float32(unit * random.standard_normal(12)))
        self.units, self.decaying = np.full(12, unit, np.float32), np.ones(12, np.float32)
        self.before_step = before_step

    def learn(self, gradient):
        self.before_step()
        gradient.each[0][:] = self.x.T @ (self.x @ self.weights.each[0] - self.y)
        return self.score(self.weights)

    def score(self, weights):
        return float(np.square(self.x @ weights.each[0] - self.y).mean())


def losses(*lines, steps=60):
    trainings = [Training(line, Plan(steps, learning_rate=0.03, checks=3, spikes=3)) for line in lines]
    run_together(trainings, 1, threading.Event())
    return [[check.loss for check in training.history] for training in trainings]


def test_steps_are_taken_in_the_weights_own_units():
    large, plain = losses(Line(1024.0), Line())
    assert large == pytest.approx(plain, rel=1e-4)
    assert plain[-1] < 0.9 * plain[0]


def test_networks_train_side_by_side_as_they_do_alone(monkeypatch):
    alone = [losses(Line(seed=seed))[0] for seed in range(3)]
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    assert losses(*(Line(seed=seed) for seed in range(3))) == alone


def test_a_failure_stops_the_other_networks(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    with pytest.raises(ZeroDivisionError):
        losses(Line(before_step=lambda: 1 / 0), Line(), steps=10**9)
