"""Bins against the contigs' true genomes, by bases."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from seqweft.binning.contigs import NAME_TITLES
from seqweft.core.jit import Array
from seqweft.errors import SeqweftError
from seqweft.io.tables import from_text, is_number, read_table, read_two_columns

_LARGE = 200_000  # bases of a bin that counts


@dataclass(frozen=True)
class BinScore:
    genomes: int
    high_quality: int  # bins over 90% complete and over 95% pure
    purity: float
    binned: float  # share of all bases
    ari: float  # of the binned bases
    precision: float  # AMBER's mean purity of a bin; a contig without one counts as a bin of its own
    recall: float  # its mean completeness of a genome
    f1: float


def score_bins(bins: Array, genomes: Array, lengths: Array) -> BinScore:
    """From each contig's bin, or -1, and genome. Bins under 200 kb count only towards precision, recall and F1."""
    labels, rows = np.unique(np.where(bins < 0, -1 - np.arange(len(bins)), bins), return_inverse=True)
    table = sparse.csr_array((lengths.astype(float), (rows, genomes)))
    tops, sizes, whole = table.max(axis=1).toarray().ravel(), table.sum(axis=1), table.sum(axis=0)
    large = (labels >= 0) & (sizes >= min(_LARGE, lengths.sum() / 20))
    good = large & (tops > 0.9 * whole[table.argmax(axis=1)]) & (tops > 0.95 * sizes)
    precision, recall = np.mean(tops / sizes), np.mean(table.max(axis=0).toarray().ravel() / whole)

    def pairs(counts: Array) -> float:
        return float((counts * (counts - 1)).sum() / 2)

    kept, binned = table[np.flatnonzero(large)], sizes[large].sum()
    of_bins, of_genomes = pairs(sizes[large]), pairs(kept.sum(axis=0))
    chance = of_bins * of_genomes / max(pairs(np.array([binned])), 1)
    room = (of_bins + of_genomes) / 2 - chance
    return BinScore(
        len(whole),
        int(good.sum()),
        float(tops[large].sum() / max(binned, 1)),
        float(binned / lengths.sum()),
        (pairs(kept.data) - chance) / room if room > 1e-9 * chance else float(binned > 0),
        float(precision),
        float(recall),
        float(2 * precision * recall / (precision + recall)),
    )


def evaluate_bins(bins: Path, truth: Path) -> BinScore:
    """`truth` has the columns contig, genome and length. Either file may be in CAMI's format."""
    table = read_table(truth, NAME_TITLES)
    if len(table.header.cells) < 3:
        raise SeqweftError(f"{table.name}: needs three columns: contig, genome and length")
    name, genome, length = table.find(*NAME_TITLES), table.find("genome", "BINID"), table.find("length")
    taken = {name, genome, length}
    others = (column for column in range(len(table.header.cells)) if column not in taken)
    name, genome, length = (next(others) if column is None else column for column in (name, genome, length))
    rows = [table.header] * (taken == {None} and is_number(table.header.cells[length])) + list(table.rows)
    lengths = np.array([table.numbers(row, [length])[0] for row in rows])
    if not rows or lengths.min() <= 0:
        raise SeqweftError(f"{table.name}: lists no contig, or one without a length")
    numbers = {from_text(row.cells[name]): number for number, row in enumerate(rows)}
    labels, known = np.full(len(rows), -1), dict[str, int]()
    for contig, own in read_two_columns(bins, NAME_TITLES, ("bin", "BINID")):
        if contig not in numbers:
            raise SeqweftError(
                f"{bins}: {contig!r} is not in {truth}, whose contigs are named like {rows[0].cells[name]!r}"
            )
        labels[numbers[contig]] = known.setdefault(own, len(known))
    return score_bins(labels, np.unique([row.cells[genome] for row in rows], return_inverse=True)[1], lengths)
