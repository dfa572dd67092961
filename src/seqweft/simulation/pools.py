"""Oligo pools and their reads: synthesis, PCR, ageing, sequencing."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from seqweft.consensus.pile import Bases
from seqweft.consensus.pool import SHORTEST_READ, Pool, pool_of_rows, spans_of
from seqweft.core.jit import Array
from seqweft.core.sequences import LETTERS, SLACK, encode
from seqweft.errors import SeqweftError
from seqweft.io.atomic import open_output
from seqweft.io.reads import make_batch
from seqweft.simulation.errors import PROFILES, ErrorProfile, corrupt
from seqweft.simulation.genomes import random_bases

SEQUENCERS = {
    "illumina": ErrorProfile(0.003, 0.6, 0.96, 0.01, homopolymer=1, patchiness=0.8, long_indels=0),
    "nanopore": replace(PROFILES["r9"], rate=0.055, spread=0.3),
}
_SYNTHESIS = ErrorProfile(0.002, 0.3, 0.3, 0.08, homopolymer=1, patchiness=0, long_indels=0.2)
_MOLECULES = 3  # synthesised for each read that is sequenced; so a few reads are PCR copies of one
_CHUNK_BASES = 4_000_000
_PHAGE = 5386  # bases, as in PhiX


@dataclass(frozen=True)
class PoolRecipe:
    strands: int
    length: int
    depth: float  # mean reads, or fragments, of a strand
    errors: ErrorProfile = SEQUENCERS["illumina"]
    codec: str = "random"  # or "overlapping" windows of one sequence, or "indexed" copies of a few payloads
    synthesis: float = _SYNTHESIS.rate
    skew: float = 0.3  # of the log of a strand's abundance
    breaks: float = 0  # in a molecule, on average
    primers: tuple[str, ...] = ()
    both_strands: bool = True
    foreign: float = 0  # share of reads from a phage
    paired: bool = False  # each molecule is read from both ends


def design(recipe: PoolRecipe, rng: np.random.Generator) -> Array:
    """[strand, position]"""
    count, length = recipe.strands, recipe.length
    if recipe.codec == "overlapping":
        step = length // 8
        return np.lib.stride_tricks.sliding_window_view(random_bases(count * step + length, 0.5, rng), length)[::step][
            :count
        ].copy()
    strands = random_bases(count * length, 0.5, rng).reshape(count, length)
    if recipe.codec == "indexed":
        strands[:, 12:] = strands[np.arange(count) // 20, 12:]
    return strands


def sequence_pool(strands: Array, recipe: PoolRecipe, rng: np.random.Generator) -> list[Pool]:
    """The reads in random order, and if paired their mates. Their `origins` are their strands, or -1."""
    if recipe.primers:
        left, right = (encode(make_batch([primer.encode()]).text)[:-SLACK] for primer in recipe.primers)
        if max(left.max(initial=0), right.max(initial=0)) > 3:
            raise SeqweftError("primers to simulate must be of A, C, G and T")
        strands = np.hstack([np.tile(left, (len(strands), 1)), strands, np.tile(right, (len(strands), 1))])
    abundance = rng.lognormal(-(recipe.skew**2) / 2, recipe.skew, len(strands))
    depths = rng.poisson(recipe.depth * abundance) if recipe.skew else np.full(len(strands), round(recipe.depth))
    step = max(1, int(_CHUNK_BASES / strands.shape[1] / max(recipe.depth, 1)))
    codes, qualities, lengths, origins = bytearray(), bytearray(), [], []

    def sequence(molecules: Pool, sources: Array) -> None:
        molecules.spans["reverse"] = recipe.both_strands & (rng.random(len(molecules)) < 0.5)
        if recipe.paired:
            molecules, sources = molecules.select(np.repeat(np.arange(len(molecules)), 2)), np.repeat(sources, 2)
            molecules.spans["reverse"][1::2] ^= True
        if len(molecules):
            read, scores, offsets = _corrupted(molecules, recipe.errors, rng)
            codes.extend(read.data)
            qualities.extend(scores.data)
            lengths.append(np.diff(offsets))
            origins.append(sources)

    for first in range(0, len(strands), step):
        molecules = _molecules(strands[first : first + step], depths[first : first + step], recipe, rng)
        sequence(molecules, molecules.origins + first)
    phage = pool_of_rows(random_bases(_PHAGE, 0.45, rng)[None], np.array([strands.shape[1]]))
    phage = phage.select(np.zeros(int(depths.sum() * recipe.foreign / (1 - recipe.foreign)), int))
    phage.spans["start"] = rng.integers(_PHAGE - strands.shape[1], size=len(phage))
    sequence(phage, phage.origins - 1)
    if not lengths:
        raise SeqweftError("that depth gives no read")
    bases = Bases(*(np.frombuffer(part + bytes(SLACK), np.uint8) for part in (codes, qualities)))
    reads = Pool(bases, spans_of(np.concatenate(lengths)), np.concatenate(origins))
    ends = 1 + recipe.paired
    order = ends * rng.permutation(len(reads) // ends)
    return [reads.select(order + end) for end in range(ends)]


def _corrupted(pool: Pool, errors: ErrorProfile, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    return corrupt(pool.compacted().bases.codes[:-SLACK], np.concatenate([[0], np.cumsum(pool.lengths)]), errors, rng)


def _molecules(strands: Array, depths: Array, recipe: PoolRecipe, rng: np.random.Generator) -> Pool:
    """What goes to the sequencer: for each read a synthesised molecule, or a piece of a broken one."""
    sources = np.repeat(np.arange(len(strands)), depths)
    firsts = (np.cumsum(depths) - depths)[sources]
    made, copies = np.unique(
        _MOLECULES * firsts + rng.integers(_MOLECULES * depths[sources]), return_index=True, return_inverse=True
    )[1:]
    designs = pool_of_rows(strands, np.full(len(strands), strands.shape[1])).select(sources[made])
    if not len(designs):
        return designs
    codes, _, offsets = _corrupted(designs, replace(_SYNTHESIS, rate=recipe.synthesis), rng)
    spans = spans_of(np.diff(offsets))[copies]
    if recipe.breaks:
        # A read is one piece, chosen evenly, of a molecule that broke at least once.
        breaks = 1 + rng.poisson(max(recipe.breaks - 1, 0), len(spans))
        cuts = np.where(np.arange(breaks.max()) < breaks[:, None], rng.random((len(spans), breaks.max())), 1)
        cuts, piece = np.sort(np.pad(cuts, ((0, 0), (1, 1)), constant_values=(0, 1))), rng.integers(breaks + 1)
        start, end = ((cuts[np.arange(len(spans)), piece + side] * spans["length"]).astype(int) for side in (0, 1))
        spans["start"], spans["length"] = spans["start"] + start, end - start
    molecules = Pool(Bases(np.pad(codes, (0, SLACK)), codes[:0]), spans, sources)
    return molecules.select(molecules.lengths >= min(SHORTEST_READ, strands.shape[1] // 2))


def _fastq(reads: Pool, most: int | None) -> Iterator[bytes]:
    for first in range(0, len(reads), 20_000):
        part = reads.select(slice(first, first + 20_000)).compacted()
        text, scores = LETTERS[part.bases.codes].tobytes(), (part.bases.qualities + 33).tobytes()
        rows = zip(
            part.spans["start"].tolist(),
            np.minimum(part.lengths, most or part.lengths).tolist(),
            part.origins.tolist(),
            strict=True,
        )
        yield b"".join(
            b"@read%d strand%d\n%s\n+\n%s\n"
            % (number, origin + 1, text[start : start + size], scores[start : start + size])
            for number, (start, size, origin) in enumerate(rows, first + 1)
        )


def write_pool(
    strands: Array, ends: list[Pool], outputs: list[Path | None], truth: Path | None, read_length: int | None
) -> None:
    """Each read's comment names its strand; strand0 is the phage."""
    with ExitStack() as files:
        for reads, output in zip(ends, outputs, strict=False):
            files.enter_context(open_output(output)).writelines(_fastq(reads, read_length))
        if truth:
            records = (
                b">strand%d\n%s\n" % (number, LETTERS[codes].tobytes()) for number, codes in enumerate(strands, 1)
            )
            files.enter_context(open_output(truth)).writelines(records)
