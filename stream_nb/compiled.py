"""The one way that kernels are compiled, and the array types that they take."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Keys: TypeAlias = NDArray[np.uint32]
Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first call and cache on disk. No fastmath: replicas must agree bit for bit."""
    return cast(_Function, numba.njit(cache=True, error_model="numpy")(function))


def vectorised(function: _Function) -> _Function:
    """A kernel that may add in any order, so its last bits vary by CPU. Never for counts."""
    options: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    return cast(_Function, numba.njit(cache=True, **options)(function))


def inlined(function: _Function) -> _Function:
    """A small helper of kernels, compiled into its callers. It shares their file."""
    return cast(_Function, numba.njit(inline="always", error_model="numpy")(function))
