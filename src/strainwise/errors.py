"""What users are told when something is wrong."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from strainwise.plumbing.provenance import note_warning


class StrainwiseError(ValueError):
    """Bad input. The message names the file, channel or line, and the remedy."""


class StrainwiseWarning(UserWarning):
    """The result stands, but its reader must know this."""


_on_command_line = False
_collected: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


@contextmanager
def command_line() -> Iterator[None]:
    """Within this block, messages name the command's options in place of Python's arguments."""
    global _on_command_line
    before, _on_command_line = _on_command_line, True
    try:
        yield
    finally:
        _on_command_line = before


def option(name: str, value: object = None) -> str:
    """A setting as its user would type it: `--keep-flat` for the command, and `keep_flat=` in Python."""
    if not _on_command_line:
        return f"{name}={'' if value is None else repr(value)}"
    words = [] if value is None or value is True else value if isinstance(value, tuple) else [value]
    return " ".join([f"--{name.replace('_', '-')}", *map(str, words)])


def on_command_line() -> bool:
    return _on_command_line


def warn(message: str) -> None:
    if (messages := _collected.get()) is not None:
        messages.append(message)
    else:
        note_warning(message)
        warnings.warn(message, StrainwiseWarning, stacklevel=3)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Yield a list that takes this thread's warnings, in place of their being shown.

    Python's own `catch_warnings` would take those of all threads.
    """
    token = _collected.set(messages := list[str]())
    try:
        yield messages
    finally:
        _collected.reset(token)


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names closest to a mistyped one."""
    names = list(known)
    close = difflib.get_close_matches(name.casefold(), {n.casefold() for n in names}, n=3)
    if close:
        return f"Did you mean {' or '.join(repr(n) for c in close for n in names if n.casefold() == c)}?"
    return f"Choose from: {', '.join(map(repr, names[:12]))}{', ...' if len(names) > 12 else ''}."


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn the failed import of an optional dependency into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise StrainwiseError(
            f"{purpose} needs the '{extra}' extra. In the Strainwise folder, run: pip install \".[{extra}]\""
        ) from error


@contextmanager
def checked(subject: str) -> Iterator[None]:
    """Turn Pydantic's complaints about settings into one message."""
    from pydantic import ValidationError

    try:
        yield
    except ValidationError as error:
        faults = (
            ": ".join(filter(None, (".".join(map(str, e["loc"])), e["msg"].removeprefix("Value error, "))))
            for e in error.errors()
        )
        raise StrainwiseError(f"{subject}: {'; '.join(faults)}") from error
