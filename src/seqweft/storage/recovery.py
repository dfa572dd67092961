"""From files of reads to strands."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seqweft.consensus.channel import Channel
from seqweft.consensus.fitting import Fitted
from seqweft.consensus.pool import SHORTEST_READ, Pool, read_pool, usable_reads
from seqweft.core.cluster import open_cluster
from seqweft.core.jit import Array, Records
from seqweft.core.parallel import available_cores, ordered_map
from seqweft.core.sequences import LETTERS
from seqweft.core.sorting import stable_order
from seqweft.errors import SeqweftError
from seqweft.io.reads import FilePath, list_files
from seqweft.models.network import Network, scorer_network
from seqweft.storage.catalogue import MATCH, measure
from seqweft.storage.confidence import exact_probabilities
from seqweft.storage.length import LONGEST_STRAND, SHORTEST_STRAND, check_length, infer_length
from seqweft.storage.pairs import read_pairs
from seqweft.storage.part import GRAPH_BASES, Job, Part, reach_of, recover_part, wrong_length
from seqweft.storage.primers import cut_payloads
from seqweft.storage.profile import error_profile
from seqweft.storage.starts import Starts, read_starts
from seqweft.storage.strands import Strands, keep_merged, merge
from seqweft.storage.survey import partition

_MOSTLY = 0.8
_NANOPORE_INSERTIONS = 0.005
_MANY_READS = 200


class Strand(NamedTuple):
    sequence: str
    qualities: str  # Phred + 33, as in FASTQ
    reads: int
    probability: float  # that it is exact
    pair: int  # which primers it lay between, from 0


class Group(NamedTuple):
    """What was learned of the strands between one pair of primers."""

    length: int
    technology: str  # that the errors look like
    error_rates: tuple[float, ...]  # substitutions, insertions and deletions for each base
    foreign: int  # reads that were pieces of longer molecules
    error_profile: Array | None = None  # [kind, position]: those three rates along the strand, if asked for


@dataclass(frozen=True)
class Recovery:
    strands: list[Strand]  # the surest first
    groups: list[Group]
    reads: int  # or pairs
    assignments: Array  # rows of read, strand; a read that holds several strands has several
    read_names: list[str] | None
    fates: dict[str, int]  # how many reads went where


def recover(
    reads: FilePath | Iterable[FilePath],
    *,
    length: int | None = None,
    primers: Sequence[str] | Sequence[tuple[str, str]] = (),
    paired: bool = False,
    clustered: bool = False,
    starts: FilePath | Iterable[str] | None = None,
    scorer: str = "gnn",
    model: FilePath | Network | None = None,
    channel: FilePath | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    keep_names: bool = False,
    profile: bool = False,
    progress: Callable[[int], object] = lambda reads: None,
) -> Recovery:
    """Recovers the strands of an oligo pool from its reads. docs/recovery.md describes the options."""
    if length is not None and not SHORTEST_STRAND <= length <= LONGEST_STRAND:
        raise SeqweftError(f"the strands' length must be from {SHORTEST_STRAND} to {LONGEST_STRAND}, not {length}")
    if paired and clustered:
        raise SeqweftError("clusters cannot be paired; merge the pairs before clustering them")
    pairs: Sequence = [primers] if primers and isinstance(primers[0], str) else primers
    if any(len(pair) != 2 for pair in pairs):
        raise SeqweftError("primers come in pairs, left and right")
    job = Job(
        length or 0,
        scorer_network("pool_linker", scorer, model),
        Channel.load(Path(channel)) if channel else None,
        None
        if starts is None
        else Starts(read_starts(Path(starts)) if isinstance(starts, str | os.PathLike) else starts),
        threads or available_cores(),
    )
    files = list_files(reads)
    names: list[str] | None = [] if keep_names else None
    with open_cluster(scheduler) as cluster:
        pool = read_pairs(files, names) if paired else read_pool(files, names, on_disk=bool(cluster))
        clusters = _cluster_numbers(pool, files) if clustered else None
        return _recover_pool(pool, replace(job, cluster=cluster), pairs, paired, clusters, names, profile, progress)


def _recover_pool(
    pool: Pool,
    job: Job,
    pairs: Sequence[tuple[str, str]],
    paired: bool,
    clusters: Array | None,
    names: list[str] | None,
    profile: bool,
    progress: Callable[[int], object],
) -> Recovery:
    count = (
        int(np.count_nonzero(np.bincount(pool.origins[pool.lengths > 0])))
        if paired
        else int(np.count_nonzero(pool.lengths))
    )

    strands, groups, assignments = list[Strand](), [], [np.empty((0, 2), np.int64)]
    payloads = cut_payloads(pool, pairs, job.length, job.threads) if pairs and count else [pool][:count]
    stages = np.zeros(pool.origins.max(initial=0) + 1, np.uint8)
    for pair, payload in enumerate(payloads):
        if not len(payload):
            raise SeqweftError(f"the primers {' and '.join(pairs[pair])} were found in no read")
        usable = _usable(payload, job.length)
        np.maximum.at(stages, payload.origins[payload.lengths > 0], 1)
        stages[usable.origins] = 2
        found, owners, group = _recover_group(usable, job, clusters, bool(pairs), profile, progress)
        assignments.append(owners + np.array([0, len(strands)]))
        strands += [strand._replace(pair=pair) for strand in found] if pair else found
        groups.append(group)
    sequences, _, depths, probabilities, _ = zip(*strands, strict=True) if strands else [()] * len(Strand._fields)
    order = np.lexsort((np.array(sequences, bytes), -np.array(depths), -np.array(probabilities))).tolist()
    table = np.concatenate(assignments)
    table[:, 1] = np.argsort(order)[table[:, 1]] if order else 0
    stages[table[:, 0]] = 3
    _, unusable, unplaced, placed = np.bincount(stages, minlength=4).tolist()
    foreign = min(unplaced, sum(group.foreign for group in groups))
    fates = {"In a strand": placed, "Near no strand": unplaced - foreign, "Foreign": foreign}
    fates |= {"Too short or long": unusable, "Without primers": count - unusable - unplaced - placed}
    table = table[stable_order(table[:, 0])]
    return Recovery([strands[i] for i in order], groups, count, table, names, fates)


def _cluster_numbers(pool: Pool, files: list[Path]) -> Array:
    if len(pool) and pool.lengths.all():
        raise SeqweftError(f"{files[0]}: has no clusters; they are a read a line, with a row of = before each cluster")
    return np.cumsum(pool.lengths == 0)


def _usable(pool: Pool, length: int) -> Pool:
    if length:
        check_length(pool.select(pool.lengths > 0), length)
    usable = usable_reads(pool)
    if len(usable) <= (1 - _MOSTLY) * np.count_nonzero(pool.lengths >= SHORTEST_READ):
        raise SeqweftError(
            f"these reads do not look like an oligo pool: most have about {np.median(pool.lengths):,.0f} bases, and "
            f"a strand has {SHORTEST_STRAND} to {LONGEST_STRAND}; if they hold several strands each, give --primers"
        )
    return usable


def _recover_group(
    pool: Pool, job: Job, clusters: Array | None, oriented: bool, profile: bool, progress: Callable[[int], object]
) -> tuple[list[Strand], Array, Group]:
    parts = partition(pool, GRAPH_BASES) if clusters is None else _whole_clusters(pool, clusters[pool.origins])
    described = bool(job.length or oriented or job.starts or clusters is not None)
    job = replace(job, length=job.length or infer_length(pool.select(parts[0]), job.threads))
    matches, found, foreign, total = np.empty(len(pool), MATCH), [], 0, 0
    fitted = list[tuple[Fitted, float]]()
    for reads, part in zip(parts, _recover_parts(pool, parts, job, clusters), strict=True):
        part.matches["strand"][part.matches["strand"] >= 0] += total
        matches[reads], foreign, total = part.matches, foreign + part.foreign, total + len(part.strands)
        found.append(part.strands)
        fitted = fitted or [(part.fitted, part.error_rate)]
        progress(len(reads))
    if foreign > _MOSTLY * len(pool) or (4 * foreign > len(pool) and len(pool) - foreign < 2.5 * total):
        raise SeqweftError(
            "these reads do not look like an oligo pool: they begin at random places in longer molecules"
        )
    strands, [(channel, rate)] = Strands.join(found), fitted
    del found
    if (
        not described
        and len(pool) >= _MANY_READS
        and np.count_nonzero(strands.depths == 1) > 0.5 * len(pool) > 4 * strands.depths[strands.depths > 1].sum()
    ):
        raise SeqweftError(
            "these reads do not look like an oligo pool: hardly any two are of one strand; "
            "if they are one, give --primers or --length"
        )
    # A read that shared no minimizer with its fellows may have founded a strand in another part.
    if clusters is None:
        strands = keep_merged(
            strands, matches, merge(strands, pool, matches, reach_of(job.length, rate), rate, job.threads)
        )
    strands, placed = _without_duplicates(strands, matches), np.flatnonzero(matches["strand"] >= 0)
    owners = np.column_stack([pool.origins[placed], matches["strand"][placed]])
    group = Group(
        job.length,
        "nanopore" if channel.rates[1] > _NANOPORE_INSERTIONS else "illumina",
        tuple(channel.rates.tolist()),
        foreign,
    )
    probabilities = exact_probabilities(strands, rate, job.starts is not None)
    if len(placed) < (1 - _MOSTLY) * (len(pool) - foreign) and probabilities.sum() < 1:
        raise wrong_length(job.length)
    turned = _turned(strands, pool, matches, oriented, job.threads)
    if profile:
        group = group._replace(error_profile=error_profile(strands, turned, pool, matches, job.length))
    return _spell(strands, turned, probabilities), owners, group


def _recover_parts(pool: Pool, parts: list[Array], job: Job, clusters: Array | None) -> Iterator[Part]:
    def gathered(reads: Array) -> tuple[Pool, Array | None]:
        numbers = None if clusters is None else np.unique(clusters[pool.origins[reads]], return_inverse=True)[1]
        return pool.select(reads).compacted(), numbers

    if job.cluster:
        return job.cluster.map(partial(_recover_gathered, replace(job, threads=1, cluster=None)), map(gathered, parts))
    of_parts = replace(job, threads=max(1, job.threads // len(parts)))
    return ordered_map(lambda reads: _recover_gathered(of_parts, gathered(reads)), parts, min(job.threads, len(parts)))


def _recover_gathered(job: Job, gathered: tuple[Pool, Array | None]) -> Part:
    return recover_part(gathered[0], job, gathered[1])


def _whole_clusters(pool: Pool, clusters: Array) -> list[Array]:
    firsts = np.searchsorted(clusters, clusters)
    parts = (np.cumsum(pool.lengths) - pool.lengths)[firsts] // GRAPH_BASES
    return np.split(np.arange(len(pool)), np.flatnonzero(np.diff(parts)) + 1)


def _rows(strands: Strands, values: Array, turned: Array) -> list[bytes]:
    lengths, text = strands.items["length"], np.where(turned[:, None], values[:, ::-1], values).tobytes()
    starts = np.arange(len(strands)) * strands.width + turned * (strands.width - lengths)
    return list(map(text.__getitem__, map(slice, starts.tolist(), (starts + lengths).tolist())))


def _without_duplicates(strands: Strands, matches: Records) -> Strands:
    order = np.argsort(-strands.depths, kind="stable")
    forwards, backwards = (
        _rows(strands, strands.codes ^ 3 * turn, np.full(len(strands), bool(turn))) for turn in (0, 1)
    )
    firsts: dict[bytes, int] = {}
    kept = np.full(len(strands), -1)
    for index in order[: np.count_nonzero(strands.depths)].tolist():
        kept[index] = firsts.setdefault(min(forwards[index], backwards[index]), index)
    return keep_merged(strands, matches, kept)


def _turned(strands: Strands, pool: Pool, matches: Records, oriented: bool, threads: int) -> Array:
    """Which strands to write the other way round: as their prefix has it, or as most of their first reads do."""
    placed = np.flatnonzero(matches["strand"] >= 0)
    order = placed[stable_order(matches["strand"][placed])]
    owners = matches["strand"][order]
    voters = order[
        np.arange(len(order)) - (np.cumsum(strands.depths) - strands.depths)[owners] < (1 if oriented else 3)
    ]
    votes = measure(pool.select(voters), matches["strand"][voters], strands.codes, strands.items["length"], threads)
    return (np.bincount(votes["strand"], votes["reverse"] - 0.5, len(strands)) > 0) & (strands.items["fixed"] == 0)


def _spell(strands: Strands, turned: Array, probabilities: Array) -> list[Strand]:
    letters = LETTERS[np.where(turned[:, None], strands.codes ^ 3, strands.codes) & 3]
    texts = (map(bytes.decode, _rows(strands, values, turned)) for values in (letters, strands.qualities + 33))
    numbers = (strands.depths.tolist(), probabilities.round(4).tolist())
    return list(map(Strand._make, zip(*texts, *numbers, [0] * len(strands), strict=True)))
