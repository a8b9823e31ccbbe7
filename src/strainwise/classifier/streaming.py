"""Score a recording that arrives in pieces, holding only a chunk of its signal at a time."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from strainwise.classifier import scoring
from strainwise.classifier.features import Features
from strainwise.recording import Floats, Segment

_VALUES_IN_CHUNK = 1 << 21


@dataclass(frozen=True, eq=False)
class Scored:
    """The scores of each step of one unbroken run, which begins at `time` and has `samples`."""

    scores: Floats
    time: float
    rate: float
    samples: int


def score_runs(
    weights: Mapping[str, Floats], features: Features, segments: Iterable[Segment]
) -> Iterator[Scored]:
    """Segments that follow on without a break are one run. Where they were cut does not matter."""
    for (time, rate, _), run in groupby(_numbered(segments), key=lambda pair: pair[0]):
        yield Scored(*_score(weights, features, (segment.values for _, segment in run), time, rate))


def _numbered(segments: Iterable[Segment]) -> Iterator[tuple[tuple[float, float, int], Segment]]:
    due, run = -np.inf, (0.0, 0.0, 0)
    for number, segment in enumerate(segments):
        if segment.row or abs(segment.time - due) > 0.01 / segment.rate:
            run = (segment.time, segment.rate, number)
        due = segment.time + len(segment.values) / segment.rate
        yield run, segment


def _score(
    weights: Mapping[str, Floats], features: Features, parts: Iterable[Floats], time: float, rate: float
) -> tuple[Floats, float, float, int]:
    frame, grid = features.frame, scoring.stride(features) * features.frame
    margin = -(-scoring.reach(features) // grid) * grid
    core = max(_VALUES_IN_CHUNK // len(features.scales), 4 * margin) // grid * grid
    held: list[Floats] = []
    done: list[Floats] = []
    samples = lead = 0  # `lead` samples of `held` have their scores, and only serve as context

    def scores_of(values: Floats) -> Floats:
        origin = round(time * rate) + len(done) * core - lead
        return scoring.scores(weights, features, features.levelled(values.T, origin))[lead // frame :]

    for part in parts:
        samples += len(part)
        held.append(part)
        while sum(map(len, held)) >= lead + core + 2 * margin:
            values = np.concatenate(held) if len(held) > 1 else held[0]
            done.append(scores_of(values[: lead + core + margin])[: core // frame])
            held, lead = [values[lead + core - margin :]], margin
    done.append(scores_of(np.concatenate(held)))
    return np.concatenate(done), time, rate, samples
