"""Train the network: the budget, the loss, the race between kinds of features, and calibration."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn import functional

from strainwise.classifier import scoring
from strainwise.classifier.batches import K as BK
from strainwise.classifier.batches import batches
from strainwise.classifier.decoding import Decoder
from strainwise.classifier.evaluation import NONE, Scores, Tally
from strainwise.classifier.examples import Examples
from strainwise.classifier.description import Description
from strainwise.classifier.network import Network
from strainwise.classifier.settings import Kind, Settings
from strainwise.classifier.stretches import UNKNOWN, Stretch, known_samples, passages_of
from strainwise.errors import StrainwiseError
from strainwise.nn.training import Plan, Training, repeatable, usable_device
from strainwise.recording import Floats

K = dict(encoded=64, decay=0.05, late=0.3, weight=0.5, smooth=0.0, averaging=0.1, checks=8)
_HEAT = 0.08  # the share of the plan that each kind of features gets to show its worth
_SECONDS = 100.0


def fit(examples: Examples, settings: Settings) -> tuple[Description, dict[str, Floats]]:
    kinds: list[Kind] = ["waveform", "fsst", "both"] if settings.features == "auto" else [settings.features]
    if not len(passages_of(examples.validation)):
        kinds = kinds[-1:]
    with repeatable(settings.seed), threadpool_limits(1, "blas"):
        candidates = [_Candidate(examples, kind, settings, len(kinds)) for kind in kinds]
        race = {}
        for candidate in candidates if len(kinds) > 1 else ():
            candidate.training.run(until=_HEAT)
            race[candidate.features.kind] = candidate.training.best_score
            if candidate.training.interrupted:
                break
        winner = min(candidates, key=lambda c: c.training.best_score)
        if not any(candidate.training.interrupted for candidate in candidates):
            winner.training.run()
        if not math.isfinite(winner.training.best_score):
            raise StrainwiseError("Training diverged. Lower the learning rate.")
        validation, decoder = winner.validated()
    description = Description(
        inputs=examples.inputs,
        rate=examples.rate,
        classes=examples.classes,
        settings=settings,
        features=winner.features,
        decoder=decoder,
        validation=validation if examples.validation else None,
        race={kind: score for kind, score in race.items() if math.isfinite(score)},
        history=[
            (c.step, c.loss, c.score) for c in winner.training.history if math.isfinite(c.loss + c.score)
        ],
        steps=winner.training.steps,
        hours=known_samples(examples.training) / examples.rate / 3600,
    )
    return description, winner.network.arrays()


class _Candidate:
    """One kind of features, with its network in training."""

    def __init__(self, examples: Examples, kind: Kind, settings: Settings, rivals: int) -> None:
        assert settings.cells
        assert settings.learning_rate
        self.examples, self.paper = examples, settings.paper
        self.features = replace(examples.features, kind=kind)
        self.device = usable_device(settings.device)
        states = len(examples.classes) + 1
        self.decoder = Decoder.design(
            passages_of([*examples.training, *examples.validation]), states - 1, self.features.frame
        )
        self.batches = batches(
            examples.training, self.features, self.paper, np.random.default_rng(settings.seed)
        )
        encoded = 0 if self.paper else K["encoded"]
        self.network = Network(
            self.features.width, encoded, settings.layers, settings.cells, states, settings.dropout or 0.0
        )
        self.weights = self._look_at_batches(states).to(self.device)
        self.network.to(self.device)
        share = 1 / (1 + _HEAT * (rivals - 1))
        plan = Plan(
            steps=max(
                round(
                    (settings.steps or min(300 + 3 * len(passages_of(examples.training)), 3000))
                    * settings.effort
                ),
                1,
            ),
            optimizer="adam" if self.paper else "soap",
            learning_rate=settings.learning_rate,
            seconds=settings.minutes and 60 * settings.minutes * share,
            checks=K["checks"],
            weight_decay=0 if self.paper else K["decay"],
            averaging=K["averaging"],
        )
        self.training = Training(self.network, self._loss, self._score, plan, f"Training on {kind}")

    def _look_at_batches(self, states: int) -> Tensor:
        """Standardise the inputs, and weigh up the states that few steps have."""
        sample = [next(self.batches) for _ in range(2 if self.paper else 12)]
        inputs = np.concatenate([batch.inputs.reshape(-1, self.features.width) for batch in sample])
        deviation = inputs.std(axis=0, dtype=np.float64)
        self.network.mean.copy_(torch.from_numpy(inputs.mean(axis=0, dtype=np.float64)))
        self.network.deviation.copy_(torch.from_numpy(np.maximum(deviation, 0.01 * deviation.mean() or 1)))
        if self.paper:  # it learns nothing of early and late, so that output stays at one half
            self.network.head.weight.data[-1] = self.network.head.bias.data[-1] = 0
            return torch.ones(states)
        drawn = np.concatenate([batch.states.ravel() for batch in sample])
        shares = np.bincount(drawn[drawn != UNKNOWN], minlength=states) + 10.0
        return torch.tensor((shares / shares.mean()) ** -K["weight"], dtype=torch.float32)

    def _loss(self) -> Tensor:
        inputs, states, late = (torch.from_numpy(array).to(self.device) for array in next(self.batches))
        logits, states = self.network(inputs).flatten(0, 1), states.flatten()
        if self.paper:
            return functional.cross_entropy(logits[:, :-1], states, ignore_index=UNKNOWN)
        inside = (states > 0).float()
        phase = functional.binary_cross_entropy_with_logits(
            logits[:, -1], late.flatten(), inside, reduction="sum"
        )
        state = functional.cross_entropy(
            logits[:, :-1], states, self.weights, ignore_index=UNKNOWN, label_smoothing=K["smooth"]
        )
        return state + K["late"] * phase / inside.sum().clamp(min=1)

    def _score(self) -> float:
        """The paper's measure is the share of wrong samples. Ours is smooth, and even-handed to the classes."""
        stretches = self.examples.validation or self.examples.training
        wrong, counts = np.zeros((2, len(self.weights)))
        for stretch, scores in zip(stretches, self._scores(stretches), strict=True):
            centres = np.arange(len(scores)) * self.features.frame + self.features.frame // 2
            states = stretch.states.take(centres, mode="clip")
            scores, states = scores[states != UNKNOWN, :-1], states[states != UNKNOWN]
            brier = (scores**2).sum(axis=1) - 2 * scores[np.arange(len(states)), states] + 1
            wrong += np.bincount(states, scores.argmax(axis=1) != states if self.paper else brier, len(wrong))
            counts += np.bincount(states, minlength=len(wrong))
        return float(
            wrong.sum() / counts.sum() if self.paper else np.mean(wrong[counts > 0] / counts[counts > 0])
        )

    def _scores(self, stretches: Sequence[Stretch]) -> list[Floats]:
        weights = self.network.arrays()
        return [scoring.scores(weights, self.features, stretch.signal) for stretch in stretches]

    def validated(self) -> tuple[Scores, Decoder]:
        """The scores on the validation data, and the decoder with its confidence calibrated there."""
        tally, stretches = Tally(self.examples.classes), self.examples.validation
        confidences, rights = [np.empty(0)], [np.empty(0, bool)]
        for stretch, scores in zip(stretches, self._scores(stretches), strict=True):
            table, confidence = self.decoder.passages(scores)
            table[:, :2] *= self.features.frame
            known = stretch.states.take(table[:, :2].mean(axis=1).astype(int), mode="clip") != UNKNOWN
            paired, right = tally.add_passages(stretch.passages.astype(float), table, known)
            tally.add_samples(stretch.states, scores, self.features.frame)
            predicted = paired[:, 1] != NONE
            confidences.append(confidence[paired[predicted, 1]])
            rights.append(right[predicted])
        return tally.scores(), self.decoder.calibrated(np.concatenate(confidences), np.concatenate(rights))
