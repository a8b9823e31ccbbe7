"""The site file: where the recordings are, which models read them, and the details to be assessed."""

from __future__ import annotations

import glob
import math
import re
import tomllib
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from strainwise.channel import Derivation
from strainwise.derive.formulas import calls, chains
from strainwise.dsp.screening.flags import Screening
from strainwise.errors import StrainwiseError, checked
from strainwise.fatigue.assessment.joining import seconds
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.stress import Detail, MeanStress
from strainwise.io import expand
from strainwise.plumbing.files import PathLike, as_path

_DIGITS = {"%Y": 4, "%j": 3} | dict.fromkeys(("%y", "%m", "%d", "%H", "%M", "%S"), 2)


def _time(given: Any) -> Any:
    time = datetime.fromisoformat(given) if isinstance(given, str) else given
    if type(time) is date:
        raise ValueError("give the time of day too, as in 2026-03-01T09:30:00")
    return seconds(time)


def _span(given: Any) -> list[Any]:
    """A time, or a pair of times, as a pair of seconds."""
    return [_time(time) for time in (given if isinstance(given, list | tuple) else [given, given])]


def _listed(given: Any) -> list[Any]:
    return [*given] if isinstance(given, list | tuple) else [given]


Time = Annotated[float, BeforeValidator(_time)]
Positive = Annotated[float, Field(gt=0)]
Prior = Annotated[float, Field(ge=0)]
Rezeroed = tuple[Annotated[tuple[float, float], BeforeValidator(_span)], ...]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class HotSpot(_Settings):
    """A detail to be assessed. Factors and prior damage that are left out are the site's."""

    name: str = Field(min_length=1)
    channel: str
    curve: str
    sensor: Path | None = None
    scale: float | None = None
    gamma_mf: Positive = 1.0
    gamma_ff: Positive = 1.0
    prior_damage: Prior = 0.0
    mean_stress: str = "none"
    rezeroed: Rezeroed = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        SNCurve.parse(self.curve)
        MeanStress.parse(self.mean_stress)
        if any(end < start for start, end in self.rezeroed):
            raise ValueError("a span in rezeroed ends before it starts")
        return self

    @property
    def sn_curve(self) -> SNCurve:
        return SNCurve.parse(self.curve, gamma_mf=self.gamma_mf, gamma_ff=self.gamma_ff)

    def detail(self, unit: str | None) -> Detail:
        return Detail.of(self.channel, unit, self.sn_curve, self.scale, self.mean_stress)

    @property
    def assessment(self) -> str:
        """All that turns this hot spot's ranges into damage."""
        plain = f"{self.sn_curve} scale={self.scale} gamma_mf={self.gamma_mf} gamma_ff={self.gamma_ff}"
        return plain + self.correction

    @property
    def correction(self) -> str:
        """What of that cannot be changed afterwards, as the ledger keeps no means."""
        rule = MeanStress.parse(self.mean_stress)
        return "" if rule.rule == "none" else f" mean_stress={rule} at scale={self.scale}"


class Gauge(_Settings):
    """The engineer's word on a channel. Alarms that began up to the time `acknowledged` are known."""

    channel: str
    acknowledged: Time | None = None
    replaced: Annotated[tuple[Time, ...], BeforeValidator(_listed)] = ()
    unchecked: bool = False

    def knows(self, start: float) -> bool:
        """Whether the engineer has dealt with an alarm that began then. Messages round times down."""
        return max(self.acknowledged or -math.inf, *self.replaced, -math.inf) >= math.floor(start)


class Site(_Settings):
    path: Path
    files: str
    ledger: Path = Path("ledger.sqlite")
    classifier: Path | None = None
    weighing: Path | None = None
    hot_spot: tuple[HotSpot, ...] = Field(min_length=1)
    name: str | None = None
    period: str | None = None
    rate: Positive | None = None
    time_pattern: str | None = None
    derive: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    missing_values: tuple[float, ...] = ()
    keep: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    exclude: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    logger: Literal["continuous", "scheduled", "triggered"] | None = None
    armed_share: Annotated[float, Field(gt=0, le=1)] | None = None
    witnesses: tuple[str, ...] | None = None
    gauge: tuple[Gauge, ...] = ()
    traffic_growth: float = 0.0
    legal_weight: Positive = 40.0

    @classmethod
    def load(cls, path: PathLike | Site) -> Site:
        if isinstance(path, Site):
            return path
        file = as_path(path, "the path of a site file").absolute()
        if not file.is_file():
            raise StrainwiseError(f"There is no site file {path}. Check the name.")
        try:
            given = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise StrainwiseError(
                f"{path} is not a TOML file in UTF-8: {error}. Put text in quotes, and write paths with /."
            ) from error
        shared = {
            key: given.pop(key)
            for key in ("gamma_mf", "gamma_ff", "prior_damage", "mean_stress")
            if key in given
        }
        everywhere = _listed(given.pop("rezeroed", []))
        if isinstance(spots := given.get("hot_spot"), list) and all(isinstance(s, dict) for s in spots):
            given["hot_spot"] = [
                shared | spot | {"rezeroed": everywhere + _listed(spot.get("rezeroed", []))} for spot in spots
            ]
        elif spots is not None:
            raise StrainwiseError(f"{path}: begin each hot spot with the line [[hot_spot]].")
        with checked(str(path)):
            return cls.model_validate(given | {"path": file})

    @field_validator("hot_spot")
    @classmethod
    def _distinct(cls, spots: tuple[HotSpot, ...]) -> tuple[HotSpot, ...]:
        if len({spot.name for spot in spots}) < len(spots):
            raise ValueError("two hot spots have the same name")
        return spots

    @field_validator("traffic_growth")
    @classmethod
    def _fraction(cls, growth: float) -> float:
        if not 0 <= growth <= 0.25:
            raise ValueError("give a fraction from 0 to 0.25, such as 0.02 for 2 % a year")
        return growth

    @field_validator("time_pattern")
    @classmethod
    def _readable(cls, pattern: str | None) -> str | None:
        codes = re.findall("%.?", pattern or "")
        dated = {"%Y", "%y"} & {*codes} and ("%j" in codes or {"%m", "%d"} <= {*codes})
        if pattern is not None and not (dated and {*codes} <= {*_DIGITS} and len({*codes}) == len(codes)):
            raise ValueError(f"spell a date and time with {' '.join(_DIGITS)}, as in %Y%m%d_%H%M%S")
        return pattern

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({gauge.channel for gauge in self.gauge}) < len(self.gauge):
            raise ValueError("two [[gauge]] tables have the same channel")
        Screening.of(self.keep, self.exclude)
        if self.armed_share and self.logger != "triggered":
            raise ValueError('armed_share is only for logger = "triggered"')
        if any(calls(each, "critical_plane") for each in self.derived.values()):
            raise ValueError(
                "a critical plane depends on the whole record. Find its angle with `strainwise fatigue`, and "
                "derive normal_stress with that angle"
            )
        return self

    @property
    def derived(self) -> dict[str, Derivation]:
        return chains(self.derive)

    @property
    def screening(self) -> Screening:
        return Screening.of(self.keep, self.exclude, self.missing_values)

    def gauge_of(self, channel: str) -> Gauge:
        return next((gauge for gauge in self.gauge if gauge.channel == channel), Gauge(channel=channel))

    def new_zeros(self) -> list[tuple[float, float]]:
        """The spans in which any gauge was re-zeroed or replaced."""
        replaced = {(time, time) for gauge in self.gauge for time in gauge.replaced}
        return sorted(replaced.union(*(spot.rezeroed for spot in self.hot_spot)))

    def locate(self, path: PathLike) -> Path:
        """Paths are relative to the site file."""
        return self.path.parent / Path(path).expanduser()

    def own_files(self) -> list[Path]:
        """The site file, the ledger with its companions, and the models."""
        models = (self.classifier, self.weighing, *(spot.sensor for spot in self.hot_spot))
        ledger = (f"{self.ledger}{ending}" for ending in ("", "-journal", ".lock"))
        return [self.path, *(self.locate(path) for path in (*ledger, *models) if path)]

    def recordings(self) -> list[Path]:
        pattern = self.locate(self.files)
        if not pattern.exists():
            pattern = Path(glob.escape(str(self.path.parent))) / Path(self.files).expanduser()
        try:
            found = expand(pattern)
        except StrainwiseError:
            return []
        own = set(self.own_files())
        return [path for path in found if path not in own]


def time_in_name(name: str, pattern: str) -> float:
    parts = re.split("(%.)", pattern)
    shape = "".join(rf"\d{{{_DIGITS[part]}}}" if part in _DIGITS else re.escape(part) for part in parts)
    found = re.findall(rf"(?<!\d){shape}(?!\d)", name)
    try:
        return seconds(datetime.strptime(found[0], pattern))
    except (IndexError, ValueError):
        raise StrainwiseError(
            f"The name {name} holds no time of the form {pattern}. Rename it, or correct time_pattern."
        ) from None
