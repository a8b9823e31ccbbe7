"""One safetensors file holds a model: its arrays, and a JSON description with a format version."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from strainwise.errors import StrainwiseError, checked
from strainwise.io import spare_recordings
from strainwise.plumbing.files import PathLike, as_path, atomic
from strainwise.plumbing.provenance import note_file

FORMAT_VERSION = 2
Arrays = Mapping[str, NDArray[Any]]
Described = TypeVar("Described", bound=BaseModel)


def _fetched(value: Any, info: ValidationInfo) -> NDArray[Any]:
    if isinstance(value, dict):
        value = (info.context or {}).get(value.get("array"))
    if not isinstance(value, np.ndarray):
        raise ValueError("an array is missing")
    return value


def _filed(array: NDArray[Any], info: SerializationInfo) -> dict[str, str]:
    """An array that several parts share is stored once."""
    arrays: dict[str, NDArray[Any]] = info.context if info.context is not None else {}
    name = next((name for name, known in arrays.items() if known is array), str(len(arrays)))
    arrays[name] = array
    return {"array": name}


StoredArray = Annotated[NDArray[Any], PlainValidator(_fetched), PlainSerializer(_filed)]
"""A field of a `Schema` that lies among the file's arrays. The description has its name."""


class Schema(BaseModel):
    """The base of the classes that spell out a stored description."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        """The description and the arrays for `write`."""
        arrays: dict[str, NDArray[Any]] = {}
        return self.model_dump(context=arrays), arrays


@dataclass(frozen=True)
class Stored:
    version: int
    kind: str
    description: dict[str, Any]
    arrays: Arrays
    path: PathLike

    def parse(self, schema: type[Described]) -> Described:
        """The description, checked against the schema of its kind and version."""
        with checked(f"{self.path} is not a complete {self.kind}. Restore it, or fit it again"):
            return schema.model_validate(self.description, context=self.arrays)


def write(path: PathLike, kind: str, description: Mapping[str, Any], arrays: Arrays) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    content = {"format_version": FORMAT_VERSION, "kind": kind, "description": description}
    # A single metadata entry: safetensors orders several at random, and equal models should be equal files.
    header = json.dumps({**content, "sha256": _digest(kind, description, arrays)})
    with atomic(spare_recordings(path, suffix=".model")) as scratch:
        scratch.write_bytes(save(arrays, metadata={"strainwise": header}))


def read(path: PathLike, kind: str | None = None) -> Stored:
    """Open a model file, which must be of `kind` if that is given."""
    if not as_path(path, "the path of a model file").is_file():
        raise StrainwiseError(f"There is no model file {path}. Check the name, or fit a model first.")
    damaged = f"{path} is damaged or is not a Strainwise model. Restore it from a copy, or fit it again."
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads(file.metadata()["strainwise"])
            newer = header["format_version"] > FORMAT_VERSION
            if not newer:
                arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
                stored = Stored(header["format_version"], header["kind"], header["description"], arrays, path)
                intact = header["sha256"] == _digest(stored.kind, stored.description, arrays)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise StrainwiseError(damaged) from error
    if newer:
        raise StrainwiseError(
            f"{path} has model format {header['format_version']}, which is newer than this Strainwise reads "
            f"({FORMAT_VERSION}). Upgrade Strainwise."
        )
    if not intact:
        raise StrainwiseError(damaged)
    if kind and stored.kind != kind:
        raise StrainwiseError(f"{path} holds a {stored.kind}. Give a {kind} here.")
    note_file(Path(path), stored.kind)
    return stored


def _digest(kind: str, description: Mapping[str, Any], arrays: Arrays) -> str:
    """Safetensors has no checksum, so a flipped bit in a weight would load without complaint."""
    digest = hashlib.sha256(json.dumps([kind, description]).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
