"""Each channel's statistics and what the screening finds in it, in one pass and in bounded memory."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from strainwise.dsp.screening.flags import CLIPPED, DEFAULT, MISSING, Findings, Screened, Screener
from strainwise.events import Events
from strainwise.recording import Channel, Floats, Recording

COARSE = 0.02
"""The share of a peak that is lost at about eight samples a cycle."""
_BLOCK = 64


@dataclass(frozen=True)
class Quality:
    """The statistics cover all values that are not missing.

    `peak_loss` estimates the share by which large ranges come out short, as peaks fall between samples.
    """

    name: str
    unit: str | None
    rate: float
    samples: int
    missing: int
    min: float | None
    max: float | None
    mean: float | None
    findings: Findings
    peak_loss: float

    @property
    def spans(self) -> Events:
        return Events(self.findings.in_order())

    @property
    def coarse(self) -> bool:
        """Whether the sampling is too coarse for the peaks: about eight samples a cycle, or fewer."""
        return self.peak_loss > COARSE


def survey(pieces: Recording | Iterable[Recording]) -> list[Quality]:
    """Survey a recording or its consecutive pieces."""
    surveys: dict[str, _Survey] = {}
    for piece in [pieces] if isinstance(pieces, Recording) else pieces:
        for channel in piece.channels:
            if channel.name not in surveys:
                surveys[channel.name] = _Survey(channel)
            surveys[channel.name].push(channel)
    return [each.finish() for each in surveys.values()]


class _Survey:
    def __init__(self, channel: Channel) -> None:
        self.name, self.unit, self.rate = channel.name, channel.unit, channel.rate
        self.screener, self.findings, self.peaks = Screener(DEFAULT), Findings(), PeakLoss()
        self.samples, self.missing, self.total = 0, 0, 0.0
        self.low, self.high = math.inf, -math.inf

    def push(self, channel: Channel) -> None:
        for block in self.screener.push(channel):
            self._add(block)

    def finish(self) -> Quality:
        for block in self.screener.flush():
            self._add(block)
        count = self.samples - self.missing
        low, high, mean = (self.low, self.high, self.total / count) if count else (None, None, None)
        counts = self.samples, self.missing
        return Quality(
            self.name, self.unit, self.rate, *counts, low, high, mean, self.findings, self.peaks.share
        )

    def _add(self, block: Screened) -> None:
        self.findings.add(block)
        self.peaks.add(block.usable(DEFAULT.left_out | CLIPPED))
        values, missing = block.values[block.core], block.flags[block.core] == MISSING
        present = values[~missing] if missing.any() else values
        self.samples, self.missing = self.samples + len(values), self.missing + len(values) - len(present)
        if len(present):
            self.low, self.high = min(self.low, float(present.min())), max(self.high, float(present.max()))
            with np.errstate(over="ignore"):
                self.total += float(present.sum(dtype=np.float64))


class PeakLoss:
    """The share by which sampling lowers the large peaks.

    A parabola through a peak and its neighbours estimates the true one. A peak counts from the middle of its
    short block, and weighs as it does in damage: by the fifth power.
    """

    def __init__(self) -> None:
        self._lost = self._sizes = 0.0

    @property
    def share(self) -> float:
        return self._lost / self._sizes if 0 < self._sizes < math.inf else 0.0

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, values: Floats) -> None:
        edges = np.arange(0, len(values) - _BLOCK + 1, _BLOCK)
        blocks = values[: _BLOCK * len(edges)]
        low, high = (pick.reduceat(blocks, edges).astype(np.float64) for pick in (np.minimum, np.maximum))
        # Blocks with a tenth of the largest range weigh next to nothing.
        large = high - low > 0.1 * np.fmax.reduce(high - low, initial=0.0)
        blocks, low, high = blocks.reshape(-1, _BLOCK)[large].astype(np.float64), low[large], high[large]
        steps = np.diff(blocks)
        row, at = np.nonzero(steps[:, :-1] * steps[:, 1:] < 0)
        rise, fall = steps[row, at], steps[row, at + 1]
        height = np.abs(blocks[row, at + 1] - (low + high)[row] / 2)
        weight = np.square(np.square(height))
        self._lost += float((weight * (rise + fall) ** 2 / (8 * np.abs(rise - fall))).sum())
        # A block on the flank of a slow cycle has no peak, but shows how large the cycles are.
        sizes = np.maximum(np.bincount(row, weight * height, len(blocks)), ((high - low) / 2) ** 5)
        self._sizes += float(sizes.sum())
