"""How many steps a fit takes by default. No clock is read, so that a fit repeats exactly."""

from strainwise.classifier.features import Features

_MOST_MILLISECONDS = 75_000


def default_steps(passages: int, features: Features, windows: int, weights: int) -> int:
    """As many as the passages can feed, within a cap on the work."""
    steps, channels = windows * features.window, len(features.scales)
    # Rough milliseconds for one batch on one core: the optimiser, the network, and then the features.
    cost = 3 + weights * (2e-5 + 5e-8 * steps)
    cost += 0.06 * windows + steps * (1e-5 * features.width + 5e-6 * features.frame * channels)
    if features.kind != "waveform":
        cost += 0.08 * windows + 6e-6 * steps * channels * features.fsst_window
    return round(max(min(400 + 2.5 * passages, _MOST_MILLISECONDS / cost), 50))
