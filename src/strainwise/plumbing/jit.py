"""Numba's compiler with the project's options, and with types that mypy can follow."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[Function], Function]:
    """Compile on first use, cache on disk and release the interpreter lock."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", **options}

    def compiled(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(**options)(function))
        except RuntimeError:  # Numba found no folder that it may write to, so each process compiles anew.
            return cast(Function, numba.njit(**options | {"cache": False})(function))

    return compiled
