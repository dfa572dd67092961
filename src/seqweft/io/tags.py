"""SAM tags that reads bring with them, in BAM or in a FASTQ comment."""

import re
from typing import NamedTuple

import numpy as np

from seqweft.core import simd
from seqweft.core.jit import Array, inline, kernel, wide
from seqweft.core.text import put, put_bytes
from seqweft.io.fastx import Batch

_REAL = rb"[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?"
_TAG = re.compile(
    rb"[A-Za-z][A-Za-z0-9]:(?:A:[!-~]|i:[-+]?[0-9]{1,10}|f:%s|Z:[ -~]*|H:(?:[0-9A-F]{2})*"
    rb"|B:[cCsSiI](?:,[-+]?[0-9]{1,10})*+|B:f(?:,%s)*+)" % (_REAL, _REAL)
)
# They describe an earlier alignment.
_STALE = b"NM MD AS SA CG XA XS MC MQ NH HI ms nn tp cm s1 s2 de dv rl zd cg cs ds cr mg".split()
_PLAIN, _MODIFIED, _DROPPED = range(3)
_ROLES = np.zeros(1 << 16, np.uint8)
_ROLES[list(map(int.from_bytes, _STALE))] = _DROPPED
_ROLES[list(map(int.from_bytes, b"MM ML MN Mm Ml".split()))] = _MODIFIED
_RG, _MN = map(int.from_bytes, (b"RG", b"MN"))


class Tags(NamedTuple):
    """Read i's tags, each after a tab, are `text[offsets[i]:offsets[i + 1]]`."""

    text: Array
    offsets: Array
    plain_ends: Array  # from here on they are those of modified bases, which only fit a record of the whole read


def _is_tag(field: bytes) -> bool:
    return bool(_TAG.fullmatch(field)) and (field[3:4] != b"i" or -(2**31) <= int(field[5:]) < 2**32)


def _valid_tags(comment: bytes) -> list[bytes]:
    tags = []
    for field in comment.split(b"\t"):
        words = field.split()
        valid = [word for word in words if _is_tag(word)]
        # A Z tag may hold spaces, but spaces also stand between tags.
        is_one = len(words) > 1 and len(valid) <= 1 and _is_tag(field.rstrip())
        tags += [field.rstrip()] if is_one else valid
    return tags


@inline
def key_of(text: Array, at: int) -> int:
    return wide(text[at]) << 8 | text[at + 1]


@inline
def is_of_modified_bases(text: Array, at: int) -> bool:
    return _ROLES[key_of(text, at)] == _MODIFIED


@inline
def field_end(text: Array, at: int, end: int) -> int:
    """The next tab, or `end`."""
    while at + simd.LANES <= end and not simd.to_bits(simd.load(text, at) == 9):
        at += simd.LANES
    while at < end and text[at] != 9:
        at += 1
    return at


@kernel
def _carry(text: Array, starts: Array, ends: Array, offsets: Array, group: Array, seen: Array, out: Tags) -> None:
    """Read i's tags are `text[starts[i]:ends[i]]`. Of two with one key, the first stands."""
    at = 0
    for read in range(len(starts)):
        for role in (_PLAIN, _MODIFIED):
            start, out.plain_ends[read], trimmed = starts[read], at, False
            while start + 2 < ends[read]:
                end, key = field_end(text, start, ends[read]), key_of(text, start)
                if _ROLES[key] == role and seen[key] != read and not (key == _RG and len(group)):
                    at, seen[key], length = put_bytes(out.text, put(out.text, at, "\t"), text, start, end), read, 0
                    for digit in text[start + 5 : end if key == _MN else 0]:
                        length = 10 * length + digit - 48
                    trimmed |= key == _MN and length != offsets[read + 1] - offsets[read]
                start = end + 1
            at = out.plain_ends[read] if trimmed else put_bytes(out.text, at, group, 0, len(group) * (role == _PLAIN))
        out.offsets[read + 1] = at


def carried_tags(batch: Batch, copy: bool, read_group: str | None) -> Tags:
    """The read group, and if `copy` the valid tags in each read's comment that a new alignment leaves true."""
    group = b"\tRG:Z:" + read_group.encode() if read_group else b""
    if not copy:
        offsets = np.arange(batch.size + 1) * len(group)
        return Tags(np.frombuffer(bytearray(group * batch.size), np.uint8), offsets, offsets[1:])
    text, starts, ends = batch.headers, batch.name_ends + 1, batch.header_offsets[1:]
    if not batch.tagged:
        comments = map(text.tobytes().__getitem__, map(slice, starts.tolist(), ends.tolist()))
        valid = [b"\t".join(_valid_tags(comment)) for comment in comments]
        bounds = np.cumsum([0, *map(len, valid)])
        text, starts, ends = np.frombuffer(bytearray().join(valid), np.uint8), bounds[:-1], bounds[1:]
    room = np.empty(len(text) + (len(group) + 1) * batch.size, np.uint8)
    tags = Tags(room, np.zeros(batch.size + 1, np.int64), np.empty(batch.size, np.int64))
    _carry(text, starts, ends, batch.offsets, np.frombuffer(group, np.uint8), np.full(len(_ROLES), -1, np.int32), tags)
    return tags._replace(text=room[: tags.offsets[-1]])
