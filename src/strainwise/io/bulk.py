"""The fast lane for a large text file: its leading rows of plain numbers, parsed on all cores."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from io import BufferedReader

import numpy as np
from numpy.typing import NDArray

from strainwise.io.digits import PADDING, count_lines, parse

CHUNK_BYTES = 1 << 21


def plain_rows(
    file: BufferedReader, separator: str, mark: str, columns: list[int], widths: range, rows: int | None
) -> Iterator[NDArray[np.float64]]:
    """Blocks with a row for each of `columns`, the first of which has no empty cell.

    Lines must have as many cells as the first, a number within `widths`. The file is left at the first line that is not plain, or at its end.
    """
    position, size = file.tell(), os.fstat(file.fileno()).st_size
    head = file.read(CHUNK_BYTES)
    places = np.full(head.partition(b"\n")[0].count(separator.encode()) + 1, -1)
    plain = len(places) in widths
    # Pages that no row reaches cost nothing, so the guess can be generous.
    capacity = rows or int(1.5 * head.count(b"\n") * (size - position) / max(len(head), 1))
    workers = min(os.cpu_count() or 1, 8)
    spare = [bytearray(CHUNK_BYTES + PADDING) for _ in range(2 * workers)]
    with ThreadPoolExecutor(workers) as pool:
        while plain:
            places[columns] = range(len(columns))
            out = np.empty((len(columns), 0))
            jobs: deque[tuple[Future[tuple[int, int]], int, bytearray]] = deque()
            ahead, promised, filled, room = position, 0, 0, True
            while plain and (room or jobs):
                if room and spare:
                    buffer = spare[-1]
                    file.seek(ahead)
                    length = buffer.rfind(b"\n", 0, file.readinto(memoryview(buffer)[:CHUNK_BYTES])) + 1
                    data = np.frombuffer(buffer, np.uint8)
                    count = count_lines(data[:length])
                    if not promised:
                        out = np.empty((len(columns), max(capacity, count)))
                    if room := 0 < count <= out.shape[1] - promised:
                        task = (data, ord(separator), ord(mark), places, out, promised, promised + count)
                        jobs.append((pool.submit(parse, *task), count, spare.pop()))
                        ahead, promised = ahead + length, promised + count
                else:
                    job, count, buffer = jobs.popleft()
                    parsed, length = job.result()
                    position, filled, plain = position + length, filled + parsed, parsed == count
                    spare.append(buffer)
            if not filled:
                break
            yield out[:, :filled]
    file.seek(position)
