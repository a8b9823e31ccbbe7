"""Learn what each class looks like, and how far a passage may depart from that before it is unknown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from strainwise.classifier.features import Features
from strainwise.classifier.labels import Integers, LabelledExcerpt, passages_of
from strainwise.classifier.unknown import Familiar, sizes_of
from strainwise.recording import Floats

FEWEST = 10  # passages to learn from
_FOLDS = 6
_BORROWED = 30  # passages' worth of the covariance of all classes, in that of each
_RIDGE = 0.05
# The limits, as logarithms. A distance may be e to the _FARTHER times the usual one of its class. It may be
# more where held-out passages scatter widely, where passages are few, and where a static level is kept, as
# each new mounting shifts that. A size may be e to the _LARGER times the largest.
_FARTHER, _SCATTER, _FEW, _MOUNTING, _LARGER = 0.95, 1.5, 2.0, 0.5, 0.15


def familiar_from(
    shapes: Floats,
    states: Integers,
    held_out: NDArray[np.bool_],
    excerpts: Sequence[LabelledExcerpt],
    features: Features,
    classes: int,
) -> Familiar:
    """`shapes` and `states` are those of the passages that the network finds rightly, in time order."""
    gaps = np.concatenate([e.passages[1:, 0] - e.passages[:-1, 1] for e in excerpts]) / features.frame
    closest = min(np.quantile(gaps, 0.02) - 1, features.window / 5) if len(gaps) else 0
    limits = (*np.zeros((2, classes)), *_size_limits(excerpts, features, classes), np.array(closest))

    def fitted(rows: NDArray[np.bool_]) -> Familiar:
        return Familiar(*_gaussians(shapes[rows], states[rows], classes), *limits)

    # A passage lies nearer to a covariance that it has helped to make, so each is measured from the others.
    folds, distances = np.arange(len(states)) * _FOLDS // len(states), np.zeros(len(states))
    for own in (folds == fold for fold in range(_FOLDS)):
        distances[own] = fitted(~own).distances(shapes[own], states[own])
    usual = np.array(
        [np.median(distances[states == s] if s in states else distances) for s in range(1, classes + 1)]
    )
    beyond = (distances - usual[states - 1])[held_out if held_out.sum() >= FEWEST else slice(None)]
    room = _FARTHER + _SCATTER * max(np.quantile(beyond, 0.9), 0) + _FEW / len(states) ** 0.5
    return replace(
        fitted(folds >= 0), usual=usual, farthest=usual + room + _MOUNTING * (not features.additive)
    )


def _gaussians(shapes: Floats, states: Integers, classes: int) -> tuple[Floats, Floats]:
    members = [shapes[states == state].astype(float) for state in range(1, classes + 1)]
    means = np.array([(own if len(own) else shapes).mean(axis=0) for own in members])
    apart = [(own - mean).transpose(1, 0, 2) for own, mean in zip(members, means, strict=True)]
    scatters = [own.mT @ own for own in apart]
    pooled = np.sum(scatters, axis=0) / len(shapes)
    ridge = (_RIDGE * pooled + 1e-6) * np.eye(shapes.shape[2])
    roots = (
        np.linalg.cholesky((scatter + _BORROWED * pooled) / (len(own) + _BORROWED) + ridge)
        for scatter, own in zip(scatters, members, strict=True)
    )
    return means.astype(np.float32), np.array([np.linalg.inv(root).mT for root in roots], np.float32)


def _size_limits(
    excerpts: Sequence[LabelledExcerpt], features: Features, classes: int
) -> tuple[Floats, Floats, Floats]:
    """Channels count by how little they respond to anything else, such as traffic in another lane."""

    def power(masks: Sequence[NDArray[np.bool_]]) -> Floats:
        energy = sum(np.square(e.signal) @ mask for e, mask in zip(excerpts, masks, strict=True))
        return np.asarray(energy / max(sum(mask.sum() for mask in masks), 1))

    weights = (1 / (1 + power([excerpt.states == 0 for excerpt in excerpts]))).astype(np.float32)
    if not features.additive:
        return weights, np.full(classes, np.inf), np.array(-np.inf)
    sizes = np.concatenate([sizes_of(e.passages[:, :2], e.signal, weights) for e in excerpts])
    members = [sizes[passages_of(excerpts)[:, 2] == state] for state in range(1, classes + 1)]
    largest = [  # Few passages seldom hold the heaviest.
        own.max() + _LARGER + 3 * max(own.std(), 0.1) / len(own) ** 0.5 if len(own) else -np.inf
        for own in members
    ]
    # The channels' scales are about their noise.
    faintest = min(sizes.min(), np.log(1.5 * weights.sum() ** 0.5))
    # Beside a lorry a light vehicle seems heavy, and its weight matters least.
    return weights, np.maximum(largest, max(largest) - np.log(2)), np.array(faintest)
