"""Choose validation samples whose excitation does not also occur in the training samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from strainwise.dsp.fir import Blocks
from strainwise.dsp.spans import runs
from strainwise.errors import option, warn
from strainwise.recording import Floats

Mask = NDArray[np.bool_]

_SHARE, _ENOUGH = 0.12, 40_000  # of the samples that a fold holds out, and the most that it needs
_REPEAT = 0.05  # energy of the difference of two stretches, over the sum of theirs, below which they repeat


@dataclass(frozen=True)
class Fold:
    """For each run, the samples to learn from and the samples to judge by."""

    train: Sequence[Mask]
    validate: Sequence[Mask]


def settled(x: Floats, y: Floats) -> Mask:
    """All of a run that starts at rest; otherwise not its start, which follows unrecorded inputs."""
    both = np.hstack([x, y])
    at_rest = np.all(both[:16].std(0) <= 0.02 * both.std(0))
    return np.arange(len(x)) >= (0 if at_rest else min(len(x) // 16, 2048))


def hold_out(inputs: Sequence[Floats], usable: Sequence[Mask], folds: int) -> list[Fold]:
    """Up to that many folds, each of which holds out other blocks, spread over the runs.

    Wherever a block's inputs occur again (another period of a multisine, another pass of a drive file), the
    repeat is held out with it.
    """
    # An uneven mixture, so that inputs which differ only in sign or order do not look alike.
    signal = np.concatenate(inputs) @ np.sqrt(np.arange(2, inputs[0].shape[1] + 2), dtype=np.float64)
    everything, count = np.concatenate(usable), len(signal)
    share, longest = min(_SHARE, _ENOUGH / count), max(2, min(count // 16, max(256, count // 128), 1024))
    bounds = np.cumsum([0, *map(len, inputs)])
    repeats = cache(partial(_Repeats, signal))
    held = _blocks(everything, bounds, folds, share, longest, lambda first, length: repeats(length).of(first))
    if not held:
        warn(
            "The excitation repeats so often that validation cannot be kept apart from training, so the "
            f"scores hold for this excitation only. Record a more varied one, or give {option('validate')}."
        )
        held = _blocks(everything, bounds, folds, share, longest, lambda *_: np.zeros(count, bool))
    cuts = bounds[1:-1]
    return [Fold(np.split(everything & ~h, cuts), np.split(everything & h, cuts)) for h in held]


def _blocks(
    usable: Mask,
    bounds: NDArray[np.intp],
    folds: int,
    share: float,
    longest: int,
    repeats: Callable[[int, int], Mask],
) -> list[Mask]:
    count = len(usable) // longest
    # Every run gives up about its share, so that each load level is both learnt and judged.
    allowance = np.maximum(share * np.diff(bounds), longest)
    held = [np.zeros(len(usable), bool) for _ in range(folds)]
    taken = ~usable
    # Golden-ratio steps spread blocks evenly however soon we stop, and never lock on to a period.
    order = (np.arange(1, 3 * count + 1) * 0.6180339887 % 1 * count).astype(int)
    for block in list(dict.fromkeys(order.tolist()))[: 48 * folds]:
        first, emptiest = block * longest, min(held, key=np.count_nonzero)
        run = np.searchsorted(bounds, first, "right") - 1
        if np.count_nonzero(emptiest) >= share * len(usable):
            break
        full = emptiest[bounds[run] : bounds[run + 1]].sum() >= allowance[run]
        if full or taken[first : first + longest].mean() > 0.75:
            continue
        # A short period needs a short block, or the block and its repeats would be everything.
        for length in (longest >> k for k in range(8) if k == 0 or longest >> k >= 16):
            found = repeats(first, length)
            found[first : first + length] = True
            if np.all(np.add.reduceat(found, bounds[:-1], dtype=int) <= 1.25 * allowance):
                if (emptiest | found).mean() <= 0.5:
                    emptiest |= found
                    taken |= found
                break
    return [mask for mask in held if (mask & usable).any()]


class _Repeats:
    """Finds where a signal comes back to a stretch of itself, by sliding correlation."""

    def __init__(self, signal: Floats, length: int) -> None:
        self.signal, self.length = signal, length
        # Probing by halves finds a repeat that the end of a run cuts short.
        self.probe = length // 2 if length >= 256 else length
        self.blocks = Blocks(signal[:, None], self.probe)
        sums, squares = (np.cumsum(np.append(0, power)) for power in (signal, signal**2))
        total = sums[self.probe :] - sums[: -self.probe]
        self.energy = squares[self.probe :] - squares[: -self.probe] - total**2 / self.probe
        self.floor = 1e-6 * self.probe * signal.var()  # silence is no excitation, and so no repeat

    def of(self, first: int) -> Mask:
        found = np.zeros(len(self.signal), bool)
        for start in {first, first + self.length - self.probe}:
            probe = self.signal[start : start + self.probe]
            match = self.blocks.convolve(self.blocks.transform((probe - probe.mean())[::-1]))[:, 0]
            alike = 2 * match > (1 - _REPEAT) * (self.energy + self.energy[start]) + self.floor
            alike |= self._replayed(start, match)
            matches = runs(alike).tolist()
            # A slow sweep resembles its own surroundings, and yet it never comes back.
            if all(abs(a - start) < 3 * self.probe or a <= start < b for a, b in matches):
                continue
            # The record's own ends may cut one more period too short for any probe.
            period = matches[1][0] - matches[0][0] if matches[1:] else 0
            beyond = [matches[0][0] - period, matches[-1][0] + period]
            for a, b in matches + [[a, a + 1] for a in beyond if not 0 <= a < len(alike)]:
                found[max(0, a - start + first) : max(0, b - 1 - start + first + self.length)] = True
        return found

    def _replayed(self, start: int, match: Floats) -> Mask:
        """Where the probe comes back at another level, as when a drive file is run at 50 % and at 100 %.

        Shape alone often matches by chance, so the surroundings must match as well.
        """
        similar = match**2 > (1 - _REPEAT) ** 2 * self.energy * self.energy[start] + self.floor**2
        found, reach = np.zeros(len(match), bool), max(4 * self.probe, 256)
        for a, b in runs(similar & (match > 0))[:200].tolist():
            peak = a + int(np.argmax(match[a:b] / np.sqrt(self.energy[a:b].clip(self.floor))))
            before = min(reach, start, peak)
            after = min(self.probe + reach, len(self.signal) - max(start, peak))
            one, other = (
                part - part.mean() for at in (start, peak) for part in [self.signal[at - before : at + after]]
            )
            found[peak] = one @ other > 0.7 * np.sqrt((one @ one) * (other @ other))
        return found
