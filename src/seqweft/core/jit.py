"""The decorators that compile kernels, and the cache that keeps them compiled.

Kernels release the GIL and never allocate: callers pass in NumPy arrays. That lets Numba leave out reference
counting, which makes calls cheaper and compilation quicker.
"""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
import platformdirs
from numpy.typing import NDArray

Array = NDArray[Any]
Record = Any  # one row of a structured array; kernels reach its fields as attributes
Records = Any  # a structured array
wide: Callable[[Any], int] = np.int64  # type: ignore[assignment]  # in a kernel, `int()` keeps a narrow type
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = Path(__file__).parents[2]


def record_type(**fields: Any) -> np.dtype[Any]:
    """A structured type whose fields are aligned as in a C struct."""
    return np.dtype(list(fields.items()), align=True)


def frozen(array: Array) -> Array:
    """Marks an array read-only, as memory-mapped ones are; Numba would otherwise compile a kernel once for each."""
    array.flags.writeable = False
    return array


@cache
def _source_digest(module: str) -> str:
    """Covers a module and all that it imports, because Numba's own cache misses edits to callees in other files."""
    path = _SOURCES.joinpath(*module.split("."))
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text(encoding="utf-8")
    imported = []
    for parent, name in re.findall(r"^from (seqweft\S*) import (\w*)", source, re.MULTILINE):
        is_module = _SOURCES.joinpath(*parent.split("."), f"{name}.py").exists()
        imported.append(_source_digest(f"{parent}.{name}" if is_module else parent))
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()[:16]


def _compile(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    typed_call = dispatcher.get_call_template
    # Otherwise Numba compiles a function anew for each constant that another one passes to it.
    dispatcher.get_call_template = lambda given, named: typed_call(tuple(map(numba.types.unliteral, given)), named)
    return dispatcher


def kernel(function: Function) -> Function:
    """Compiles a function that Python calls, on its first call, and keeps the result on disk."""
    root = Path(os.environ.get("SEQWEFT_CACHE") or platformdirs.user_cache_dir("seqweft"))
    folder = root / f"{_source_digest(function.__module__)}{'-checked' if numba.config.BOUNDSCHECK else ''}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return _compile(function)
    # Numba reads this setting while it decorates; other users of Numba in the process keep theirs.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return _compile(function, cache=os.access(folder, os.W_OK))
    finally:
        numba.config.CACHE_DIR = theirs


def routine(function: Function) -> Function:
    """Compiles a function that only kernels call."""
    return _compile(function, no_cpython_wrapper=True, forceinline=False)


def inline(function: Function) -> Function:
    """A routine small or hot enough that a call would cost more than its body."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True)
