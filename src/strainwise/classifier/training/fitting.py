"""Train the network: the trial of each kind of features, the loss, validation and calibration."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn import functional

from strainwise.classifier import network
from strainwise.classifier.decoding import Decoder
from strainwise.classifier.description import ClassifierDescription, ClassifierSettings
from strainwise.classifier.evaluation import NONE, PassageScores, Scorer
from strainwise.classifier.features import Kind
from strainwise.classifier.labels import UNLABELLED, LabelledExcerpt, passages_of
from strainwise.classifier.training.batches import WindowSampler
from strainwise.classifier.training.design import decoder_for, default_steps
from strainwise.classifier.training.examples import TrainingData, at_most, known_samples
from strainwise.classifier.training.familiar import FEWEST, familiar_from
from strainwise.classifier.training.network import BiLSTM
from strainwise.classifier.unknown import Familiar, shapes_of
from strainwise.errors import StrainwiseError, option
from strainwise.nn.modules import ModuleTraining, repeatable, usable_device
from strainwise.nn.training import Plan
from strainwise.recording import Floats

_ENCODED = 64
_TRIAL_SHARE, _TRIAL_STEPS = 0.1, 120
# The FSST learns sooner, but overfits more and predicts more slowly: it must win its trial clearly.
# By itself it is also blind to sign.
_HANDICAP: dict[Kind, float] = {"waveform": 1.0, "fsst": 1.5, "both": 1.3}
_STEPS_IN_CHECK = 100_000
_LATE_WEIGHT = 0.3


def fit(
    examples: TrainingData, settings: ClassifierSettings
) -> tuple[ClassifierDescription, dict[str, Floats], Familiar | None]:
    kinds = list(_HANDICAP) if settings.features == "auto" else [settings.features]
    if not len(passages_of(examples.validation)):
        kinds = kinds[-1:]
    with repeatable(settings.seed), threadpool_limits(1, "blas"):
        candidates = [_Candidate(examples, kind, settings, len(kinds) - 1) for kind in kinds]
        race = {}
        for candidate in candidates if len(kinds) > 1 else ():
            share = _TRIAL_SHARE if settings.minutes else _TRIAL_STEPS / candidate.training.plan.steps
            candidate.training.run(until=float(np.clip(share, _TRIAL_SHARE, 0.4)))
            race[candidate.features.kind] = candidate.training.best_score
            if candidate.training.interrupted:
                break
        winner = min(candidates, key=lambda c: c.training.best_score * _HANDICAP[c.features.kind])
        if not any(candidate.training.interrupted for candidate in candidates):
            winner.finish()
        if not math.isfinite(winner.training.best_score):
            raise StrainwiseError(f"Training diverged. Give a lower {option('learning_rate')}.")
        validation, decoder, familiar = winner.validated()
    description = ClassifierDescription(
        inputs=examples.inputs,
        rate=examples.rate,
        classes=examples.classes,
        lanes=examples.lanes,
        settings=settings,
        features=winner.features,
        decoder=decoder,
        validation=validation if len(passages_of(examples.validation)) else None,
        race={kind: score for kind, score in race.items() if math.isfinite(score)},
        history=[
            (c.step, c.loss, c.score) for c in winner.training.history if math.isfinite(c.loss + c.score)
        ],
        steps=winner.training.steps,
        hours=known_samples(examples.training) / examples.rate / 3600 / max(len(examples.lanes), 1),
    )
    return description, winner.network.arrays(), familiar


class _Candidate:
    """One kind of features, with its network in training."""

    def __init__(self, examples: TrainingData, kind: Kind, settings: ClassifierSettings, rivals: int) -> None:
        assert settings.layers is not None
        assert settings.cells is not None
        assert settings.dropout is not None
        assert settings.learning_rate is not None
        self.examples, self.paper = examples, settings.paper
        self.features = features = replace(examples.features, kind=kind)
        self.variety = 1.0
        self.device = usable_device(settings.device)
        self.batches = WindowSampler(examples.training, features, self.paper, settings.seed)
        checked = examples.validation if len(passages_of(examples.validation)) else examples.training
        self.probe = at_most(checked, _STEPS_IN_CHECK * features.frame, np.random.default_rng(0))
        sizes = (features.width, 0 if self.paper else _ENCODED, settings.layers, settings.cells)
        self.network = BiLSTM(*sizes, len(examples.classes) + 1, settings.dropout)
        self.class_weights = self._prepare().to(self.device)
        self.network.to(self.device)
        weights = sum(parameter.numel() for parameter in self.network.parameters())
        passages = len(passages_of(examples.training))
        steps = settings.steps or default_steps(passages, features, self.batches.size, weights)
        plan = Plan(
            steps=sys.maxsize if settings.minutes else math.ceil(steps * settings.effort),
            optimizer="adam" if self.paper else "soap",
            learning_rate=settings.learning_rate,
            seconds=settings.minutes and 60 * settings.minutes / (1 + _TRIAL_SHARE * rivals),
            checks=int(np.clip(steps * settings.effort // 100, 2, 10)),
            weight_decay=0 if self.paper else 0.3,
            averaging=0.1,
        )
        self.training = ModuleTraining(self.network, self._loss, self._score, plan, f"Training on {kind}")

    def finish(self) -> None:
        """Train to the end, with less varied windows if a trial of those helps clearly.

        Variety holds off overfitting, but it blurs classes that differ only a little in size or speed.
        """
        training = self.training
        if not self.paper and self.examples.validation:
            training.run(until=0.5)
            before, self.variety = training.best_score, 0.2
            if not training.interrupted:
                training.run(until=0.6)
            if training.best_score > 0.85 * before:
                self.variety = 1.0
        if not training.interrupted:
            training.run()

    def _prepare(self) -> Tensor:
        """Standardise the inputs on some batches, and weigh up the states that few of their steps have."""
        network, states = self.network, len(self.examples.classes) + 1
        sample = [self.batches.draw() for _ in range(3 if self.paper else 8)]
        inputs = np.concatenate([batch.inputs.reshape(-1, self.features.width) for batch in sample])
        deviation = inputs.std(axis=0)
        network.mean.copy_(torch.from_numpy(inputs.mean(axis=0)))
        network.deviation.copy_(torch.from_numpy(np.maximum(deviation, 0.01 * deviation.mean() or 1)))
        if self.paper:  # It learns nothing of early and late, so that output stays at one half.
            network.head.weight.data[-1] = network.head.bias.data[-1] = 0
            return torch.ones(states)
        drawn = np.concatenate([batch.states.ravel() for batch in sample])
        return torch.tensor(
            (np.bincount(drawn[drawn != UNLABELLED], minlength=states) + 10.0) ** -0.25
        ).float()

    def _loss(self) -> Tensor:
        batch = self.batches.draw(self.variety)
        inputs, states, late = (torch.from_numpy(array).to(self.device) for array in batch)
        logits, states = self.network(inputs).flatten(0, 1), states.flatten()
        loss = functional.cross_entropy(logits[:, :-1], states, self.class_weights, ignore_index=UNLABELLED)
        if self.paper:
            return loss
        inside = (states > 0).float()
        shares = inside * (_LATE_WEIGHT / inside.sum().clamp(min=1))
        return loss + functional.binary_cross_entropy_with_logits(
            logits[:, -1], late.flatten(), shares, reduction="sum"
        )

    def _score(self) -> float:
        """The paper's measure is the share of wrong samples.

        Ours is one less a smooth macro F1 over steps (Dice's): F1 over a few passages moves in leaps.
        """
        frame, states, probabilities = self.features.frame, [], []
        for excerpt, (scores, _) in self._scored(self.probe):
            own = excerpt.states.take(np.arange(len(scores)) * frame + frame // 2, mode="clip")
            states.append(own[own != UNLABELLED])
            probabilities.append(scores[own != UNLABELLED, :-1])
        true, said = np.concatenate(states), np.concatenate(probabilities)
        if self.paper:
            return float(np.mean(said.argmax(axis=1) != true))
        counts = np.bincount(true, minlength=said.shape[1])
        shared = np.bincount(true, said[np.arange(len(true)), true], len(counts))
        return float(1 - np.mean((2 * shared / (counts + (said**2).sum(axis=0) + 1e-9))[counts > 0]))

    def _scored(
        self, excerpts: Sequence[LabelledExcerpt]
    ) -> Iterator[tuple[LabelledExcerpt, tuple[Floats, network.Hidden]]]:
        weights = self.network.arrays()
        return (
            (excerpt, network.scores(weights, self.features, excerpt.signal, excerpt.lane))
            for excerpt in excerpts
        )

    def validated(self) -> tuple[PassageScores, Decoder, Familiar | None]:
        """The scores on the validation data, the decoder calibrated there, and what the classes look like."""
        examples, frame, classes = self.examples, self.features.frame, self.examples.classes
        excerpts = [*examples.training, *examples.validation]
        decoder, validation = decoder_for(examples.training, len(classes), frame), Scorer(classes)
        found = []
        for number, (excerpt, (scores, hidden)) in enumerate(self._scored(excerpts)):
            held_out = number >= len(examples.training)
            scorer = validation if held_out else Scorer(classes)
            table, confidences = decoder.passages(scores)
            known = excerpt.states.take(table[:, :2].sum(axis=1) * frame // 2, mode="clip") != UNLABELLED
            paired, right = scorer.add_passages(excerpt.passages * 1.0, table * (frame, frame, 1.0), known)
            scorer.add_samples(excerpt.states, scores[:, :-1].argmax(axis=1).repeat(frame)[: len(excerpt)])
            rows, right = paired[paired[:, 1] != NONE, 1], right[paired[:, 1] != NONE]
            shapes = shapes_of(table[rows], hidden)
            found.append((confidences[rows], right, np.full(len(rows), held_out), shapes, table[rows, 2]))
        confidences, right, held, shapes, states = map(np.concatenate, zip(*found, strict=True))
        familiar = None
        if right.sum() >= FEWEST:
            seen = (shapes[right], states[right], held[right])
            familiar = familiar_from(*seen, excerpts, self.features, len(classes))
        return validation.scores(), decoder.calibrated(confidences[held], right[held]), familiar
