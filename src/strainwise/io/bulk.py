"""The fast lane for a large text file: its leading rows of plain numbers, parsed on all cores."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from io import BufferedReader

import numpy as np

from strainwise.io.digits import PADDING, count_lines, parse
from strainwise.io.table import Array

CHUNK_BYTES = 1 << 21
_WORKERS = min(os.cpu_count() or 1, 8)


@dataclass(frozen=True)
class Plan:
    """Which `columns` to parse. The first has no empty cell, and holds ISO timestamps if `stamped`.

    Every line must have as many cells as the first, a number within `widths`.
    """

    separator: str
    mark: str
    columns: list[int]
    widths: range
    stamped: bool = False


def plain_rows(file: BufferedReader, plan: Plan, rows: int | None) -> Iterator[list[Array]]:
    """Blocks of about `rows` rows, column by column. The file is left at the first line that is not plain."""
    position, size = file.tell(), os.fstat(file.fileno()).st_size
    head = file.read(CHUNK_BYTES)
    file.seek(position)
    places = np.full(head.partition(b"\n")[0].count(plan.separator.encode()) + 1, -1)
    if len(places) not in plan.widths:
        return
    places[plan.columns] = range(len(plan.columns))
    # Pages that no row reaches cost nothing, so the guess can be generous.
    capacity = rows or int(1.5 * head.count(b"\n") * (size - position) / max(len(head), 1))
    with ThreadPoolExecutor(_WORKERS) as pool:
        plain = True
        while plain:
            out, plain = _block(file, plan, places, capacity, pool)
            if out.size:
                yield [out[0].view("datetime64[ns]") if plan.stamped else out[0], *out[1:]]


def _block(
    file: BufferedReader, plan: Plan, places: Array, capacity: int, pool: ThreadPoolExecutor
) -> tuple[Array, bool]:
    """Read chunks and count their lines here, so that the workers can parse each straight into its place."""
    spare = [bytearray(CHUNK_BYTES + PADDING) for _ in range(2 * _WORKERS)]
    jobs: deque[tuple[Future[tuple[int, int]], int, bytearray]] = deque()
    out = np.empty((len(plan.columns), 0))
    position = ahead = file.tell()
    promised, filled, plain, room = 0, 0, True, True
    while plain and (room or jobs):
        if room and spare:
            file.seek(ahead)
            length = spare[-1].rfind(b"\n", 0, file.readinto(memoryview(spare[-1])[:CHUNK_BYTES])) + 1
            data = np.frombuffer(spare[-1], np.uint8)
            count = count_lines(data[:length])
            if not promised:
                out = np.empty((len(plan.columns), max(capacity, count)))
            if room := 0 < count <= out.shape[1] - promised:
                stamps = out[0].view(np.int64)[: None if plan.stamped else 0]
                task = (
                    data,
                    ord(plan.separator),
                    ord(plan.mark),
                    places,
                    stamps,
                    out,
                    promised,
                    promised + count,
                )
                jobs.append((pool.submit(parse, *task), count, spare.pop()))
                ahead, promised = ahead + length, promised + count
        else:
            job, count, buffer = jobs.popleft()
            parsed, length = job.result()
            position, filled, plain = position + length, filled + parsed, parsed == count
            spare.append(buffer)
    file.seek(position)
    return out[:, :filled], plain and filled > 0
