"""A fitted weighing model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from strainwise import io, modelfile
from strainwise.dsp.alignment.portions import portions
from strainwise.errors import StrainwiseError, option, warn
from strainwise.events import Event, Events
from strainwise.plumbing.files import PathLike
from strainwise.plumbing.provenance import traced
from strainwise.recording import ChannelSpec, Recording
from strainwise.results import Percent, Result, Table
from strainwise.wim.doubts import HEAVY, gauges_over_detectors, with_scale_checked
from strainwise.wim.evaluation import WeighingScores, known_vehicles, matched
from strainwise.wim.lanes import SLOWEST, Influence, Lane
from strainwise.wim.weighing import Scene

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

KIND = "weighing model"


class StoredLane(modelfile.Schema):
    """A lane, its influence, and the errors of gross weight on the runs that calibrated it."""

    name: str
    first: str
    second: str
    distance: float
    errors: tuple[float, ...]
    influence: Influence


class StoredWeigher(modelfile.Schema):
    """The description in a model file."""

    inputs: tuple[ChannelSpec, ...]
    gauges: tuple[str, ...]
    lanes: tuple[StoredLane, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Weigher(Result):
    """Weighs the vehicles that cross a bridge. Make one with `fit` or `load`.

    Example:
        model = sw.Weigher.fit("calibration", "known.csv", ["g1", "g2"], ["1:axle_a,axle_b,4.0"])
        model.predict("traffic/*.parquet").to_pandas()
    """

    description: StoredWeigher

    @classmethod
    def fit(
        cls,
        recordings: io.Sources,
        vehicles: io.Passages,
        gauges: Sequence[str],
        lanes: Sequence[Lane | str],
        *,
        rate: float | None = None,
    ) -> Weigher:
        """Learn each lane's influence lines from runs of known vehicles.

        Args:
            recordings: Recordings, files, folders or patterns that hold the runs.
            vehicles: A passage table with `lane`, `axle_loads` and `spacings`. Its times may be rough.
            gauges: The channels that weigh: gauges across the deck, near the middle of a span.
            lanes: Each as `NAME:FIRST,SECOND,METRES`: its two axle detectors, and their distance.
            rate: The rate in Hz of files without a clock.
        """
        from strainwise.wim.training.fitting import fit

        recordings = io.as_sources(recordings)
        gauges = io.match_channels(gauges, recordings)
        given = [lanes] if isinstance(lanes, str | Lane) else lanes
        parsed = [lane if isinstance(lane, Lane) else Lane.parse(lane) for lane in given]
        inputs, fitted = fit(recordings, io.as_events(vehicles), gauges, parsed, rate)
        stored = (
            StoredLane(**vars(lane), influence=influence, errors=errors)
            for lane, (influence, errors) in zip(parsed, fitted, strict=True)
        )
        return cls(StoredWeigher(inputs=tuple(inputs), gauges=tuple(gauges), lanes=tuple(stored)))

    @classmethod
    @traced
    def load(cls, path: PathLike) -> Weigher:
        """Open the model file at `path`. Example: `sw.Weigher.load("weighing.model")`."""
        return cls(modelfile.read(path, KIND).parse(StoredWeigher))

    def save(self, path: PathLike) -> None:
        """Write the model to `path`. Example: `model.save("weighing.model")`."""
        modelfile.write(path, KIND, *self.description.stored())

    @property
    def influences(self) -> list[Influence]:
        """What the calibration has learnt about each lane."""
        return [lane.influence for lane in self.description.lanes]

    @property
    def inputs(self) -> tuple[ChannelSpec, ...]:
        """The gauges, and then the detectors."""
        return self.description.inputs

    @property
    def gauges(self) -> tuple[str, ...]:
        """The names of the channels that weigh."""
        return self.description.gauges

    @property
    def lanes(self) -> tuple[Lane, ...]:
        """The lanes as they were declared."""
        return tuple(Lane(n.name, n.first, n.second, n.distance) for n in self.description.lanes)

    @property
    def rate(self) -> float:
        """The rate in Hz at which the inputs are weighed."""
        return max(spec.rate for spec in self.inputs)

    @property
    def context(self) -> float:
        """Seconds of signal on either side of a vehicle's start that its row depends on."""
        longest = max(each.end - each.start for each in self.influences)
        return float(np.ceil(20 + (2 * longest + 80) / SLOWEST))

    def predict(self, recordings: io.Sources, *, rate: float | None = None) -> Events:
        """The vehicles in the declared lanes, with lane, speed, weight, axle loads and spacings.

        Args:
            recordings: Recordings, files, folders or patterns. Files are read in pieces.
            rate: The rate in Hz of files without a clock.

        The label is the axle pattern, such as `1+1+3`. A `confidence` below 0.5 marks a doubtful weight, and
        the further column `doubt` gives the cause. Example: `model.predict("monday.parquet")[0].weight`.
        """
        events: list[Event] = []
        ratios: list[float] = []
        missed: list[tuple[str, float]] = []
        holes: dict[str, tuple[str, float]] = {}
        names, lanes, told = [spec.name for spec in self.inputs], self.lanes, list[str]()
        for portion in portions(
            recordings, self.inputs, self.context, rate=rate, resample=self.rate, tell=told.append
        ):
            scene = Scene(portion, names, len(self.gauges), lanes, self.influences)
            events += [row.event for row in scene.rows]
            ratios += [gauges_over_detectors(row.vehicle, row.weighed) for row in scene.rows]
            holes |= {name: (portion.file, time) for name, time in scene.holes() if name not in holes}
            missed += [(portion.file, time) for time in scene.unweighed()]
        if holes:
            file, time = next(iter(holes.values()))
            warn(
                f"Missing or dead data in {', '.join(holes)}, first in {file} at {time:.1f} s. The other "
                "gauges stand in for a gauge. No vehicle is found without its detectors. "
                + (told.pop(0) if told else "See: strainwise info")
            )
        for words in told:
            warn(words)
        if missed:
            warn(
                f"Heavy passages that could not be weighed: {len(missed)}, first in {missed[0][0]} at "
                f"{missed[0][1]:.1f} s. They are outside the declared lanes, going the wrong way, cut off, "
                f"or slower than {3.6 * SLOWEST:.0f} km/h, or an axle detector has failed."
            )
        usual = {lane.name: lane.influence for lane in self.description.lanes}
        return Events(with_scale_checked(events, ratios, usual))

    @traced
    def evaluate(
        self,
        recordings: io.Sources,
        vehicles: io.Passages,
        *,
        heavier_than: float = HEAVY,
        rate: float | None = None,
    ) -> WeighingScores:
        """Weigh `recordings`, and compare with the static loads of the known `vehicles`.

        Only vehicles `heavier_than` so many kN count. `rate` serves files without a clock.
        Example: `model.evaluate("test", "test.csv").plot()`.
        """
        table, sources = io.as_events(vehicles), io.as_sources(recordings)
        first = self.inputs[0]
        heads = (
            s if isinstance(s, Recording) else next(io.read_pieces(s, [first], rate=rate)) for s in sources
        )
        known = known_vehicles((row for head in heads for row in table.of(head)), self.lanes)
        heavy = [i for i, row in enumerate(known) if sum(row.axle_loads) > heavier_than]
        if not heavy:
            raise StrainwiseError(
                f"The table lists no vehicle over {heavier_than:g} kN in these recordings and lanes. "
                f"Check its file and lane columns, or lower {option('heavier_than')}."
            )
        weighed = self.predict(sources, rate=rate).rows
        pairs = dict(matched(known, weighed))
        listed = set(pairs.values())
        return WeighingScores(
            [(known[i], weighed[pairs[i]] if i in pairs else None) for i in heavy],
            [e for j, e in enumerate(weighed) if j not in listed and sum(e.axle_loads) > heavier_than],
        )

    def headline(self) -> str:
        return f"Weighing model on {', '.join(self.gauges)} at {self.rate:g} Hz"

    def as_table(self) -> Table:
        """For each lane, its runs and their scatter, and where its influence lines begin and end."""
        rows = [
            [lane.name, len(lane.errors), Percent(np.std(lane.errors, ddof=1)), own.start, own.end, own.floor]
            for lane, own in zip(self.description.lanes, self.influences, strict=True)
        ]
        return Table(["lane", "runs", "scatter of runs", "from [m]", "to [m]", "lightest axle [kN]"], rows)

    def as_dict(self) -> dict[str, Any]:
        """The channels and the lanes, with the error of gross weight on each calibration run."""
        described = self.description.model_dump(exclude={"lanes": {"__all__": {"influence"}}})
        return {**described, "rate": self.rate, "context": self.context}

    def plot(self) -> Figure:
        """The influence lines of each lane's gauges and detectors. Example: `model.plot().show()`."""
        from strainwise.charts import joined
        from strainwise.wim.charts import influence_lines

        return joined(influence_lines(self), 2)
