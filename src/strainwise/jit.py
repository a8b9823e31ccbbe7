"""Numba's compiler with the project's options, and with types that mypy can follow."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[Function], Function]:
    """Compile on first use, cache on disk and release the interpreter lock."""
    compiler = numba.njit(**{"cache": True, "nogil": True, "error_model": "numpy", **options})
    return cast(Callable[[Function], Function], compiler)
