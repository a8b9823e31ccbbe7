"""Progress of long work, on standard error and only where a person watches."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")


@contextmanager
def bar(label: str) -> Iterator[Callable[[float, str], None]]:
    """Yield a function that takes the fraction done and a remark."""
    if not sys.stderr.isatty():
        yield lambda fraction, remark: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[remark]}", markup=False),
    )
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, refresh_per_second=4) as progress:
        task = progress.add_task(label, total=1.0, remark="")
        yield lambda fraction, remark: progress.update(task, completed=fraction, remark=remark)


def track(items: Sequence[Item], label: str) -> Iterator[Item]:
    with bar(label) as show:
        for done, item in enumerate(items):
            show(done / len(items), f"{done} of {len(items)}")
            yield item
