"""The answers to the viewer's requests. The page of `plot` uses all of them, and that of `label` most."""

import base64
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from typing import Annotated, Any, Literal, Self

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from strainwise.charts import COLOURS
from strainwise.errors import StrainwiseError
from strainwise.viewer.folder import Folder
from strainwise.viewer.overlay import MARK_COLOURS, MOST_OVERLAID, ChannelPanel, Overlay
from strainwise.viewer.server import Answer

Json = dict[str, Any]
FileNumber = Annotated[int, Field(ge=0)]
"""Files go by their place in the list that the server was given, never by a path."""


class Asked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class AskedSpan(Asked):
    start: float = Field(gt=-1e12)
    end: float = Field(lt=1e12)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.end <= self.start:
            raise ValueError("a span must end after it starts")
        return self


class _OfFiles(Asked):
    files: list[FileNumber] = Field(min_length=1, max_length=MOST_OVERLAID)


class _OfPanels(_OfFiles):
    channels: list[str] = Field(max_length=64)
    screened: bool = True


class _OfSpan(_OfPanels, AskedSpan):
    pixels: int = Field(1000, ge=10, le=4000)
    spectrogram: str | None = None


class _AtTime(_OfPanels):
    time: float
    direction: Literal[-1, 1] = 1


class _Place(_OfFiles):
    text: str = Field(max_length=80)


class Viewer:
    """Shows a folder's files, several at once. `span` and `screened` are what the page shows at first."""

    template = "viewer/static/plot.html"

    def __init__(
        self, folder: Folder, span: tuple[float, float | None] = (0.0, None), screened: bool = True
    ) -> None:
        self._folder, self._opening = folder, {"span": span, "screened": screened}

    def answers(self) -> Sequence[Answer]:
        return self.files, self.describe, self.view, self.values, self.spectra, self.next_mark, self.locate

    def files(self, asked: Asked) -> Json:
        return {"names": self._folder.names, "colours": COLOURS, "kinds": MARK_COLOURS, **self._opening}

    def describe(self, asked: _OfFiles) -> Json:
        overlay = self._folder.overlay(asked.files)
        start = overlay.start
        return {
            "channels": list(dict.fromkeys(panel.name for panel in overlay.panels)),
            "rate": overlay.rate,
            "duration": overlay.duration,
            "axis": overlay.time_title,
            "start": start and start.replace(tzinfo=UTC).timestamp(),
            "zone": (start and start.tzname()) or "",
        }

    def view(self, asked: _OfSpan) -> Json:
        span, panels, counts = (asked.start, asked.end, asked.pixels), [], Counter[str]()
        for panel in self._panels(asked):
            lines = [
                {"file": line.file, "x": _typed(x), "y": _typed(y), "dots": dots}
                for line, (x, y, dots) in zip(panel.lines, panel.points(*span, asked.screened), strict=True)
            ]
            marks = {kind: spans.tolist() for kind, spans in panel.marks(*span).items()}
            panels.append({"title": panel.title, "lines": lines, "marks": marks})
            for line in panel.lines:
                counts.update({kind: len(spans) for kind, spans in line.marks.items()})
        image = None
        for panel in [p for p in self._folder.overlay(asked.files).panels if p.name == asked.spectrogram][:1]:
            fsst = panel.lines[0].image
            image = {
                "shades": _typed(fsst.image(*span)[::-1], "u1"),
                "band": fsst.band,
                "file": panel.lines[0].file,
            }
        return {"panels": panels, "image": image, "counts": counts}

    def values(self, asked: _AtTime) -> list[list[float | None]]:
        """Each line's sample at one time."""
        return [
            [line.trace(asked.screened).sample(asked.time) for line in p.lines] for p in self._panels(asked)
        ]

    def spectra(self, asked: _OfSpan) -> list[Json]:
        return [
            {
                "unit": panel.density_unit,
                "lines": [
                    {"file": line.file, "x": _typed(x), "y": _typed(y)}
                    for line, (x, y) in zip(panel.lines, panel.spectra(asked.start, asked.end), strict=True)
                ],
            }
            for panel in self._panels(asked)
        ]

    def next_mark(self, asked: _AtTime) -> Json | None:
        """The screened span that begins next after a time, or last before it."""
        found = []
        for panel in self._panels(asked):
            for line in panel.lines:
                for kind, spans in line.marks.items():
                    onward = spans[asked.direction * (spans[:, 0] - asked.time) > 0][:: asked.direction]
                    about = {"kind": kind, "channel": panel.name, "file": line.file}
                    found += [{"start": start, "end": end, **about} for start, end in onward[:1].tolist()]
        return min(found, key=lambda mark: asked.direction * mark["start"], default=None)

    def locate(self, asked: _Place) -> Json:
        """The files and the seconds that a user means by seconds, a time of day, or a date and time."""
        overlay = self._folder.overlay(asked.files)
        with suppress(ValueError):
            if 0 <= (seconds := float(asked.text.removesuffix("s").replace(",", "."))) <= overlay.duration:
                return {"files": asked.files, "time": seconds}
        moments = _moments(asked.text.strip(), overlay)
        for moment in moments:
            if 0 <= (seconds := _seconds(overlay.start, moment)) <= overlay.duration:
                return {"files": asked.files, "time": seconds}
        for moment in moments:
            since = [_seconds(self._folder.start(file), moment) for file in range(len(self._folder.names))]
            seconds, file = min(((s, file) for file, s in enumerate(since) if s >= 0), default=(math.inf, 0))
            if seconds < math.inf and seconds <= self._folder.recording(file).duration:
                return {"files": [file], "time": seconds}
        raise StrainwiseError(f"No file covers {moments[0]}. Give another time, with its date.")

    def _panels(self, asked: _OfPanels) -> list[ChannelPanel]:
        return [panel for panel in self._folder.overlay(asked.files).panels if panel.name in asked.channels]


def _moments(text: str, overlay: Overlay) -> list[datetime]:
    """A time of day is on the day on which the view's files start, or on the next."""
    with suppress(ValueError):
        if "-" in text[:5]:
            return [datetime.fromisoformat(text)]
        if ":" in text and overlay.start:
            moment = datetime.combine(overlay.start, time.fromisoformat("0" * (text[1] == ":") + text))
            return [moment, moment + timedelta(days=1)]
    clock = ", a time such as 14:03:20, or a date and time such as 2026-03-02 14:03:20"
    why = clock if overlay.start else ". What is shown has no single clock time"
    raise StrainwiseError(f"Cannot go to {text!r}. Give seconds from 0 to {overlay.duration:g}{why}.")


def _seconds(start: datetime | None, moment: datetime) -> float:
    """From a file's start to a moment, which without a zone is on the logger's clock."""
    if start is None:
        return -math.inf
    if not (start.tzinfo and moment.tzinfo):
        start, moment = start.replace(tzinfo=None), moment.replace(tzinfo=None)
    return (moment - start).total_seconds()


def _typed(array: NDArray[Any], kind: str = "f8") -> Json:
    """An array as Plotly's JavaScript takes it without parsing numbers."""
    data = base64.b64encode(array.astype(f"<{kind}").tobytes()).decode()
    return {"dtype": kind, "bdata": data, "shape": ",".join(map(str, array.shape))}
