"""One time axis for several files, and the one rule for the time that two of them hold.

Times are seconds since 1970, or the files' own seconds if they have no date. Time that two files hold
counts once, from the one that starts first. If they share over a second, their values must agree.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from strainwise.recording import Floats, Recording

Span = tuple[float, float]

JITTER = 1.0  # seconds by which a logger's clock may be put right, or a time in a name be rounded
_SHORT_GAP = 60.0  # Shorter gaps stay within a span, so that a stuttering logger does not swell a ledger.
_COMPARED = 1 << 16  # samples from which a shift between two clocks is found


def seconds(moment: datetime | float) -> float:
    """A time with no zone is taken as it is written, so that it does not depend on the computer's zone."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if isinstance(moment, datetime) else moment


def first_sample(recording: Recording) -> float:
    return seconds(recording.start or recording.origin)


def spell(time: float, dated: bool = True) -> str:
    if not dated:
        return f"{time:.2f} s"
    return datetime.fromtimestamp(round(time, 3), UTC).strftime("%Y-%m-%d %H:%M:%S")


@dataclass(frozen=True)
class Extent:
    """The `spans` that a recording covers, in seconds from its first sample. `head` has no samples.

    `backwards` is the furthest that its clock runs back.
    """

    head: Recording
    spans: list[Span]
    samples: int
    backwards: float

    @classmethod
    def of(cls, pieces: Iterable[Recording]) -> Extent:
        stretches: list[Span] = []
        reached: dict[str, float] = {}
        samples, backwards = 0, 0.0
        for piece in pieces:
            for channel in piece.channels:
                samples += len(channel.values)
                for first, end, time in channel.stretches():
                    if first < end:
                        backwards = max(backwards, reached.get(channel.name, 0.0) - time)
                        reached[channel.name] = time + (end - first - 1) / channel.rate + 1 / piece.rate
                        stretches.append((time, reached[channel.name]))
        empty = tuple(replace(c, values=np.empty(0), starts=((0, 0.0),)) for c in piece.channels)
        slowest = min(channel.rate for channel in empty)
        spans = united(stretches, max(_SHORT_GAP, 2 / slowest))
        return cls(replace(piece, channels=empty), spans, samples, backwards)


def united(spans: Iterable[Span], gap: float = 0.0) -> list[Span]:
    """Join the spans that overlap, or lie at most `gap` apart."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start - joined[-1][1] <= gap:
            joined[-1] = (joined[-1][0], max(joined[-1][1], end))
        else:
            joined.append((start, end))
    return joined


def slack(rate: float) -> float:
    """Recordings whose ends are nearer than this follow each other. Timestamps often end at 1 ms."""
    return max(0.5 / rate, 0.0011)


def must_agree(shared: float, own: float) -> bool:
    """Whether a span of `own` seconds shares more with another than two clocks may differ by."""
    return shared > min(JITTER, own / 2)


def agree(one: Floats, other: Floats, rate: float) -> bool:
    """Whether two files' samples of one time are the same, but for rounding and a shift of their clocks."""
    length = min(len(one), len(other))
    reach = min(round(JITTER * rate), length // 2)
    if abs(len(one) - len(other)) > reach:
        return False
    if _equal(one[:length], other[:length]):
        return True
    a, b = (np.diff(np.nan_to_num(x[: min(length, _COMPARED)].astype(np.float64))) for x in (one, other))
    if len(a) < 16:  # So few samples would agree at some shift by chance.
        return False
    shifts = np.arange(-min(reach, len(a)), min(reach, len(a)) + 1)
    likeness = np.fft.irfft(np.fft.rfft(a, 2 * len(a)) * np.fft.rfft(b, 2 * len(a)).conj())[shifts]
    shift = int(shifts[likeness.argmax()])
    one, other = one[max(shift, 0) :], other[max(-shift, 0) :]
    return _equal(one[: len(other)], other[: len(one)])


def _equal(one: Floats, other: Floats) -> bool:
    present = ~np.isnan(one)
    if not np.array_equal(present, ~np.isnan(other)):
        return False
    one, other = one[present], other[present]
    if not len(one):
        return True
    apart = np.abs(one - other).max()
    # A copy with few decimals is as near as its last digit allows.
    digit = next(
        (
            10.0**-n
            for n in range(7)
            if any(np.allclose(x, x.round(n), 0, 10.0**-n / 100) for x in (one, other))
        ),
        0,
    )
    return bool(apart <= max(1e-3 * np.abs(one).max(), 0.02 * np.ptp(one), 0.501 * digit))
