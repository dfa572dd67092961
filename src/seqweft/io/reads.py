"""Streams sequence files as batches."""

import lzma
import re
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np
from isal.igzip_lib import IsalError
from xopen import xopen

from seqweft.core.jit import Array
from seqweft.core.sequences import SLACK
from seqweft.core.simd import LANES
from seqweft.errors import SeqweftError
from seqweft.io.atomic import STANDARD_STREAM
from seqweft.io.fastx import Batch, Outcome, split_records

BATCH_BYTES = 4 << 20
BATCH_RECORDS = 8192
_SEQUENCE_FILE = re.compile(r"[^.].*\.(fa|fasta|fna|fas|fq|fastq)(\.(gz|bgz|bz2|xz))?", re.IGNORECASE)
# Up to ten lines of words above the first header; a line that could be bases is never skipped.
_TITLE = re.compile(rb"(?:(?![>@]|[A-Za-z]{12}|[ACGTNacgtn]+\s*[\r\n])[^\r\n\0]{0,300}(?:\r\n?|\n)){1,10}?(?=[>@])")


def display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_STREAM else str(path)


def list_files(paths: Iterable[Path]) -> list[Path]:
    """Replaces each folder with its own sequence files, in natural order. Raises if a path does not exist."""
    files = []
    for path in paths:
        if path == STANDARD_STREAM:
            files.append(path)
        elif path.is_dir():
            inside = [file for file in path.iterdir() if _SEQUENCE_FILE.fullmatch(file.name) and not file.is_dir()]
            if not inside:
                raise SeqweftError(f"{path}: this folder has no sequence file of its own; subfolders are not read")
            files += sorted(inside, key=lambda file: (re.sub(r"\d+", lambda n: n[0].zfill(20), file.name), file))
        else:
            path.stat()
            files.append(path)
    return files


@contextmanager
def open_input(path: Path) -> Iterator[BinaryIO]:
    """A file or standard input, decompressed if need be."""
    with open(0 if path == STANDARD_STREAM else path, "rb", closefd=path != STANDARD_STREAM) as raw:
        try:
            with xopen(raw, "rb", threads=0) as stream:
                yield stream
        except EOFError as error:
            raise SeqweftError(f"{display_name(path)}: the compressed file is truncated") from error
        except (IsalError, zlib.error, lzma.LZMAError, OSError) as error:  # type: ignore[misc]
            if getattr(error, "errno", None):
                raise
            raise SeqweftError(f"{display_name(path)}: the compressed file is corrupt ({error})") from error


def read_batches(paths: Iterable[Path], qualities: bool = False, batch_bytes: int = BATCH_BYTES) -> Iterator[Batch]:
    """The records of FASTA or FASTQ files, in batches that depend on nothing but the files."""
    for path in paths:
        with open_input(path) as stream:
            yield from _parse(stream, display_name(path), qualities, batch_bytes)


def _parse(stream: BinaryIO, name: str, qualities: bool, batch_bytes: int) -> Iterator[Batch]:
    start = stream.read(4096).removeprefix(BOM_UTF8)
    if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise SeqweftError(f"{name}: is UTF-16 text; save it as UTF-8 or ASCII")
    title = _TITLE.match(start)
    left = np.frombuffer(start[title.end() if title else 0 :], np.uint8)
    records = 0
    while True:
        # A record longer than a batch doubles the buffer, so parsing it afresh each time stays linear.
        source = np.empty(len(left) + max(batch_bytes, len(left)) + LANES, np.uint8)
        source[: len(left)] = left
        size = len(left) + stream.readinto(source[len(left) : -LANES].data)  # type: ignore[attr-defined]
        final = size < len(source) - LANES
        source[size : size + LANES] = ord("\n")
        left = source[:size]
        count = BATCH_RECORDS
        while count == BATCH_RECORDS:
            batch = _empty_batch(len(left), qualities)
            outcome, count, position = split_records(source[size - len(left) : size + LANES], final, batch)
            if outcome != Outcome.DONE:
                raise SeqweftError(f"{name}: {_describe(outcome, batch, count, records + count, left[position:])}")
            left = left[position:]
            records += count
            if count:
                yield _trimmed(batch, count)
        if final:
            return


def _empty_batch(size: int, qualities: bool) -> Batch:
    text, scores, headers = (np.empty(n, np.uint8) for n in (size + SLACK, (size + SLACK) * qualities, size))
    offsets, header_offsets = np.zeros((2, BATCH_RECORDS + 1), np.int64)
    return Batch(text, scores, offsets, headers, header_offsets, np.empty(BATCH_RECORDS, np.int64))


def _trimmed(batch: Batch, count: int) -> Batch:
    end = batch.offsets[count] + SLACK
    headers = batch.headers[: batch.header_offsets[count]].copy()
    offsets, header_offsets = batch.offsets[: count + 1], batch.header_offsets[: count + 1]
    return Batch(batch.text[:end], batch.qualities[:end], offsets, headers, header_offsets, batch.name_ends[:count])


def _describe(outcome: int, batch: Batch, record: int, number: int, rest: Array) -> str:
    if outcome == Outcome.NO_HEADER:
        place = f"after record {number} comes" if number else "is not FASTA or FASTQ: it begins with"
        return f"{place} {rest[:20].tobytes().splitlines()[0]!r}, not a header line with > or @"
    record_name = f"record {number + 1} ({batch.name(record)[:80]!r})"
    if outcome == Outcome.BAD_LETTER:
        letter = chr(rest[0])
        hint = "; is this a protein sequence?" if letter in "EFIJLOPQZefijlopqz*" else ""
        return f"{record_name} holds {letter!a}, which is not a nucleotide{hint}"
    causes: dict[int, str] = {
        Outcome.NO_QUALITIES: "has no + line and no qualities",
        Outcome.BAD_QUALITIES: "does not have one quality for each base",
        Outcome.CUT_OFF: "is incomplete: the file is truncated",
    }
    return f"{record_name} {causes[outcome]}"


def make_batch(sequences: Sequence[bytes | memoryview], names: Sequence[bytes] = ()) -> Batch:
    """A batch of sequences that are already in memory."""
    names = names or [b""] * len(sequences)
    offsets, header_offsets = (np.array([0, *accumulate(map(len, parts))], np.int64) for parts in (sequences, names))
    text = np.frombuffer(bytearray().join([*sequences, bytes(SLACK)]), np.uint8)
    headers = np.frombuffer(bytearray().join(names), np.uint8)
    return Batch(text, text[:0], offsets, headers, header_offsets, header_offsets[1:])
