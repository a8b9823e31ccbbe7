"""HDF5, through h5py. Nested groups give names such as `rig/force`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from strainwise.errors import StrainwiseError
from strainwise.io.columns.group import Group
from strainwise.io.formats.tree import MAX_DEPTH, Leaf, Tree, unit_of


def groups(path: Path) -> Iterator[list[Group]]:
    with opened_tree(path) as tree:
        yield tree.groups("/")


@contextmanager
def opened_tree(path: Path) -> Iterator[Tree]:
    with h5py.File(path, "r") as file:
        tree = Tree(facts={(): _attributes(file)})
        facts = tree.facts

        # This visits each object once and follows no link to another file.
        def visit(name: str, item: Any) -> None:
            place = tuple(name.split("/"))
            if len(place) > MAX_DEPTH:
                raise StrainwiseError(f"{path} nests groups over {MAX_DEPTH} deep. Export the channels flat.")
            if place[0].startswith("#"):  # MATLAB's own bookkeeping.
                return
            own = _attributes(item)
            if isinstance(item, h5py.Group):
                facts[place] = own
            elif "MATLAB_object_decode" in own:
                tree.objects[place] = own.get("MATLAB_class", "object")
            elif not isinstance(item, h5py.Dataset) or not item.size or item.external or item.is_virtual:
                return
            elif own.get("MATLAB_class") == "char":
                facts[place[:-1]][place[-1]] = "".join(map(chr, item[:100].ravel()[:100]))
            elif item.size == 1:
                facts[place[:-1]][place[-1]] = _single(item[()])
                facts[place[:-1]].setdefault(f"{place[-1]}_unit", unit_of(own))
            elif item.nbytes > 10**8 and item.nbytes > 10_000 * item.id.get_storage_size():
                raise StrainwiseError(
                    f"{path}: {name!r} claims more samples than the file holds. Export it again."
                )
            elif any(key in item.attrs and key not in own for key in ("scale_factor", "add_offset")):
                tree.skipped[place] = "has several values for its scale_factor or add_offset"
            elif "MATLAB_empty" not in own:
                tree.leaves.append(Leaf(place, item, own))

        file.visititems(visit)
        yield tree


def _attributes(item: Any) -> dict[str, Any]:
    return {
        key: _single(item.attrs[key])
        for key in item.attrs
        if item.attrs.get_id(key).shape in ((), (1,), (1, 1))
    }


def _single(value: Any) -> Any:
    value = np.asarray(value).item()
    return value.decode(errors="replace") if isinstance(value, bytes) else value
