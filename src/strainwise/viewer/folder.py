"""The files that a command was given, each read when it is first shown."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import TypeVar

from strainwise import io
from strainwise.errors import StrainwiseError
from strainwise.recording import Recording
from strainwise.viewer.overlay import MOST_OVERLAID, Overlay

Read = TypeVar("Read")
_TRIED = 20


class Folder:
    """Each file gives those of `channels` that it has. The last `held` files stay in memory."""

    def __init__(
        self,
        sources: io.Sources,
        channels: Sequence[str] | None,
        rate: float | None,
        held: int = MOST_OVERLAID,
    ) -> None:
        self.sources = io.as_sources(sources)
        if not self.sources:
            raise StrainwiseError("Give at least one recording.")
        self.names = _names(self.sources)
        self._channels, self._rate = [channels] if isinstance(channels, str) else channels, rate
        self._reading = threading.RLock()  # A page asks for several things at once.
        self._recording = lru_cache(held)(self._read)
        self._overlay = lru_cache(2)(lambda files: Overlay([self.recording(file) for file in files]))
        self.start = cache(self._start)
        for pattern in self._channels or ():
            if not any(_matches(pattern, source) for source in self.sources):
                io.as_recording(self.sources[0], [pattern], rate).channel(pattern)  # This says what is wrong.

    def recording(self, file: int) -> Recording:
        if not 0 <= file < len(self.sources):
            raise StrainwiseError(f"There is no file number {file}. Reload the page.")
        with self._reading:
            return self._recording(file)

    def overlay(self, files: Sequence[int]) -> Overlay:
        with self._reading:
            return self._overlay(tuple(files))

    def first_readable(self, read: Callable[[int], Read]) -> Read:
        """A command starts if any of its first files can be read. If none can, the first one says why."""
        faults = []
        for file in range(min(len(self.sources), _TRIED)):
            try:
                return read(file)
            except (StrainwiseError, OSError) as error:
                faults.append(error)
        raise faults[0]

    def _read(self, file: int) -> Recording:
        source = self.sources[file]
        own = [name for pattern in self._channels or () for name in _matches(pattern, source)]
        names = list(dict.fromkeys(own)) or self._channels
        recording = io.as_recording(source, names, self._rate)
        return recording.select(names) if names else recording

    def _start(self, file: int) -> datetime | None:
        """When a file begins, if it says so, without holding its samples."""
        if isinstance(source := self.sources[file], Recording):
            return source.start
        with suppress(StrainwiseError, OSError):
            return next(io.read_pieces(source, rate=self._rate, rows=1 << 16)).start
        return None


def _matches(pattern: str, source: io.Source) -> list[str]:
    with suppress(StrainwiseError, OSError):
        known = source.names if isinstance(source, Recording) else io.channel_units(source)
        return [name for name in io.match_channels(pattern, source) if name in known]
    return []


def _names(sources: Sequence[io.Source]) -> list[str]:
    """A file's name, or where that is not enough its path, or a recording's name and number."""
    names = [source.name if isinstance(source, Recording) else Path(source).name for source in sources]
    counts = Counter(names)
    return [
        name if counts[name] == 1 else f"{name} {number}" if isinstance(source, Recording) else str(source)
        for number, (name, source) in enumerate(zip(names, sources, strict=True), 1)
    ]
