import numpy as np
import pytest

import strainwise as sw
from strainwise.classifier.features import Features


@pytest.mark.parametrize("samples", [3, 200, 203])
def test_the_features_are_what_the_manual_says(samples):
    signal = np.random.default_rng(0).normal(size=(2, samples))
    features = Features("both", 6, 3, 32, 5, True, 48, 10, levels=[0.5, -1.0], scales=[2.0, 0.25])
    steps = -(-samples // 6)
    expected = []
    for values, level, scale in zip(signal, features.levels, features.scales, strict=True):
        padded = np.pad((values - level) / scale, (60, 60 + steps * 6 - samples), "edge")
        parts = padded[60:-60].reshape(steps, 3, 2)
        magnitudes = np.abs(sw.fsst(padded, 1.0, window=32).values.T)[63:-60:6]
        firsts = [int(band + (17 - 5) * (band / 5) ** 3) for band in range(5)]
        scatter = np.sqrt(parts.var(axis=2).mean(axis=1))
        expected.append(np.c_[parts.mean(axis=2), scatter, np.add.reduceat(magnitudes, firsts, axis=1)])
    found = features.finished(features.frames(features.levelled(signal), steps))
    np.testing.assert_allclose(found, np.arcsinh(np.hstack(expected)), atol=1e-4)
