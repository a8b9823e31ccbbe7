"""MATLAB files: version 7.3 is HDF5, and SciPy reads older ones. Structs give names such as `rig.force`."""

import importlib.util
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from strainwise.errors import StrainwiseError
from strainwise.io.columns.group import Group
from strainwise.io.formats import cut_short
from strainwise.io.formats.tree import MAX_DEPTH, Leaf, Place, Tree

_HEADER, _PACKED, _COMPLEX = 128, 15, 0x800
_CELL, _STRUCT, _CHAR, _NUMERIC, _OPAQUE = 1, 2, 4, range(6, 16), 17
_TABLES = ("table", "timetable")


def groups(path: Path) -> Iterator[list[Group]]:
    with path.open("rb") as file:
        is_hdf5 = file.read(_HEADER)[-4:] in (b"\0\2IM", b"\2\0MI")
    if is_hdf5:
        from strainwise.io.formats.hdf5 import opened_tree

        with opened_tree(path) as tree:
            yield _with_tables(tree, path).groups(".")
    else:
        yield _with_tables(_tree(path), path).groups(".")


def _tree(path: Path) -> Tree:
    from scipy.io.matlab import MatlabOpaque

    tree = Tree()

    def visit(place: Place, value: Any) -> None:
        if len(place) > MAX_DEPTH:
            raise StrainwiseError(f"{path} nests structs over {MAX_DEPTH} deep. Save the channels flat.")
        if isinstance(value, MatlabOpaque):
            tree.objects[place] = value.ravel()[0][2].decode()
        elif isinstance(value, dict):
            for key, item in value.items():
                visit((*place, key), item)
        elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
            for number, item in enumerate(value if isinstance(value, list) else value.ravel(), 1):
                visit((*place, str(number)), item)
        elif isinstance(value, np.ndarray) and value.size != 1:
            tree.leaves.append(Leaf(place, value))
        elif isinstance(value, str | int | float | np.generic):
            tree.facts.setdefault(place[:-1], {})[place[-1]] = np.asarray(value).item()

    for variable, kind in _variables(path):
        if variable.shape and kind in _NUMERIC:
            tree.leaves.append(Leaf((variable.name,), variable))
        elif kind in (_CELL, _STRUCT, _CHAR, *_NUMERIC):
            visit((variable.name,), variable.value)
        else:
            tree.objects[(variable.name,)] = kind if isinstance(kind, str) else "object"
    return tree


@dataclass(frozen=True)
class _Variable:
    """An array that is loaded when it is first used. The format cannot give a part of one."""

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @cached_property
    def value(self) -> Any:
        from scipy.io import loadmat

        return loadmat(self.path, variable_names=[self.name], simplify_cells=True)[self.name]

    def __getitem__(self, where: Any) -> Any:
        return self.value[where]


def _variables(path: Path) -> Iterator[tuple[_Variable, int | str]]:
    """Each variable, and its kind or class. SciPy's own list fails on an object, and misses a cut."""
    with path.open("rb") as file:
        order = "<" if file.read(_HEADER)[-2:] == b"IM" else ">"
        while tag := file.read(8):
            form, size = struct.unpack(f"{order}II", tag.ljust(8, b"\xff"))
            if (end := file.tell() + size) > path.stat().st_size:
                raise cut_short(path, "it claims more bytes than it holds")
            head = file.read(min(size, 4096))
            head = zlib.decompressobj().decompress(head, 4096)[8:] if form == _PACKED else head
            file.seek(end)
            fields = _fields(head, order)
            flags = struct.unpack_from(f"{order}I", next(fields))[0]
            opaque = flags & 0xFF == _OPAQUE
            shape = () if opaque else np.frombuffer(next(fields), f"{order}i4").tolist()
            name, dtype = next(fields).decode("latin-1"), np.dtype(complex if flags & _COMPLEX else float)
            kind = [next(fields), next(fields)][1].decode("latin-1") if opaque else flags & 0xFF
            if name:  # The variable without a name holds the objects' contents.
                yield _Variable(path, name, tuple(n for n in shape if n != 1), dtype), kind


def _fields(data: bytes, order: str) -> Iterator[bytes]:
    while True:
        form, size = struct.unpack_from(f"{order}II", data)
        begin, size = (4, form >> 16) if form >> 16 else (8, size)  # A short field shares its tag's 8 bytes.
        yield data[begin : begin + size]
        data = data[(begin + size + 7) // 8 * 8 :]


def _with_tables(tree: Tree, path: Path) -> Tree:
    """Turn tables and timetables into structs of their columns, through mat-io."""
    places = [place for place, kind in tree.objects.items() if kind in _TABLES]
    if not places or not importlib.util.find_spec("matio"):
        tree.objects |= {p: f"{tree.objects[p]}, which needs the 'matlab' extra" for p in places}
        return tree
    with warnings.catch_warnings(record=True, action="always") as told:
        import matio

        loaded = matio.load_from_mat(path, variable_names=[*{p[0] for p in places}], add_table_attrs=True)
    utc = any("timezone" in str(each.message) for each in told)  # It drops the zone, and leaves UTC.
    for place in places:
        frame = loaded[place[0]]
        for key in place[1:]:
            while isinstance(frame, np.ndarray) and frame.dtype == object and frame.size == 1:
                frame = frame.item()
            frame = frame.ravel()[int(key) - 1] if key.isdigit() else frame[key].item()
        if not hasattr(frame, "columns"):
            continue
        # A variable with several columns comes as `acc_1`, `acc_2`, and has one unit.
        units, names = frame.attrs.get("VariableUnits") or frame.attrs.get("varUnits") or [], list(frame)
        stems = names if len(units) == len(names) else [re.sub(r"_[0-9]+$", "", name) for name in names]
        unit_of = dict(zip(dict.fromkeys(stems), units, strict=True)) if len({*stems}) == len(units) else {}
        columns = {n: (frame[n].to_numpy(), unit_of.get(stem)) for n, stem in zip(names, stems, strict=True)}
        if tree.objects.pop(place) == "timetable":
            columns = {"Time": (frame.index.to_numpy(), None)} | columns
        for name, (values, unit) in columns.items():
            if values.dtype.kind == "m":
                values, unit = values / np.timedelta64(1, "s"), "s"
            tree.leaves.append(Leaf((*place, name), values, {"unit": unit, "utc": utc}))
    return tree
