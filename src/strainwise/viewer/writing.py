"""Recordings as an offline page or a picture."""

from collections.abc import Sequence
from pathlib import Path

from strainwise import io
from strainwise.errors import StrainwiseError, needs_extra, option
from strainwise.plumbing import progress
from strainwise.plumbing.files import PathLike
from strainwise.plumbing.provenance import traced
from strainwise.recording import Recording
from strainwise.viewer.folder import Folder
from strainwise.viewer.overlay import Overlay

MOST_FILES, MOST_PANELS = 64, 64
_PICTURES = (".png", ".svg", ".pdf")


@traced
def write_plot(
    recordings: io.Sources,
    path: PathLike,
    channels: Sequence[str] | None = None,
    *,
    rate: float | None = None,
    start: float = 0.0,
    end: float | None = None,
    screened: bool = True,
) -> None:
    """Draw recordings over each other, with their screened spans and their spectra.

    Args:
        recordings: Recordings, files, folders or patterns.
        path: An offline page (.html), or a picture (.png, .svg or .pdf).
        channels: The channels to draw, with wildcards if you like. The default is all of them.
        rate: The rate in Hz of files without a clock.
        start, end: The seconds to draw. The default is all of the time.
        screened: Whether to draw the samples that results leave out, such as markers and spikes.

    Example:
        sw.viewer.write_plot(["measured.csv", "predicted.csv"], "weld.png", ["weld*"], start=20, end=30)
    """
    suffix = Path(path).suffix.lower()
    if suffix in _PICTURES:
        with needs_extra("pictures", "A picture"):
            from strainwise.viewer.picture import write_picture as write
    elif suffix in (".html", ".htm"):
        from strainwise.viewer.offline import write_offline_page as write
    else:
        raise StrainwiseError(f"Cannot draw to {path}. End the name in .html, {', '.join(_PICTURES)}.")
    folder = Folder(recordings, channels, rate)
    io.spare_recordings(path, [s.path if isinstance(s, Recording) else s for s in folder.sources], suffix)
    if len(folder.names) > MOST_FILES:
        raise StrainwiseError(f"A plot takes up to {MOST_FILES} files, not {len(folder.names)}. Give fewer.")
    overlay = Overlay([folder.recording(n) for n in progress.track(range(len(folder.names)), "Reading")])
    if len(overlay.panels) > MOST_PANELS:
        raise StrainwiseError(
            f"That would be {len(overlay.panels)} panels, and a plot takes up to {MOST_PANELS}. "
            f"Give fewer files, or choose with {option('channels')}."
        )
    write(Path(path), overlay, folder.names, within(start, end, overlay), screened)


def within(start: float, end: float | None, overlay: Overlay) -> tuple[float, float]:
    """The part of a span that the recordings cover."""
    span = max(start, 0.0), overlay.duration if end is None else min(end, overlay.duration)
    if not span[0] < span[1]:
        raise StrainwiseError(
            f"No sample lies in that span. Give {option('start')} and a later {option('end')} in seconds "
            f"from 0 to {overlay.duration:g}."
        )
    return span
