"""From a recording of any length to its passages, holding only a chunk of its signal at a time."""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from strainwise.classifier import network
from strainwise.classifier.description import ClassifierDescription
from strainwise.classifier.labels import Integers
from strainwise.classifier.unknown import REACH, Familiar
from strainwise.dsp.alignment.segments import align_pieces, split
from strainwise.dsp.screening.flags import Findings, left_out_in_words
from strainwise.errors import StrainwiseError, warn
from strainwise.events import UNKNOWN, Event
from strainwise.recording import ChannelSpec, Floats, Recording, Segment

NEAREST = "nearest"
"""The column with the class that an unknown passage is most like."""

_VALUES_IN_CHUNK, _STEPS_IN_CHUNK = 1 << 21, 1 << 16
_STEPS_ACROSS_HOLE = 5  # a short passage. The part after a hole may begin only at the next axle.


@dataclass(frozen=True, eq=False)
class Chunk:
    """Unbroken `signal[channel, sample]` from `time` on. Samples outside `first:end` are only context."""

    signal: Floats
    time: float
    rate: float
    first: int
    end: int


@dataclass(frozen=True, eq=False)
class Finder:
    """Runs a fitted model over segments that are in its channels' order, units and rate."""

    description: ClassifierDescription
    weights: Mapping[str, Floats]
    familiar: Familiar | None

    @property
    def context(self) -> int:
        """Samples on either side of a moment that the answer for it depends on."""
        features = self.description.features
        windows = 1 + (2 * REACH if self.familiar else 0)  # for the decoder, and for queues
        return network.reach(features) + windows * features.window * features.frame

    @property
    def lanes(self) -> range:
        return range(len(self.description.lanes) or 1)

    def passages(
        self, file: str, segments: Iterable[Segment], states: list[Integers] | None = None, clock: int = 0
    ) -> list[Event]:
        """Segments that follow on without a break are one run. Where they were cut does not matter.

        `states` collects the likeliest state of each sample, in arrays of `[lane, sample]`. `clock` is the
        number of the sample at time 0, on the grid that the baseline's blocks lie on.
        """
        lanes: list[list[Event]] = [[] for _ in self.lanes]
        frame = self.description.features.frame
        for chunk in self._chunks(segments):
            hole, likeliest = 0 if chunk.first else _STEPS_ACROSS_HOLE * frame / chunk.rate, []
            for lane, (signal, scores, hidden) in enumerate(self._scored(chunk, clock)):
                events, found = lanes[lane], self._events(file, chunk, lane, signal, scores, hidden)
                if (
                    events
                    and found
                    and events[-1].start < found[0].end
                    and found[0].start < events[-1].end + hole
                ):
                    found[0] = _joined(events.pop(), found[0])
                events += found
                if states is not None:
                    likeliest.append(scores[:, :-1].argmax(axis=1).repeat(frame)[chunk.first : chunk.end])
            if states is not None:
                states.append(np.array(likeliest))
        return list(heapq.merge(*lanes, key=lambda event: event.start))

    def passages_on_clock(self, file: str, segment: Segment, zero: float) -> Iterator[Event]:
        """The passages of a segment whose time 0 lies at `zero` seconds of a longer record."""
        # The network's windows begin at its first sample. Mirroring the signal back to a point on a fixed
        # grid of time puts them in the same places however the record was cut.
        frame, rate = self.description.features.frame, segment.rate
        sample = math.floor((zero + segment.time) * self.description.rate + 0.3)
        lead = sample % network.stride(self.description.features)
        head = (
            np.pad(segment.values[:lead], ((lead, 0), (0, 0)), "symmetric")[:lead]
            if lead
            else segment.values[:0]
        )
        padded = Segment(np.concatenate([head, segment.values]), rate, segment.time - lead / rate)
        for event in self.passages(file, [padded], clock=sample - lead - round(padded.time * rate)):
            if event.end > segment.time + 1.5 * frame / rate:
                yield event if event.start >= segment.time else replace(event, start=segment.time)

    def probabilities(self, segment: Segment, lane: int) -> Floats:
        """`[sample, state]`."""
        frame = self.description.features.frame
        scored = ((chunk, list(self._scored(chunk))[lane][1]) for chunk in self._chunks([segment]))
        return np.concatenate([scores[:, :-1].repeat(frame, 0)[c.first : c.end] for c, scores in scored])

    def _scored(self, chunk: Chunk, clock: int = 0) -> Iterator[tuple[Floats, Floats, network.Hidden]]:
        """Each lane's signal, scores and hidden states."""
        features = self.description.features
        levelled = features.levelled(chunk.signal, clock + round(chunk.time * chunk.rate))
        for lane in self.lanes:
            signal = features.in_lane(levelled, lane)
            yield signal, *network.scores(self.weights, features, signal, lane)

    def _events(
        self, file: str, chunk: Chunk, lane: int, signal: Floats, scores: Floats, hidden: network.Hidden
    ) -> list[Event]:
        features, classes = self.description.features, self.description.classes
        table, confidences = self.description.decoder.passages(scores)
        kept, unknown = np.ones(len(table), bool), np.zeros(len(table), bool)
        if self.familiar and len(table):
            odd, noise = self.familiar.judged(table, hidden, signal, features)
            kept &= ~noise
            for first, last in self.familiar.vehicles(table, odd, features.window):
                parts = table[first : last + 1]
                table[first, 1:] = parts[-1, 1], parts[np.argmax(parts[:, 1] - parts[:, 0]), 2]
                kept[first + 1 : last + 1], unknown[first], confidences[first] = False, True, 0
                kept[first] = True
        spans = np.minimum(table[:, :2] * features.frame, signal.shape[1])
        kept &= (spans[:, 1] > chunk.first) & (spans[:, 0] < chunk.end)
        columns = ((chunk.time + spans / chunk.rate).round(6), table[:, 2], confidences.round(4), unknown)
        name = self.description.lanes[lane] if self.description.lanes else None
        return [
            Event(file, start, end, UNKNOWN, sure, lane=name, other=((NEAREST, classes[state - 1]),))
            if odd
            else Event(file, start, end, classes[state - 1], sure, lane=name)
            for (start, end), state, sure, odd in zip(*(c[kept].tolist() for c in columns), strict=True)
        ]

    def _chunks(self, segments: Iterable[Segment]) -> Iterator[Chunk]:
        grid = network.stride(self.description.features)
        margin = -(-self.context // grid) * grid
        most = min(
            _VALUES_IN_CHUNK // len(self.description.inputs),
            _STEPS_IN_CHUNK * self.description.features.frame,
        )
        core = max(most, 4 * margin) // grid * grid
        held: list[Floats] = []
        time = rate = due = math.nan  # of the run
        dropped = first = 0

        def chunk(length: int, end: int) -> Chunk:
            held[:] = [np.concatenate(held)] if len(held) > 1 else held
            return Chunk(held[0][:length].T, time + dropped / rate, rate, first, end)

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
    surer = max(one, other, key=lambda e: (e.label == UNKNOWN, (e.end - e.start) * (e.confidence or 0)))
    confidence = surer.confidence if one.label == other.label else min(surer.confidence or 0, 0.5)
    return replace(surer, start=one.start, end=other.end, confidence=confidence)


def usable_segments(
    pieces: Iterable[Recording], inputs: Sequence[ChannelSpec], rate: float, labelled: bool = False
) -> Iterator[Segment]:
    """The segments of each aligned piece in turn. `labelled` recordings need a clock that runs forwards."""
    name, due, end = "", 0.0, 0.0
    holes, found = [], dict[str, Findings]()
    for aligned in align_pieces(pieces, inputs, rate, found=found):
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
            + (left_out_in_words(found) or "See: strainwise info")
        )
