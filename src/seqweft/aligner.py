"""Mapping from Python, with mappy's interface."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from seqweft.core.cigar import KINDS
from seqweft.core.jit import Array, kernel
from seqweft.core.parallel import ordered_map
from seqweft.core.sequences import COMPLEMENTS, LETTERS, NUCLEOTIDES
from seqweft.core.text import put
from seqweft.errors import SeqweftError
from seqweft.io.atomic import refuse_to_overwrite
from seqweft.io.reads import BATCH_BYTES, make_batch, read_batches
from seqweft.mapping.details import Spelling, Style, load_hit, put_cs, put_md, room_for_hits
from seqweft.mapping.index import build_index, open_index
from seqweft.mapping.mapper import Mapped, Mapper
from seqweft.mapping.options import MapOptions
from seqweft.mapping.presets import DEFAULT_PRESET, find_preset
from seqweft.mapping.reference import Reference, pack_reference
from seqweft.models.network import Network

_FIELDS = [
    "read",
    "contig",
    "start",
    "end",
    "reverse",
    "read_start",
    "read_end",
    "mapq",
    "secondary",
    "matches",
    "columns",
    "first_operation",
    "operation_count",
]
_EQX, _NO_SECONDARIES, _ALIGN = 0x4000000, 0x4000, 0x4  # the bits of mappy's `extra_flags` that have a meaning here
_READS_IN_A_BATCH = 1024


@dataclass(slots=True)
class Alignment:
    """A hit. Coordinates count from 0 and exclude the end; `q_st` and `q_en` are on the read as it was given."""

    ctg: str
    ctg_len: int
    r_st: int
    r_en: int
    strand: int  # 1 or -1
    q_st: int
    q_en: int
    mapq: int
    is_primary: bool  # true of supplementary hits too
    mlen: int  # matching bases; without alignment, an estimate
    blen: int  # columns
    _operations: bytes = field(repr=False)
    cs: str = ""
    MD: str = ""
    trans_strand: int = 0
    read_num: int = 1

    @property
    def NM(self) -> int:
        return self.blen - self.mlen

    @property
    def cigar(self) -> list[list[int]]:
        """[length, operation], with BAM's numbers for the operations; empty without alignment."""
        operations = np.frombuffer(self._operations, np.uint32)
        return np.column_stack([operations >> 4, operations & 15]).tolist()

    @property
    def cigar_str(self) -> str:
        return "".join([f"{packed >> 4}{KINDS[packed & 15]}" for packed in memoryview(self._operations).cast("I")])

    def __str__(self) -> str:
        """PAF, from its third column on."""
        columns = [self.q_st, self.q_en, "+-"[self.strand < 0], self.ctg, self.ctg_len, self.r_st, self.r_en]
        columns += [self.mlen, self.blen, self.mapq, f"tp:A:{'SP'[self.is_primary]}", "ts:A:."]
        tags = {"cg": self.cigar_str, "cs": self.cs, "MD": self.MD}
        return "\t".join([*map(str, columns), *(f"{tag}:Z:{value}" for tag, value in tags.items() if value)])


class ThreadBuffer:
    """Accepted for mappy's sake: an `Aligner` keeps scratch memory for each thread by itself."""


class Aligner:
    """Maps reads to a reference, given as a FASTA file, a saved index or `seq`. Any number of threads may share one.

    The arguments up to `sc_ambi` are mappy's. Other keywords are fields of `MapOptions`, such as `align=False`,
    `chainer`, `model` and `circular`.
    """

    def __init__(
        self,
        fn_idx_in: str | os.PathLike[str] | None = None,
        preset: str | None = None,
        k: int | None = None,
        w: int | None = None,
        min_cnt: int | None = None,
        min_chain_score: int | None = None,
        min_dp_score: int | None = None,
        bw: int | None = None,
        bw_long: int | None = None,
        best_n: int | None = None,
        n_threads: int = 3,
        fn_idx_out: str | os.PathLike[str] | None = None,
        max_frag_len: int | None = None,
        extra_flags: int | None = None,
        seq: str | None = None,
        scoring: Sequence[int] | None = None,
        sc_ambi: int | None = None,
        **options: Any,
    ) -> None:
        flags = extra_flags or 0
        if flags & ~(_EQX | _NO_SECONDARIES | _ALIGN) or max_frag_len is not None:
            raise SeqweftError("max_frag_len, and extra_flags other than 0x4000 and 0x4000000, are not implemented")
        given = {"least_score": min_dp_score, "bandwidth": bw, "max_shift": bw_long, "unknown": sc_ambi}
        given |= {"secondaries": 0 if flags & _NO_SECONDARIES else best_n}
        given |= {"least_seeds": min_cnt, "least_chain_score": min_chain_score}
        chosen: dict[str, Any] = (
            {"align": True} | _scoring_options(scoring) | {n: v for n, v in given.items() if v is not None} | options
        )
        if chosen.get("model"):
            chosen["model"] = Path(chosen["model"])
        settings = MapOptions(**chosen)
        self._threads, self._eqx = max(n_threads, 1), bool(flags & _EQX)
        if seq is not None:
            reference = pack_reference([make_batch([_letters(seq)], [b"N/A"])], "seq")
            index = build_index(reference, find_preset(preset or DEFAULT_PRESET), k, w)
        elif fn_idx_in is not None:
            index = open_index(Path(fn_idx_in), preset, k, w, self._threads)
        else:
            raise SeqweftError("an Aligner needs fn_idx_in or seq")
        if fn_idx_out is not None:
            refuse_to_overwrite([Path(fn_idx_out)], [Path(fn_idx_in)] if fn_idx_in else [])
            index.save(Path(fn_idx_out))
        self._network = Network("chainer", settings.model)
        self._mappers = {align: Mapper(index, replace(settings, align=align), self._network) for align in (False, True)}
        self._align, self._reference = settings.align, index.reference
        self._names, self._lengths = index.reference.contig_names(), index.reference.contig_lengths().tolist()
        self.k, self.w, self.n_seq = index.table.k, index.table.window, len(self._names)

    @property
    def seq_names(self) -> list[str]:
        return list(self._names)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return self._reference.contig_numbers()

    def seq(self, name: str, start: int = 0, end: int = 0x7FFFFFFF) -> str | None:
        """Part of a contig, in upper case with N for any unknown base; None if there is no such contig or part."""
        if name not in self._numbers:
            return None
        length = self._lengths[self._numbers[name]]
        end = length if end < 0 else min(end, length)
        return self._reference.sequence(self._numbers[name], start, end) if 0 <= start < end else None

    def map(
        self,
        seq: str | bytes,
        seq2: None = None,
        name: str | None = None,
        buf: ThreadBuffer | None = None,
        cs: bool = False,
        MD: bool = False,
        *,
        align: bool | None = None,
    ) -> Iterator[Alignment]:
        """The hits of one read, best first. `align` overrides the aligner's setting."""
        if seq2 is not None:
            raise SeqweftError("read pairs are not implemented")
        return iter(self._map([_letters(seq)], cs, MD, align)[0])

    def map_batch(
        self, seqs: Iterable[str | bytes], cs: bool = False, MD: bool = False, *, align: bool | None = None
    ) -> list[list[Alignment]]:
        """The hits of each read, in the reads' order, on `n_threads` threads. Much faster than `map` for each."""
        results = ordered_map(lambda reads: self._map(reads, cs, MD, align), _batches(seqs), self._threads)
        return list(chain.from_iterable(results))

    def warm_up(self) -> None:
        """Compiles or loads now all that the first reads would otherwise wait for."""
        options = replace(self._mappers[self._align].options, chainer="gnn", circular=())
        letters = LETTERS[np.random.default_rng(0).integers(4, size=1000)].tobytes()
        toy = build_index(pack_reference([make_batch([letters], [b"toy"])], "toy"), find_preset(DEFAULT_PRESET))
        Mapper(toy, options, self._network).map(make_batch([letters]))

    def _map(self, reads: list[bytes], cs: bool, md: bool, align: bool | None) -> list[list[Alignment]]:
        batch, align = make_batch(reads), self._align if align is None else align
        mapped = self._mappers[align].map(batch)
        found: list[list[Alignment]] = [[] for _ in reads]
        style = Style(md=bool(md), cs=int(bool(cs)), eqx=self._eqx)
        spelling = Spelling.create(mapped.hits, style) if align and (cs or md or self._eqx) else None
        text = np.empty(
            room_for_hits(mapped.hits, batch, self._reference, style).max(initial=0) if spelling else 0, np.uint8
        )
        for index, row in enumerate(mapped.hits[_FIELDS].tolist()):
            read, contig, start, end, reverse, read_start, read_end, mapq, secondary, matches, columns, first, count = (
                row
            )
            hit = Alignment(
                self._names[contig],
                self._lengths[contig],
                start,
                end,
                -1 if reverse else 1,
                read_start,
                read_end,
                mapq,
                not secondary,
                matches,
                columns,
                mapped.operations[first : first + count].tobytes() if count else b"",
            )
            if spelling:
                size, count = _spell(mapped, index, batch.offsets, self._reference, style, spelling, text)
                hit.cs, hit.MD = text[:size].tobytes().decode().split("\t")
                hit._operations = spelling.operations[:count].tobytes() if self._eqx else hit._operations
            found[read].append(hit)
        return found


@kernel
def _spell(
    mapped: Mapped, index: int, offsets: Array, reference: Reference, style: Style, spelling: Spelling, out: Array
) -> tuple[int, int]:
    """Writes cs, a tab and MD. Returns their size, and the number of operations in `spelling`."""
    count = load_hit(mapped.hits[index], mapped, offsets, reference, style, spelling)
    at = put(out, put_cs(out, 0, spelling, count, False) if style.cs else 0, "\t")
    return put_md(out, at, mapped.hits[index], reference, spelling, count) if style.md else at, count


def _letters(sequence: str | bytes) -> bytes:
    letters = sequence.encode() if isinstance(sequence, str) else sequence
    if letters.translate(None, NUCLEOTIDES):
        letters = b"".join(letters.split())
        if others := letters.translate(None, NUCLEOTIDES):
            raise SeqweftError(f"the sequence holds {chr(others[0])!a}, which is not a nucleotide")
    return letters


def _batches(sequences: Iterable[str | bytes]) -> Iterator[list[bytes]]:
    if isinstance(sequences, str | bytes):
        raise SeqweftError("map_batch takes a list of sequences; for one, use map")
    reads, size = [], 0
    for sequence in sequences:
        reads.append(_letters(sequence))
        size += len(sequence)
        if size >= BATCH_BYTES // 4 or len(reads) == _READS_IN_A_BATCH:
            yield reads
            reads, size = [], 0
    if reads:
        yield reads


def _scoring_options(scoring: Sequence[int] | None) -> dict[str, Any]:
    if scoring is None:
        return {}
    if len(scoring) not in (4, 6, 7):
        raise SeqweftError(
            "scoring takes 4, 6 or 7 numbers: match, mismatch, gap open and extension, the same for long gaps, N"
        )
    long_open, long_extend = scoring[4:6] or scoring[2:4]
    options = {
        "match": scoring[0],
        "mismatch": scoring[1],
        "gap_open": (scoring[2], long_open),
        "gap_extend": (scoring[3], long_extend),
    }
    return options | ({"unknown": scoring[6]} if scoring[6:] else {})


def revcomp(seq: str | bytes) -> str:
    return (seq.encode() if isinstance(seq, str) else seq).translate(COMPLEMENTS)[::-1].decode()


def fastx_read(fn: str | os.PathLike[str], read_comment: bool = False) -> Iterator[tuple[str | None, ...]]:
    """Each record's name, sequence and qualities (None if it has none), and if asked its comment."""
    for batch in read_batches([Path(fn)], qualities=True):
        for read in range(batch.size):
            scores = batch.qualities[batch.offsets[read] : batch.offsets[read + 1]].tobytes()
            comment = batch.headers[batch.name_ends[read] + 1 : batch.header_offsets[read + 1]].tobytes()
            record = (batch.name(read), batch.sequence(read), scores.decode() if scores[:1].strip(b"\0") else None)
            yield (*record, comment.decode(errors="replace") or None) if read_comment else record
