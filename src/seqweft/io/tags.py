"""SAM tags that reads bring with them, in BAM or in a FASTQ comment."""

import re
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from seqweft.core.jit import Array
from seqweft.io.fastx import Batch

_REAL = rb"[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?"
_TAG = re.compile(
    rb"[A-Za-z][A-Za-z0-9]:(?:A:[!-~]|i:[-+]?[0-9]{1,10}|f:%s|Z:[ -~]*|H:(?:[0-9A-F]{2})*"
    rb"|B:[cCsSiI](?:,[-+]?[0-9]{1,10})*+|B:f(?:,%s)*+)" % (_REAL, _REAL)
)
# They describe an earlier alignment.
_STALE = frozenset(b"NM MD AS SA CG XA XS MC MQ NH HI ms nn tp cm s1 s2 de dv rl zd cg cs ds cr mg".split())
_MODIFICATIONS = frozenset(b"MM ML MN Mm Ml".split())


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


def carried_tags(batch: Batch, copy: bool, read_group: str | None) -> Tags:
    """The read group, and if `copy` the valid tags in each read's comment that a new alignment leaves true."""
    group = {b"RG": b"\tRG:Z:" + read_group.encode()} if read_group else {}
    if not copy:
        text = group.get(b"RG", b"")
        offsets = np.arange(batch.size + 1) * len(text)
        return Tags(np.frombuffer(text * batch.size, np.uint8), offsets, offsets[1:])
    headers, parts = batch.headers.tobytes(), []
    spans = zip(
        batch.name_ends.tolist(), batch.header_offsets[1:].tolist(), np.diff(batch.offsets).tolist(), strict=True
    )
    for start, end, length in spans:
        comment = headers[start + 1 : end]
        fields = comment.split(b"\t") if batch.tagged else _valid_tags(comment)
        tags = {field[:2]: b"\t" + field for field in fields if field and field[:2] not in _STALE} | group
        modifications = {key: tags.pop(key) for key in list(tags) if key in _MODIFICATIONS}
        trimmed = modifications.get(b"MN", b"\tMN:i:%d" % length) != b"\tMN:i:%d" % length
        parts += [b"".join(tags.values()), b"" if trimmed else b"".join(modifications.values())]
    bounds = np.array([0, *accumulate(map(len, parts))])
    return Tags(np.frombuffer(b"".join(parts), np.uint8), bounds[::2].copy(), bounds[1::2].copy())
