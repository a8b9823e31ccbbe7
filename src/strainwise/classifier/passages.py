"""From a recording of any length to its passages, holding only a chunk of its signal at a time."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from strainwise.classifier import network
from strainwise.classifier.description import ClassifierDescription
from strainwise.dsp.segments import align_pieces, split
from strainwise.errors import StrainwiseError, warn
from strainwise.events import Event
from strainwise.recording import ChannelSpec, Floats, Recording, Segment

_VALUES_IN_CHUNK = 1 << 21
_STEPS_ACROSS_HOLE = 3


@dataclass(frozen=True, eq=False)
class Chunk:
    """Unbroken `signal[channel, sample]` from `time` on. Samples outside `first:end` are only context.

    `origin` numbers the first sample on the grid that the baseline's blocks lie on.
    """

    signal: Floats
    time: float
    rate: float
    origin: int
    first: int
    end: int


@dataclass(frozen=True, eq=False)
class Finder:
    """Runs a fitted model over segments that are in its channels' order, units and rate."""

    description: ClassifierDescription
    weights: Mapping[str, Floats]

    @property
    def context(self) -> int:
        """Samples on either side of a moment that the answer for it depends on."""
        features = self.description.features
        return network.reach(features) + features.window * features.frame

    def passages(self, file: str, segments: Iterable[Segment]) -> list[Event]:
        """Segments that follow on without a break are one run. Where they were cut does not matter."""
        events: list[Event] = []
        for chunk in self._chunks(segments):
            found = self._in_chunk(file, chunk)
            hole = 0 if chunk.first else _STEPS_ACROSS_HOLE * self.description.features.frame / chunk.rate
            if (
                events
                and found
                and events[-1].start < found[0].end
                and found[0].start < events[-1].end + hole
            ):
                found[0] = _joined(events.pop(), found[0])
            events += found
        return events

    def passages_on_clock(self, file: str, segment: Segment, zero: float) -> Iterator[Event]:
        """The passages of a segment whose time 0 lies at `zero` seconds of a longer record."""
        # The network's windows begin at its first sample. Mirroring the signal back to a point on a fixed
        # grid of time puts them in the same places however the record was cut.
        frame, rate = self.description.features.frame, segment.rate
        sample = math.floor((zero + segment.time) * self.description.rate + 0.3)
        lead = sample % network.stride(self.description.features)
        signal = np.pad(segment.values.T, ((0, 0), (lead, 0)), "symmetric")
        chunk = Chunk(signal, segment.time - lead / rate, rate, sample - lead, 0, signal.shape[1])
        for event in self._in_chunk(file, chunk):
            if event.end > segment.time + 1.5 * frame / rate:
                yield replace(event, start=max(event.start, segment.time))

    def probabilities(self, segment: Segment) -> Floats:
        """`[sample, state]`."""
        frame = self.description.features.frame
        chunks = self._chunks([segment])
        return np.concatenate([self._scores(c)[:, :-1].repeat(frame, 0)[c.first : c.end] for c in chunks])

    def _scores(self, chunk: Chunk) -> Floats:
        features = self.description.features
        return network.scores(self.weights, features, features.levelled(chunk.signal, chunk.origin))

    def _in_chunk(self, file: str, chunk: Chunk) -> list[Event]:
        table, confidences = self.description.decoder.passages(self._scores(chunk))
        table[:, :2] = np.minimum(table[:, :2] * self.description.features.frame, chunk.signal.shape[1])
        times, classes = (chunk.time + table[:, :2] / chunk.rate).round(6).tolist(), self.description.classes
        return [
            Event(
                file, times[i][0], times[i][1], classes[int(table[i, 2]) - 1], round(float(confidences[i]), 4)
            )
            for i in np.flatnonzero((table[:, 1] > chunk.first) & (table[:, 0] < chunk.end))
        ]

    def _chunks(self, segments: Iterable[Segment]) -> Iterator[Chunk]:
        grid = network.stride(self.description.features)
        margin = -(-self.context // grid) * grid
        core = max(_VALUES_IN_CHUNK // len(self.description.inputs), 4 * margin) // grid * grid
        held: list[Floats] = []
        time = rate = due = math.nan  # of the run
        dropped = first = 0

        def chunk(length: int, end: int) -> Chunk:
            held[:] = [np.concatenate(held)] if len(held) > 1 else held
            origin = round(time * rate) + dropped
            return Chunk(held[0][:length].T, time + dropped / rate, rate, origin, first, end)

        for segment in segments:
            if segment.row or not abs(segment.time - due) < 0.01 / segment.rate:
                if length := sum(map(len, held)):
                    yield chunk(length, length)
                held[:], time, rate, dropped, first = [], segment.time, segment.rate, 0, 0
            held.append(segment.values)
            due = segment.time + len(segment.values) / rate
            while sum(map(len, held)) >= first + core + 2 * margin:
                yield chunk(first + core + margin, first + core)
                spent = first + core - margin
                held[:], dropped, first = [held[0][spent:]], dropped + spent, margin
        if length := sum(map(len, held)):
            yield chunk(length, length)


def _joined(one: Event, other: Event) -> Event:
    """A vehicle in two chunks, or cut by a few missing samples, counts once. Disagreement is a doubt."""
    surer = max(one, other, key=lambda part: (part.end - part.start) * (part.confidence or 0))
    confidence = surer.confidence if one.label == other.label else min(surer.confidence or 0, 0.5)
    return replace(surer, start=one.start, end=other.end, confidence=confidence)


def usable_segments(
    pieces: Iterable[Recording], inputs: Sequence[ChannelSpec], rate: float, labelled: bool = False
) -> Iterator[Segment]:
    """The segments of each aligned piece in turn. `labelled` recordings need a clock that runs forwards."""
    name, due, end = "", 0.0, 0.0
    holes = []
    for aligned in align_pieces(pieces, inputs, rate):
        first, last, time = aligned.channels[0].stretches()[-1]
        name, end = aligned.name, time + (last - first) / aligned.rate
        for segment in split(aligned):
            if segment.time < due - 1 / rate:
                fault = (
                    f"The clock of {name} runs back to {segment.time:.6g} s, so a time can mean two moments."
                )
                if labelled:
                    raise StrainwiseError(f"{fault} Split the file there, and label the parts.")
                warn(fault)
            holes.append((due, segment.time - due))
            due = segment.time + len(segment.values) / segment.rate
            yield segment
    if lost := [(start, length) for start, length in [*holes, (due, end - due)] if length > 0.5 / rate]:
        warn(
            f"{name}: {sum(length for _, length in lost):.6g} s are left out, first at {lost[0][0]:.6g} s, "
            "as the clock has a gap or an input is missing or dead. No passage is found there. "
            "See: strainwise info"
        )
