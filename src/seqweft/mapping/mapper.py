"""Maps batches of reads: search, decide, extend, and again for what each read has left over."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seqweft.core.jit import Array, Records
from seqweft.core.sequences import encode, pack
from seqweft.core.simd import LANES
from seqweft.errors import SeqweftError
from seqweft.io.fastx import Batch
from seqweft.mapping.decision import decide
from seqweft.mapping.hits import HIT, collect_hits, extend_ends, leftovers, locate
from seqweft.mapping.index import Index
from seqweft.mapping.presets import CHAINERS
from seqweft.mapping.search import QUERY, RIVALS, Candidates, Reads, Settings, Workspace, find_candidates
from seqweft.models.network import Network

LONGEST_READ = 100_000_000
_MOST_ROUNDS = 64
_WORK_FOR_ANY_READ = 1_000_000  # seeds and anchors; a read that has used this and the next is searched no further
_WORK_PER_BASE = 6


@dataclass(frozen=True)
class MapOptions:
    chainer: str = "hybrid"
    model: Path | None = None  # instead of the shipped network
    secondaries: int = 5  # at most, for each primary hit
    secondary_ratio: float = 0.8  # the least score of a secondary hit, as a share of its primary's
    max_gap: int | None = None  # instead of the preset's
    max_shift: int = 20000  # the longest insertion or deletion within a hit

    def __post_init__(self) -> None:
        if self.chainer not in CHAINERS:
            raise SeqweftError(f"chainer {self.chainer!r} does not exist; choose from {', '.join(CHAINERS)}")


class Mapped(NamedTuple):
    hits: Records  # by read, its best first
    asked: int  # queries that went to the network
    changed: int  # and for which it chose another place than DP


class Mapper:
    """Any number of threads may share one."""

    def __init__(self, index: Index, options: MapOptions | None = None) -> None:
        self.index = index
        self.options = options = options or MapOptions()
        self._network = Network("chainer", options.model)
        self._threads = threading.local()
        self._settings = Settings(
            index.preset.sparse_spacing,
            options.max_gap or index.preset.max_gap,
            options.max_shift,
            max(RIVALS, options.secondaries + 1),
            float(options.secondary_ratio),
            options.chainer != "gnn",
        )

    def map(self, batch: Batch) -> Mapped:
        reads, queries = prepare(batch)
        work_left = _WORK_FOR_ANY_READ + _WORK_PER_BASE * np.diff(batch.offsets)
        rounds, asked, changed = [], 0, 0
        for _ in range(_MOST_ROUNDS):
            found = self.search(reads, queries)
            decisions = decide(found, reads.planes, self.index, self.options.chainer, self._network)
            asked += int(np.count_nonzero(decisions["asked"]))
            changed += int(np.count_nonzero(decisions["changed"]))
            rounds.append(self._hits(found, decisions, reads, batch.offsets))
            np.subtract.at(work_left, queries["read"], queries["work"])
            queries = leftovers(rounds[-1], queries, batch.offsets)
            queries = queries[work_left[queries["read"]] > 0]
            if not len(queries):
                break
        hits = np.concatenate(rounds) if len(rounds) > 1 else rounds[0]
        locate(hits, self.index.reference.genome.starts)
        return Mapped(hits[np.lexsort((-hits["priority"], hits["read"]))], asked, changed)

    def search(self, reads: Reads, queries: Records) -> Candidates:
        space = self._workspace(int(queries["length"].max(initial=0)))
        return find_candidates(reads, queries, self.index.table, self.index.reference.genome, self._settings, space)

    def _hits(self, found: Candidates, decisions: Records, reads: Reads, offsets: Array) -> Records:
        hits, options = np.zeros(len(found.chains), HIT), self.options
        ratio = self._settings.secondary_ratio
        hits = hits[: collect_hits(found, decisions, offsets, self.index.table.k, options.secondaries, ratio, hits)]
        probes, lanes = self._workspace(0).probes, np.empty((LANES, 3), np.int64)
        extend_ends(hits, found.queries, offsets, reads.planes, self.index.reference.genome, probes, lanes)
        return hits

    def _workspace(self, length: int) -> Workspace:
        space = getattr(self._threads, "space", None)
        if space is None or len(space.seeds.minimizers) < length:
            space = self._threads.space = Workspace.create(max(1 << 18, length + length // 2))
        return space


def prepare(batch: Batch) -> tuple[Reads, Records]:
    """A batch's bases as kernels take them, and a query for each whole read."""
    queries = np.empty(batch.size, QUERY)
    queries["origin"], queries["length"], queries["read"] = (
        batch.offsets[:-1],
        np.diff(batch.offsets),
        range(batch.size),
    )
    if batch.offsets[-1] > LONGEST_READ and queries["length"].max() > LONGEST_READ:
        raise SeqweftError(
            f"read {batch.name(int(queries['length'].argmax()))!r} is over the limit of {LONGEST_READ:,} bases"
        )
    codes = encode(batch.text)
    return Reads(codes, pack(codes)), queries
