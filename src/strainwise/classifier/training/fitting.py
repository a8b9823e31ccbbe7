"""Train the network, validate it, and calibrate what it says."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from strainwise.classifier import network
from strainwise.classifier.decoding import Decoder
from strainwise.classifier.description import ClassifierDescription, ClassifierSettings
from strainwise.classifier.evaluation import NONE, PassageScores, Scorer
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
from strainwise.plumbing.blas import one_blas_thread
from strainwise.recording import Floats

_ENCODED = 32
_STEPS_IN_CHECK = 100_000
_LATE_WEIGHT, _RARITY = 0.3, 0.25


def fit(
    examples: TrainingData, settings: ClassifierSettings
) -> tuple[ClassifierDescription, dict[str, Floats], Familiar | None]:
    with repeatable(settings.seed), one_blas_thread():
        trainer = _Trainer(examples, settings)
        training = trainer.training
        training.run()
        if not math.isfinite(training.best_score):
            raise StrainwiseError(f"Training diverged. Give a lower {option('learning_rate')}.")
        validation, decoder, familiar = trainer.validated()
    description = ClassifierDescription(
        inputs=examples.inputs,
        rate=examples.rate,
        classes=examples.classes,
        lanes=examples.lanes,
        settings=settings,
        features=examples.features,
        decoder=decoder,
        validation=validation if len(passages_of(examples.validation)) else None,
        history=[(c.step, c.loss, c.score) for c in training.history if math.isfinite(c.loss + c.score)],
        steps=training.steps,
        hours=known_samples(examples.training) / examples.rate / 3600 / max(len(examples.lanes), 1),
    )
    return description, trainer.network.arrays(), familiar


class _Trainer:
    """The network with its batches, its loss and its score on validation data."""

    def __init__(self, examples: TrainingData, settings: ClassifierSettings) -> None:
        assert settings.layers is not None
        assert settings.cells is not None
        assert settings.dropout is not None
        assert settings.learning_rate is not None
        self.examples, self.features, self.paper = examples, examples.features, settings.paper
        self.device = usable_device(settings.device)
        self.batches = WindowSampler(examples.training, self.features, self.paper, settings.seed)
        checked = examples.validation if len(passages_of(examples.validation)) else examples.training
        self.probe = at_most(checked, _STEPS_IN_CHECK * self.features.frame, np.random.default_rng(0))
        sizes = (self.features.width, 0 if self.paper else _ENCODED, settings.layers, settings.cells)
        self.network = BiLSTM(*sizes, len(examples.classes) + 1, settings.dropout)
        inputs, states, _ = map(np.concatenate, zip(*(self.batches.draw() for _ in range(6)), strict=True))
        self.network.standardise(inputs)
        # Weighing up the states that few steps have makes a short fit find them at all.
        counts = np.bincount(states[states != UNLABELLED], minlength=len(examples.classes) + 1)
        self.class_weights = (
            torch.tensor((counts + 10.0) ** -(0 if self.paper else _RARITY)).float().to(self.device)
        )
        if self.paper:  # It learns nothing of early and late, so that output stays at one half.
            self.network.head.weight.data[-1] = self.network.head.bias.data[-1] = 0
        weights = sum(parameter.numel() for parameter in self.network.parameters())
        passages = len(passages_of(examples.training))
        steps = settings.steps or default_steps(passages, self.features, self.batches.size, weights)
        plan = Plan(
            steps=sys.maxsize if settings.minutes else math.ceil(steps * settings.effort),
            optimizer="adam" if self.paper else "soap",
            learning_rate=settings.learning_rate,
            seconds=settings.minutes and 60 * settings.minutes,
            checks=int(np.clip(steps * settings.effort // 100, 2, 10)),
            weight_decay=0 if self.paper else 0.3,
            averaging=0.1,
        )
        self.training = ModuleTraining(self.network.to(self.device), self._loss, self._score, plan)

    def _loss(self) -> Tensor:
        batch = self.batches.draw(self.training.done)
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
