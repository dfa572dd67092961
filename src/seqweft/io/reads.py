"""Streams sequence files as batches."""

import lzma
import os
import re
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate, chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from isal.igzip_lib import IsalError
from xopen import xopen

from seqweft.core.jit import Array
from seqweft.core.sequences import SLACK
from seqweft.core.simd import LANES
from seqweft.errors import SeqweftError
from seqweft.io import bam
from seqweft.io.atomic import STANDARD_STREAM
from seqweft.io.fastx import Batch, Outcome, split_records
from seqweft.io.lines import lines_as_fasta, sam_as_fastq

FilePath = str | os.PathLike[str]
BATCH_BYTES = 4 << 20
BATCH_RECORDS = 8192
LONGEST_READ = 100_000_000
LARGEST_CONTIG = (1 << 31) - 1  # SAM's limit
_SEQUENCE_FILE = re.compile(r"[^.].*\.(fa|fasta|fna|fas|fq|fastq|bam)(\.(gz|bgz|bz2|xz))?", re.IGNORECASE)
# Up to ten lines of words above the first header; a line that could be bases is never skipped.
_TITLE = re.compile(rb"(?:(?![>@]|[A-Za-z]{12}|[ACGTNacgtn]+\s*[\r\n])[^\r\n\0]{0,300}(?:\r\n?|\n)){1,10}?(?=[>@])")
_BARE_LINES = re.compile(rb"(?:^|(?<=[\r\n]))[ \t]*(?:=|[ACGTNacgtn]{8})")


def display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_STREAM else str(path)


def list_files(paths: FilePath | Iterable[FilePath]) -> list[Path]:
    """Replaces each folder with its own sequence files, in natural order. Raises if a path does not exist."""
    files = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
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
    is_stdin = path == STANDARD_STREAM
    with open(0 if is_stdin else path, "rb", closefd=not is_stdin) as raw, xopen(raw, "rb", threads=0) as stream:
        yield stream


@contextmanager
def naming_damage(name: str) -> Iterator[None]:
    """Around reads from `open_input`."""
    try:
        yield
    except EOFError as error:
        raise SeqweftError(f"{name}: the compressed file is truncated") from error
    except (IsalError, zlib.error, lzma.LZMAError, OSError) as error:  # type: ignore[misc]
        raise SeqweftError(f"{name}: is corrupt or unreadable ({error})") from error


class ReadFile(NamedTuple):
    header: list[str]  # the lines of a SAM or BAM header that outlive a new alignment
    batches: Iterator[Batch]


@contextmanager
def open_reads(
    path: Path,
    qualities: bool = False,
    batch_bytes: int = BATCH_BYTES,
    bare_lines: bool = False,
    longest: int = LARGEST_CONTIG,
) -> Iterator[ReadFile]:
    """FASTA, FASTQ, SAM or BAM, whichever the content says. The batches depend on nothing but the file.

    With `bare_lines` it may also hold a read a line, named by its line's number; a row of `=` is an empty read.
    A sequence far over `longest` is refused before it is read whole.
    """
    name = display_name(path)
    with open_input(path) as stream:
        with naming_damage(name):
            start = stream.read(4096).removeprefix(BOM_UTF8)
        if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            raise SeqweftError(f"{name}: is UTF-16 text; save it as UTF-8 or ASCII")
        if start.startswith(b"CRAM"):
            raise SeqweftError(f"{name}: CRAM is not read; convert it with `samtools view -b`")
        if start.startswith(bam.SIGNATURES):
            with bam.open_sam_text(path, name, start, stream) as (header, records):
                yield ReadFile(header, _from_sam(records, name, qualities, batch_bytes))
        elif bare_lines and (first := _BARE_LINES.search(start)) and not re.search(rb"(^|[\r\n])[>@]", start):
            blocks = _whole_lines(start[first.start() :], stream, name, batch_bytes, longest)
            yield ReadFile([], _from_lines(blocks, len(start[: first.start()].splitlines()), name, qualities))
        else:
            title = _TITLE.match(start)
            start = start[title.end() if title else 0 :]
            yield ReadFile([], _from_stream(start, stream, name, qualities, batch_bytes, longest))


def read_batches(
    paths: Iterable[Path],
    qualities: bool = False,
    batch_bytes: int = BATCH_BYTES,
    bare_lines: bool = False,
    longest: int = LARGEST_CONTIG,
) -> Iterator[Batch]:
    for path in paths:
        with open_reads(path, qualities, batch_bytes, bare_lines, longest) as file:
            yield from file.batches


@contextmanager
def open_all(paths: Sequence[Path], qualities: bool, batch_bytes: int, longest: int) -> Iterator[ReadFile]:
    """Several files as one, with all their headers known before the first batch. Only pipes stay open until then."""
    with ExitStack() as pipes:
        header, sources = [], []
        for path in paths:
            if path.is_file():
                with open_reads(path) as file:
                    sources.append(read_batches([path], qualities, batch_bytes, longest=longest))
            else:
                file = pipes.enter_context(open_reads(path, qualities, batch_bytes, longest=longest))
                sources.append(file.batches)
            header += file.header
        yield ReadFile(header, chain.from_iterable(sources))


def _rising(batch_bytes: int) -> Iterator[int]:
    """A small file should make several batches too, so that threads can share it."""
    size = min(batch_bytes, 1 << 20)
    while True:
        yield size
        size = min(batch_bytes, size + size // 4)


def _from_stream(
    start: bytes, stream: BinaryIO, name: str, qualities: bool, batch_bytes: int, longest: int
) -> Iterator[Batch]:
    left, records, final, sizes = np.frombuffer(start, np.uint8), 0, False, _rising(batch_bytes)
    while not final:
        if len(left) > (1.1 if left[:1].tobytes() == b">" else 2.2) * longest:  # with its line ends and qualities
            raise SeqweftError(f"{name}: record {records + 1} is over the limit of {longest:,} bases")
        # A record longer than a batch doubles the buffer, so parsing it afresh each time stays linear.
        source = np.empty(len(left) + max(next(sizes), len(left)) + LANES, np.uint8)
        source[: len(left)] = left
        with naming_damage(name):
            size = len(left) + stream.readinto(source[len(left) : -LANES].data)  # type: ignore[attr-defined]
        final = size < len(source) - LANES
        source[size : size + LANES] = ord("\n")
        left = source[: size + LANES]
        while True:
            batch, left = _split(left, final, name, records, qualities)
            records += batch.size
            if batch.size:
                yield batch
            if batch.size < BATCH_RECORDS:
                break
        left = left[:-LANES]


def _whole_lines(start: bytes, stream: BinaryIO, name: str, batch_bytes: int, longest: int) -> Iterator[Array]:
    """Blocks that end with a line, and then in 32 spare newlines."""
    left, final, sizes = start, False, _rising(batch_bytes)
    while not final:
        if len(left) > longest:
            raise SeqweftError(f"{name}: a line is over the limit of {longest:,} letters")
        with naming_damage(name):
            block = left + stream.read(wanted := max(next(sizes), len(left)))
        final = len(block) < len(left) + wanted
        # A last carriage return may yet be followed by its line feed.
        end = len(block) if final else 1 + max(block.rfind(b"\n"), block.rfind(b"\r", max(block.rfind(b"\n"), 0), -1))
        left, text = block[end:], np.full(end + LANES, ord("\n"), np.uint8)
        text[:end] = np.frombuffer(block, np.uint8, end)
        yield text


def _batches_of(text: Array, name: str, earlier: int, qualities: bool) -> Iterator[Batch]:
    """Of whole records."""
    while (split := _split(text, True, name, earlier, qualities))[0].size:
        yield split[0]
        earlier, text = earlier + split[0].size, split[1]


def _from_lines(blocks: Iterator[Array], line: int, name: str, qualities: bool) -> Iterator[Batch]:
    records = 0
    for block in blocks:
        text = np.empty(len(block) + 24 * np.count_nonzero(block < ord(" ")), np.uint8)
        size, line = lines_as_fasta(block, line, text)
        for batch in _batches_of(text[:size], name, records, qualities):
            records += batch.size
            yield batch


def _from_sam(open_records: bam.Opener, name: str, qualities: bool, batch_bytes: int) -> Iterator[Batch]:
    records = 0
    with open_records() as lines:
        for block in _whole_lines(b"", lines, name, batch_bytes, 8 * LONGEST_READ):
            text = np.empty(len(block) + LANES, np.uint8)
            for batch in _batches_of(text[: sam_as_fastq(block, text)], name, records, qualities):
                records += batch.size
                yield batch._replace(tagged=True)


def _split(source: Array, final: bool, name: str, earlier: int, qualities: bool) -> tuple[Batch, Array]:
    """The next batch, and the rest of the source."""
    batch = _empty_batch(len(source), qualities)
    outcome, count, position = split_records(source, final, batch)
    if outcome != Outcome.DONE:
        raise SeqweftError(f"{name}: {_describe(outcome, batch, count, earlier + count, source[position:])}")
    return _trimmed(batch, count), source[position:]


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
