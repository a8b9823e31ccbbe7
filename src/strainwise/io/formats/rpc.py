"""MTS RPC III time histories: a header of 128-byte records, then groups of samples, channel after channel."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from strainwise.errors import StrainwiseError, warn
from strainwise.io.clock import stated_rate
from strainwise.io.columns.group import MAX_CHANNELS, Array, Group, distinct, sliced
from strainwise.io.columns.headings import clean_unit
from strainwise.io.formats import cut_short
from strainwise.recording import Recording

_RECORD, _KEY, _BLOCK = 128, 32, 512
_ORDERS = {"BINARY": "<", "BINARY_IEEE_LITTLE_END": "<", "BINARY_IEEE_BIG_END": ">"}
_TYPES = {"SHORT_INTEGER": "i2", "FLOATING_POINT": "f4"}
_FULL_SCALE = 32752
_FRAME, _GROUP = 1024, 2048
_MOST_ROUNDING = 1e-3  # of a range, which changes its damage by up to 1 %


def groups(path: Path) -> Iterator[list[Group]]:
    size = path.stat().st_size
    with path.open("rb") as file:
        header = _records(file.read(3 * _RECORD))
        offset = _count(header, "NUM_HEADER_BLOCKS", path) * _BLOCK
        if not 3 * _RECORD < _count(header, "NUM_PARAMS", path) * _RECORD <= offset <= min(size, 1 << 25):
            raise cut_short(path, "its header is incomplete")
        header |= _records(file.read((int(header["NUM_PARAMS"]) - 3) * _RECORD))
        kind = header.get("DATA_TYPE", "SHORT_INTEGER")
        if (
            header.get("FILE_TYPE", "TIME_HISTORY") != "TIME_HISTORY"
            or header.get("FORMAT") not in _ORDERS
            or kind not in _TYPES
        ):
            raise StrainwiseError(f"{path} is not a binary time history. Export it from RPC as one.")
        dtype = np.dtype(_ORDERS[header["FORMAT"]] + _TYPES[kind])
        count, group = _count(header, "CHANNELS", path), _count(header, "PTS_PER_GROUP", path)
        frame = _count(header, "PTS_PER_FRAME", path)
        length = _count(header, "FRAMES", path) * frame

        def needed(length: int, width: int = dtype.itemsize) -> int:
            """The bytes up to the last channel's last sample. The padding after it need not be there."""
            return offset + (math.ceil(length / group) * (count - 1) * group + length) * width

        if needed(length) > size or count > MAX_CHANNELS:
            raise cut_short(path, f"its header claims {needed(length)} bytes, and it holds {size}")
        if "DATA_TYPE" not in header and size >= needed(math.ceil(length / group) * group, 4):
            raise cut_short(
                path, "it has the size of floating-point samples, but its header has no DATA_TYPE"
            )
        if header.get("PARTITIONS", "1") not in ("", "0", "1") and length > group:
            raise StrainwiseError(
                f"{path} has {header['PARTITIONS']} PARTITIONS, so the order of its samples is not known. "
                "Save it from RPC with one partition."
            )
        if "SAMPLES" in header:  # Some writers note where the padding of the last frame begins.
            if _count(header, "SAMPLES", path) > length:
                raise cut_short(path, "its header claims more samples than its frames hold")
            length = int(header["SAMPLES"])
        numbers = range(1, count + 1)
        names = distinct(header.get(f"DESC.CHAN_{n}") or f"channel_{n}" for n in numbers)
        places = dict(zip(names, numbers, strict=True))

        def take(name: str, rows: slice) -> Array:
            first, last = rows.start // group, (rows.stop - 1) // group
            values = np.empty((last + 1 - first) * group, dtype)
            for row, index in zip(values.reshape(-1, group), range(first, last + 1), strict=True):
                file.seek(offset + (index * count + places[name] - 1) * group * dtype.itemsize)
                file.readinto(row.view(np.uint8).data)
            values = values[rows.start - first * group : rows.stop - first * group]
            return values if kind == "FLOATING_POINT" else values * _scale(header, places[name], path)

        if header.get("HALF_FRAMES") == "1":
            # FRAMES may or may not count the two halves. If it does, only padding follows, which is constant.
            room = "SAMPLES" not in header and needed(length + frame) <= size
            length += frame * (
                room and any(np.ptp(take(name, slice(length, length + frame))) > 0 for name in names)
            )
            warn(
                f"{path.name} has HALF_FRAMES: RPC added {frame // 2} samples at each end. They are read too."
            )
        units = {name: clean_unit(header.get(f"UNITS.CHAN_{n}")) for name, n in places.items()}
        if (rate := stated_rate(header.get("DELTA_T", "0"))) is None:
            raise cut_short(path, "its header gives no time step")
        notes = {name: header.get(f"NOTE.CHAN_{n}", "") for name, n in places.items()}
        yield [Group(units, sliced(length, take), rate, notes=notes)]


def _records(raw: bytes) -> dict[str, str]:
    def text(field: bytes) -> str:
        return field.partition(b"\0")[0].decode("latin-1").strip()

    return {text(raw[i : i + _KEY]): text(raw[i + _KEY : i + _RECORD]) for i in range(0, len(raw), _RECORD)}


def _count(header: dict[str, str], key: str, path: Path) -> int:
    value = header.get(key, "")
    if not (value.isascii() and value.isdigit() and int(value) > 0):
        raise cut_short(path, f"its header has {value!r} for {key}")
    return int(value)


def _scale(header: dict[str, str], number: int, path: Path) -> float:
    with suppress(KeyError, ValueError):
        if abs(scale := float(header[f"SCALE.CHAN_{number}"])) < 1e300:
            return scale
    raise cut_short(path, f"its header gives no scale for channel {number}")


def write(pieces: Iterator[Recording], path: Path, *, int16: bool, drive: bool) -> None:
    """The header needs the length and the peaks, so the samples first go to a scratch file."""
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        last, length, lowest, highest = _spool(pieces, spool)
        peaks, errors = np.maximum(-lowest, highest), np.zeros(len(lowest))
        scales = np.where(peaks > 0, peaks, 1.0) / _FULL_SCALE if int16 else np.ones(len(peaks))
        header: dict[str, object] = {
            "FILE_TYPE": "TIME_HISTORY",
            "TIME_TYPE": "DRIVE" if drive else "RESPONSE",
            "DATA_TYPE": "SHORT_INTEGER" if int16 else "FLOATING_POINT",
            "DELTA_T": f"{1 / last.rate:.15E}",
            "CHANNELS": len(peaks),
            "PTS_PER_FRAME": _FRAME,
            "PTS_PER_GROUP": _GROUP,
            "FRAMES": math.ceil(length / _FRAME),
            "SAMPLES": length,
            "HALF_FRAMES": 0,
            "REPEATS": 1,
            "BYPASS_FILTER": 0,
            "INT_FULL_SCALE": _FULL_SCALE,
            "OPERATION": "Strainwise",
            "PARTITIONS": 1,
            "PART.CHAN_1": 1,
            "PART.NCHAN_1": len(peaks),
        }
        for n, (channel, scale) in enumerate(zip(last.channels, scales, strict=True), 1):
            told = {
                "DESC": channel.name,
                "UNITS": (channel.unit or "").replace("μ", "µ").replace("µε", "µm/m"),
            }
            told |= {"SCALE": f"{scale:.16E}", "UPPER_LIMIT": "1.0", "LOWER_LIMIT": "-1.0", "MAP": str(n)}
            told |= {"NOTE": str(channel.estimate)} if channel.estimate else {}
            header |= {f"{key}.CHAN_{n}": value for key, value in told.items()}
        blocks = math.ceil((len(header) + 3) / 4)
        header = {
            "FORMAT": "BINARY_IEEE_LITTLE_END",
            "NUM_HEADER_BLOCKS": blocks,
            "NUM_PARAMS": len(header) + 3,
        } | header
        with path.open("wb") as file:
            file.write(
                b"".join(_record(key, str(value)) for key, value in header.items()).ljust(
                    blocks * _BLOCK, b"\0"
                )
            )
            spool.seek(0)
            while raw := spool.read(_GROUP * len(peaks) * 8):
                rows = np.frombuffer(raw).reshape(-1, len(peaks))
                # Holding the last value adds no load cycle for a reader that takes whole frames.
                group = np.pad(rows / scales, ((0, _GROUP - len(rows)), (0, 0)), mode="edge").T
                stored = np.round(group).astype("<i2") if int16 else group.astype("<f4")
                errors = np.maximum(errors, np.abs(stored - group).max(axis=1) * scales)
                file.write(stored.tobytes())
    for channel, error, span in zip(last.channels, errors, highest - lowest, strict=True):
        if error > _MOST_ROUNDING * span > 0:
            warn(
                f"{channel.name!r} lies so far from zero that RPC III rounds it by up to {error / span:.1%} "
                "of its range. Parquet and CSV keep every digit."
            )


def _spool(pieces: Iterator[Recording], spool: BinaryIO) -> tuple[Recording, int, Array, Array]:
    """The last piece, the length, and each channel's lowest and highest value."""
    first, length, lowest, highest = None, 0, np.full(1, np.inf), np.full(1, -np.inf)
    for piece in pieces:
        first = first or piece
        starts, due = piece.channels[0].starts, first.channels[0].starts[0][1] + length / first.rate
        if len(starts) > 1 or abs(starts[0][1] - due) * first.rate > 0.1:
            raise StrainwiseError(f"{piece.name} has a gap, which RPC III cannot hold. Write Parquet or CSV.")
        for channel in piece.channels:
            if not np.isfinite(channel.values).all():
                raise StrainwiseError(
                    f"{channel.name!r} has missing values, which RPC III cannot hold. Leave the channel out, "
                    "or write Parquet or CSV."
                )
        rows = np.stack([channel.values for channel in piece.channels], axis=1, dtype=np.float64)
        spool.write(rows.tobytes())
        length += len(rows)
        lowest, highest = np.minimum(lowest, rows.min(axis=0)), np.maximum(highest, rows.max(axis=0))
    assert first is not None
    if first.start:
        warn(f"RPC III counts time from zero: the start of {first.name}, {first.start}, is not written.")
    return piece, length, lowest, highest


def _record(key: str, value: str) -> bytes:
    if len(value) >= _RECORD - _KEY or any(ord(letter) > 255 for letter in value):
        raise StrainwiseError(
            f"RPC III cannot hold {value!r}: it takes 95 Latin-1 letters. Write Parquet or CSV."
        )
    return key.encode().ljust(_KEY, b"\0") + value.encode("latin-1").ljust(_RECORD - _KEY, b"\0")
