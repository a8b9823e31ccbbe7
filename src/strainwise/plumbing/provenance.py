"""How a result came about: the command or call, the files that it read, and the warnings that it gave."""

from __future__ import annotations

import functools
import hashlib
import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

if TYPE_CHECKING:
    from strainwise.recording import Recording

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
_MOST_LISTED = 12  # items of a list in a call


@dataclass(frozen=True)
class InputFile:
    """A model, a table or another file that is no recording. `sha256` is of its content when it was used."""

    path: Path
    kind: str
    sha256: str | None


@dataclass(frozen=True)
class InputRecording:
    """`source` is its file, or the name of one that was made in memory."""

    source: Path | str
    start: datetime | None
    seconds: float


@dataclass
class Provenance:
    """`command` has the words of a command line, and `call` a Python function's name and arguments."""

    command: Sequence[str] = ()
    call: tuple[str, Mapping[str, object]] | None = None
    files: dict[Path, InputFile] = field(default_factory=dict)
    recordings: dict[object, InputRecording] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)

    def paths(self) -> list[Path]:
        sources = (recording.source for recording in self.recordings.values())
        return [*self.files, *(source for source in sources if isinstance(source, Path))]


_open: ContextVar[tuple[Provenance, ...]] = ContextVar("provenance", default=())


@contextmanager
def tracing(provenance: Provenance) -> Iterator[Provenance]:
    """Within this block, all that is read and warned of goes into `provenance`."""
    token = _open.set((*_open.get(), provenance))
    try:
        yield provenance
    finally:
        _open.reset(token)


def completed(own: Provenance | None) -> Provenance:
    """A result's provenance, with that of the command or call which is still running."""
    whole = Provenance()
    for each in filter(None, (*_open.get(), own)):
        if each.command:  # The demo runs commands of its own.
            whole = Provenance(each.command)
        whole.call = each.call or whole.call
        whole.files |= each.files
        whole.recordings |= each.recordings
        whole.warnings |= each.warnings
    return whole


def traced(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Give a function's `Result` its `provenance`, so that a page which is written later is complete."""
    names = [*inspect.signature(function).parameters]

    @functools.wraps(function)
    def wrapped(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        given = dict(zip(names, args, strict=False)) | kwargs
        named = {key: _light(value) for key, value in given.items() if key not in ("self", "cls")}
        own = Provenance(call=(function.__qualname__, named))
        for model in given.values():
            if isinstance(earlier := getattr(model, "provenance", None), Provenance):
                own.files |= earlier.files
        with tracing(own):
            result = function(*args, **kwargs)
        if result is not None:
            object.__setattr__(result, "provenance", own)  # Results are frozen.
        return result

    return wrapped


def note_warning(message: str) -> None:
    for each in _open.get():
        each.warnings[message] = None


def note_file(path: Path, kind: str) -> None:
    if traces := _open.get():
        found = InputFile(path.absolute(), kind, sha256(path))
        for each in traces:
            each.files[found.path] = found


def note_recording(recording: Recording) -> None:
    """A recording, or one of its pieces."""
    if not (_open.get() and recording.channels):
        return
    source, seconds = recording.path.absolute() if recording.path else recording.name, recording.duration
    key = source if recording.path else (source, recording.start, seconds)
    for each in _open.get():
        if key not in each.recordings or each.recordings[key].seconds < seconds:
            each.recordings[key] = InputRecording(source, recording.start, seconds)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _light(value: Any) -> object:
    """An argument without its data, which a result must not keep alive."""
    if isinstance(value, Mapping):
        return {key: _light(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_light, value[:_MOST_LISTED]), *["…"] * (len(value) > _MOST_LISTED)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value if isinstance(value, str | int | float | None) else f"<{type(value).__name__}>"
