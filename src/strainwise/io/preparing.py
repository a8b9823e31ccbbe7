"""`prepare`: derived channels and the user's word on the screening, for recordings and for files."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from strainwise.derive.formulas import calls, chains, checked
from strainwise.derive.preparation import Preparation, PreparedFile
from strainwise.dsp.screening.flags import Screening
from strainwise.errors import StrainwiseError, collected_warnings
from strainwise.io.reading import channel_units, read_pieces
from strainwise.io.sources import Source, Sources, as_sources
from strainwise.recording import Recording

if TYPE_CHECKING:
    from strainwise.derive.planes import Damage


def prepare(
    recordings: Sources,
    derive: str | Sequence[str] = (),
    *,
    keep: Collection[str] = (),
    exclude: Collection[str] = (),
    missing_values: Collection[float] = (),
    rate: float | None = None,
) -> Any:
    """Derive channels, and overrule the screening. The result goes wherever a recording or a file does.

    A recording gives a recording, and a file gives a file that is prepared as it is read. A folder, a pattern
    or a list gives a list. A model that is fitted on the result stores the formulas.

    Args:
        recordings: Recordings, files, folders or patterns.
        derive: Formulas such as "net [kN] = left - 0.5 * right". Each may use the ones before it.
        keep: Kinds to take as load: "marker", "spike", "dead", "step", "clipped".
        exclude: Kinds to leave out: "clipped", "step".
        missing_values: The logger's own no-value markers.
        rate: In Hz, for files without a clock. Only `critical_plane` needs it here.

    Example:
        run = sw.read(sw.prepare("run.rsp", "net [kN] = left - 0.5 * right"))
        sensor = sw.VirtualSensor.fit(sw.prepare("runs/", keep="spike"), ["travel"], ["force"])
    """
    sources, screening = as_sources(recordings), overruling(keep, exclude, missing_values)
    if any(isinstance(source, PreparedFile) for source in sources):
        raise StrainwiseError("These files are prepared already. Give all the settings in one call.")
    prepared = [*applied(preparation_for(sources, derive, screening, rate), sources)]
    single = isinstance(recordings, Recording) or (
        (isinstance(recordings, str) or not isinstance(recordings, Iterable)) and Path(recordings).is_file()
    )
    return prepared[0] if single else prepared


def overruling(
    keep: Collection[str], exclude: Collection[str], missing: Collection[float]
) -> Screening | None:
    """The screening that a user asks for, or None for the usual one."""
    try:
        values = np.asarray(() if missing is None else missing, float).ravel().tolist()
        screening = Screening.of(keep or (), exclude or (), values)
    except StrainwiseError:
        raise
    except (TypeError, AttributeError, ValueError):
        raise StrainwiseError("Give the kinds as words, and missing values as numbers.") from None
    return None if screening == Screening() else screening


def preparation_for(
    sources: Sequence[Source],
    derive: str | Iterable[str],
    screening: Screening | None,
    rate: float | None = None,
    repeats: Sequence[int] | None = None,
    damage: Damage | None = None,
) -> Preparation:
    """Check the formulas against the first source, whose units the others are converted to.

    A critical plane is the one of the most `damage` when the sources are played with their `repeats`.
    """
    if not (chains(derive) and sources):
        return Preparation({}, screening)

    def read(own: Preparation, names: list[str]) -> Iterator[tuple[Iterable[Recording], int]]:
        for source, times in zip(sources, repeats or [1] * len(sources), strict=True):
            if isinstance(source, Recording):
                yield own.applied([source], names), times
            else:
                yield read_pieces(PreparedFile(Path(source), own), names, rate=rate), times

    if isinstance(first := sources[0], Recording):
        known, file = {channel.name: channel.unit for channel in first.channels}, first.name
    else:
        known, file = channel_units(first), Path(first).name
    return preparation_of_pieces(known, file, derive, screening, read, damage)


def preparation_of_pieces(
    known: dict[str, str | None],
    file: str,
    derive: str | Iterable[str],
    screening: Screening | None,
    read: Callable[[Preparation, list[str]], Iterable[tuple[Iterable[Recording], int]]],
    damage: Damage | None = None,
) -> Preparation:
    """For channels with the `known` units. `read` gives each recording's prepared pieces, and its repeats."""
    derived = checked(chains(derive), known, file)
    if any(calls(each, "critical_plane") for each in derived.values()):
        from strainwise.derive.planes import with_planes  # Numba takes a while to import.

        with collected_warnings():  # They come again when the channel itself is derived.
            texts = with_planes(
                [each.formulas[-1] for each in derived.values()],
                lambda probes: read(Preparation(checked(probes, known, file), screening), [*probes]),
                damage,
            )
        derived = checked(chains(texts), known, file)
    return Preparation(derived, screening)


def applied(preparation: Preparation, sources: Iterable[Source]) -> Iterator[Source]:
    for source in sources:
        if isinstance(source, Recording):
            if not (found := next(preparation.applied([source]), None)):
                raise StrainwiseError(f"{source.name} holds no samples.")
            yield found
        else:
            yield PreparedFile(Path(source), preparation)
