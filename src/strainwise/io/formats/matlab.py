"""MATLAB files: version 7.3 is HDF5, and SciPy reads older ones. Structs give names such as `rig.force`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from strainwise.errors import StrainwiseError
from strainwise.io.formats.tree import MAX_DEPTH, Leaf, tree_groups
from strainwise.io.group import Group

_NUMERIC = {"double", "single", "logical"} | {f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}
_HEADER = 128


def groups(path: Path) -> Iterator[list[Group]]:
    with path.open("rb") as file:
        is_hdf5 = file.read(10) == b"MATLAB 7.3"
    if is_hdf5:
        from strainwise.io.formats import hdf5

        yield from hdf5.groups(path, ".")
        return
    from scipy.io import whosmat

    _check_whole(path)
    leaves: list[Leaf] = []
    facts: dict[tuple[str, ...], dict[str, Any]] = {}

    def visit(place: tuple[str, ...], value: Any) -> None:
        if len(place) > MAX_DEPTH:
            raise StrainwiseError(f"{path} nests structs over {MAX_DEPTH} deep. Save the channels flat.")
        if isinstance(value, dict):
            for key, item in value.items():
                visit((*place, key), item)
        elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
            for number, item in enumerate(value if isinstance(value, list) else value.ravel(), 1):
                visit((*place, str(number)), item)
        elif isinstance(value, np.ndarray) and value.size != 1:
            leaves.append(Leaf(place, value))
        elif isinstance(value, str | int | float | np.generic):
            facts.setdefault(place[:-1], {})[place[-1]] = np.asarray(value).item()

    for name, shape, kind in whosmat(path):
        variable = _Variable(path, name, tuple(size for size in shape if size != 1))
        if kind in _NUMERIC and variable.shape:
            leaves.append(Leaf((name,), variable))
        elif kind in (*_NUMERIC, "struct", "cell", "char"):
            visit((name,), variable.value)
    yield tree_groups([leaf for leaf in leaves if not leaf.place[0].startswith("__")], facts, ".")


@dataclass(frozen=True)
class _Variable:
    """An array that is loaded when it is first used. The format cannot give a part of one."""

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype = np.dtype(float)

    @cached_property
    def value(self) -> Any:
        from scipy.io import loadmat

        return loadmat(self.path, variable_names=[self.name], simplify_cells=True)[self.name]

    def __getitem__(self, where: Any) -> Any:
        if np.iscomplexobj(self.value):
            raise StrainwiseError(
                f"{self.path}: {self.name!r} is complex, not a time history. Name the other channels."
            )
        return self.value[where]


def _check_whole(path: Path) -> None:
    """Each variable states its length. Without this check, those after a cut would just be absent."""
    size, position = path.stat().st_size, _HEADER
    with path.open("rb") as file:
        little = file.read(_HEADER)[-2:] == b"IM"
        while position + 8 <= size:
            file.seek(position + 4)
            position += 8 + int.from_bytes(file.read(4), "little" if little else "big")
    if position != size:
        raise StrainwiseError(f"{path} is cut short: it claims more bytes than it holds. Copy it again.")
