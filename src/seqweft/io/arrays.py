"""A self-describing file of named arrays, opened by memory mapping.

Layout: 8 bytes of magic; the header's length and CRC-32 as little-endian uint32; the header, which is JSON and lists
each array's type, length and offset from the header's end; the arrays, each aligned to 64 bytes.
"""

import json
import mmap
import struct
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from seqweft.core.jit import Array
from seqweft.errors import SeqweftError
from seqweft.io.atomic import atomic_path

_PREFIX = struct.Struct("<8sII")
_ALIGNMENT = 64


def save_arrays(path: Path, magic: bytes, facts: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    layout, size = {}, 0
    for name, array in arrays.items():
        layout[name] = {"type": array.dtype.str, "length": len(array), "offset": size}
        size += array.nbytes + -array.nbytes % _ALIGNMENT
    header = json.dumps({**facts, "arrays": layout, "bytes": size}).encode()
    header += b" " * (-(_PREFIX.size + len(header)) % _ALIGNMENT)
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.write(_PREFIX.pack(magic, len(header), zlib.crc32(header)) + header)
        for array in arrays.values():
            file.write(array.data)
            file.write(bytes(-array.nbytes % _ALIGNMENT))


def has_magic(path: Path, magic: bytes) -> bool:
    """False for a pipe, which could not be read a second time."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def load_arrays(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """The saved facts, and read-only views of the arrays."""
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    _, length, checksum = _PREFIX.unpack(content[: _PREFIX.size].ljust(_PREFIX.size, b"\xff"))
    start = _PREFIX.size + length
    header = content[_PREFIX.size : start]
    if not header or zlib.crc32(header) != checksum:
        raise SeqweftError(f"{path}: the file is truncated or its header is damaged")
    facts = json.loads(header)
    if len(content) != start + facts["bytes"]:
        raise SeqweftError(f"{path}: is truncated or damaged: {len(content)} bytes, not {start + facts['bytes']}")
    arrays = {
        name: np.frombuffer(content, array["type"], array["length"], start + array["offset"])
        for name, array in facts["arrays"].items()
    }
    return facts, arrays
