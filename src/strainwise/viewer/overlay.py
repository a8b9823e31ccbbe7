"""Recordings on one time axis, with a panel for each channel name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np

from strainwise import units
from strainwise.dsp.screening.flags import BACKWARDS, DEFAULT, GAP
from strainwise.dsp.traces import Points, thinned
from strainwise.recording import Floats, Recording
from strainwise.viewer.channel import ShownChannel

MOST_OVERLAID = 8
"""Files in one panel: as many as there are colours."""

MARK_COLOURS = {
    "marker": "#E6007E",
    "spike": "#E5322D",
    "dead": "#7B3FE4",
    "missing": "#8C959F",
    GAP: "#B6BEC7",
    "clipped": "#F28C00",
    "step": "#00A6A6",
    "flat": "#B5B300",
    BACKWARDS: "#8B4513",
}
_LONGEST_WINDOW, _SHORTEST_WINDOW = 8192, 16  # samples, for spectra


@dataclass
class ChannelPanel:
    """The channels of one name and one kind of unit, from each file that has it."""

    name: str
    unit: str | None
    lines: list[ShownChannel] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.name} [{self.unit}]" if self.unit else self.name

    @property
    def density_unit(self) -> str:
        return f"({self.unit})²/Hz" if self.unit else "per Hz"

    def points(self, start: float, end: float, pixels: int, screened: bool) -> list[Points]:
        return thinned([line.trace(screened) for line in self.lines], start, end, pixels)

    def marks(self, start: float, end: float, steps: int) -> dict[str, Floats]:
        """The screened spans in view, by kind. If there are more than `steps`, close ones are joined."""
        found = {}
        for kind in MARK_COLOURS:
            spans = np.concatenate(
                [np.empty((0, 2)), *(n.marks[kind] for n in self.lines if kind in n.marks)]
            )
            spans = spans[(spans[:, 1] >= start) & (spans[:, 0] <= end)].clip(start, end)
            if len(spans):
                starts, ends = np.sort(spans, axis=0).T
                apart = starts[1:] - ends[:-1] > (end - start) / steps * (len(spans) > steps)
                found[kind] = np.stack([starts[np.r_[True, apart]], ends[np.r_[apart, True]]], axis=1)
        return found

    def spectra(self, start: float, end: float) -> list[tuple[Floats, Floats]]:
        """Each line's frequencies and one-sided power spectral density, by Welch's method.

        All get windows of the same duration, since the height of a tone depends on it.
        """
        from strainwise.dsp.frf import power_spectra

        each = [(line.channel.rate, line.runs(start, end)) for line in self.lines]
        seconds = min((_window(own) / rate for rate, own in each if _window(own)), default=0.0)
        found: list[tuple[Floats, Floats]] = []
        for rate, own in each:
            length = max(round(seconds * rate), _SHORTEST_WINDOW)
            centred = [(run - run.mean(dtype=np.float64))[:, None] for run in own if len(run) >= length]
            power = 2 / rate * power_spectra(centred, length)[1:, 0] if centred else np.empty(0)
            found.append((np.fft.rfftfreq(length, 1 / rate)[1 : len(power) + 1], power))
        return found


class Overlay:
    """Files whose clocks share some time are placed by their clocks. Others all begin at 0 s."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        self.recordings = recordings
        shifts = _shifts(recordings)
        self._shifted = any(shifts or ())
        self.panels: list[ChannelPanel] = []
        named: dict[str, list[ChannelPanel]] = {}
        for file, (recording, shift) in enumerate(
            zip(recordings, shifts or [0.0] * len(recordings), strict=True)
        ):
            for channel in recording.channels:
                own = named.setdefault(channel.name, [])
                panel = next((panel for panel in own if _takes(panel, channel.unit)), None)
                if panel is None:
                    own.append(panel := ChannelPanel(channel.name, channel.unit))
                    self.panels.append(panel)
                panel.unit = panel.unit or channel.unit
                panel.lines.append(
                    ShownChannel(channel, file, shift, panel.unit, recording.screening or DEFAULT)
                )
        self.duration = max(line.end for panel in self.panels for line in panel.lines)
        self.rate = max(recording.rate for recording in recordings)
        first = recordings[0].start
        self.start: datetime | None = first - timedelta(seconds=shifts[0]) if first and shifts else None

    @property
    def time_title(self) -> str:
        """What the axis counts from."""
        if self.start:
            return f"time [s] from {self.start.isoformat(' ')}"
        if len(self.recordings) == 1:
            return "time [s] from the first sample"
        return f"time [s] from {'the earliest' if self._shifted else 'each'} file's first sample"


def _shifts(recordings: Sequence[Recording]) -> list[float] | None:
    """The seconds from the earliest file's start to each one's, if each runs at the same time as another."""
    if len({recording.start is None for recording in recordings}) > 1:
        return None
    begins = [
        r.start.replace(tzinfo=r.start.tzinfo or UTC).timestamp() if r.start else r.origin for r in recordings
    ]
    (begun, reached), *later = sorted(
        (begin, begin + r.duration) for begin, r in zip(begins, recordings, strict=True)
    )
    for begin, end in later:
        if reached - begin < min(end - begin, reached - begun) / 10:  # Consecutive files may share a little.
            return None
        reached = max(reached, end)
    return [round(begin - min(begins), 6) for begin in begins]


def _takes(panel: ChannelPanel, unit: str | None) -> bool:
    if len(panel.lines) == MOST_OVERLAID:
        return False
    return unit is None or panel.unit is None or units.factor(unit, panel.unit) is not None


def _window(runs: Sequence[Floats]) -> int:
    """Samples in a window that fits most of the signal, and that leaves several windows to average."""
    sizes = np.sort([len(run) for run in runs if len(run) >= _SHORTEST_WINDOW])
    if not len(sizes):
        return 0
    usual = sizes[np.searchsorted(np.cumsum(sizes), sizes.sum() / 2)]
    longest = min(usual, np.clip(256, sizes.sum() / 16, sizes.sum() / 2))
    return int(np.clip(2 ** int(np.log2(longest)), _SHORTEST_WINDOW, _LONGEST_WINDOW))
