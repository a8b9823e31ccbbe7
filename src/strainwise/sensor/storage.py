"""A fitted sensor as a model file's description and arrays.

The description mirrors the dataclasses, with an array's name in place of each array. So renaming or adding a
field changes the format: `tests/stored` opens a stored model of each version.
"""

import dataclasses
import types
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import BaseModel

from strainwise import modelfile
from strainwise.errors import StrainwiseError
from strainwise.files import PathLike
from strainwise.sensor.fitting import Fitted


def save(fitted: Fitted, path: PathLike) -> None:
    arrays: dict[str, np.ndarray] = {}
    names: dict[int, str] = {}

    def described(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[names.setdefault(id(value), name)] = value
            return {"array": names[id(value)]}
        if isinstance(value, BaseModel):
            return value.model_dump(mode="json")
        if dataclasses.is_dataclass(value):
            return {
                f.name: described(getattr(value, f.name), f"{name}.{f.name}")
                for f in dataclasses.fields(value)
            }
        if isinstance(value, tuple):
            return [described(item, f"{name}.{index}") for index, item in enumerate(value)]
        return value

    modelfile.write(path, "sensor", described(fitted, "sensor"), arrays)


def load(path: PathLike) -> Fitted:
    stored = modelfile.read(path, "sensor")

    def built(kind: Any, value: Any) -> Any:
        if value is None:
            return None
        if get_origin(kind) is dict:
            return {key: built(get_args(kind)[1], item) for key, item in value.items()}
        if isinstance(value, dict) and value.keys() == {"array"}:
            return stored.arrays[value["array"]]
        if isinstance(kind, types.UnionType):
            return built(get_args(kind)[0], value)
        if get_origin(kind) is tuple:
            return tuple(built(get_args(kind)[0], item) for item in value)
        if isinstance(value, list):  # a named tuple of arrays
            return kind(*(built(None, item) for item in value))
        if dataclasses.is_dataclass(kind) and isinstance(kind, type):
            return kind(**{name: built(hint, value[name]) for name, hint in get_type_hints(kind).items()})
        return kind(**value) if isinstance(value, dict) else value

    try:
        return built(Fitted, stored.description)  # type: ignore[no-any-return]
    except (KeyError, TypeError, ValueError) as error:
        raise StrainwiseError(f"{path} is not a complete sensor. Restore it, or fit it again.") from error
