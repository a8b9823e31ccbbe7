"""Count a channel as its pieces arrive, in memory that does not grow with its length."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from strainwise.fatigue import attribution as rule
from strainwise.fatigue.attribution import Booked, Trace
from strainwise.recording import same_rate


class Stream:
    """Hands each batch of cycles to `on_cycles`, and each span of samples, once flagged, to `on_span`.

    A sample waits until the signal after it has come, so the result does not depend on the pieces.
    """

    def __init__(
        self, skip: int, on_cycles: Callable[[Booked], None], on_span: Callable[[Trace], None]
    ) -> None:
        self.skip, self.on_cycles, self.on_span = skip, on_cycles, on_span
        self.residue = np.empty(0, rule.POINT)
        self.held: Trace | None = None
        self.done = 0  # samples of `held` that are counted, and only serve as context

    def push(self, piece: Trace) -> None:
        old = self.held
        if old and _follows(piece, old):
            values = np.concatenate([old.values, piece.values])
            passage = np.concatenate([old.passage, piece.passage])
            flags = np.concatenate([old.flags, piece.flags])
            time = piece.time - len(old.values) / piece.rate
            piece = Trace(values, piece.rate, time, passage, flags)
        else:
            self._flush()
        margin = math.ceil(rule.context_seconds(piece.rate) * piece.rate)
        end = len(piece.values) - margin
        if end - self.done > margin:
            self._count(piece, end)
            piece, self.done = piece.cut(end - margin, len(piece.values)), margin
        self.held = piece

    def finish(self, residue_rule: str) -> None:
        """End the count. Whatever is pushed next begins a new one."""
        self._flush()
        self.on_cycles(rule.finish([self.residue], residue_rule))
        self.residue = self.residue[:0]

    def _flush(self) -> None:
        if self.held:
            self._count(self.held, len(self.held.values))
        self.held, self.done = None, 0

    def _count(self, trace: Trace, end: int) -> None:
        trace = replace(trace, flags=trace.flags | rule.unusable(trace.values, trace.rate))
        closed, residue = trace.count(self.done, end, self.skip)
        across, self.residue = rule.merge([self.residue, residue])
        self.on_cycles(closed)
        if len(across.range):
            self.on_cycles(across)
        self.on_span(trace.cut(self.done, end))


def _follows(piece: Trace, old: Trace) -> bool:
    late = (piece.time - old.time) * old.rate - len(old.values)
    return abs(late) < 0.5 and same_rate(piece.rate, old.rate)
