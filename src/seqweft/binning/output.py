"""Bins, and their files."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seqweft.binning.contigs import Contigs
from seqweft.binning.markers import Markers
from seqweft.core.jit import Array
from seqweft.errors import SeqweftError
from seqweft.io.atomic import atomic_files
from seqweft.io.fastx import fasta_record
from seqweft.io.tables import format_rows

FILES = ("bins.tsv", "summary.tsv", "bins.cami", "bins", "unbinned.fasta")


class Bin(NamedTuple):
    name: str
    contigs: int
    length: int
    depth: float | None  # summed over the samples
    completeness: float | None  # % of the markers that it has
    contamination: float | None  # its extra copies, as % of the markers


class Binning(NamedTuple):
    contigs: list[str]
    lengths: Array
    labels: Array  # for each contig an index into `bins`, or -1
    embedding: Array  # [contig, dimension]; NaN for contigs that were too short
    bins: list[Bin]  # the largest first

    def assignments(self) -> dict[str, str]:
        """The bin of each contig that has one."""
        rows = zip(self.contigs, self.labels.tolist(), strict=True)
        return {contig: self.bins[label].name for contig, label in rows if label >= 0}


def describe_bins(labels: Array, lengths: Array, depths: Array, markers: Markers) -> list[Bin]:
    counts, sizes, bases = (np.bincount(labels + 1, of)[1:] for of in (None, lengths, lengths * depths.sum(axis=1)))
    copies = np.zeros((len(counts) + 1, markers.kinds))
    np.add.at(copies, (labels[markers.contigs], markers.genes), 1)
    return [
        Bin(
            f"bin{number + 1}",
            int(counts[number]),
            int(sizes[number]),
            round(float(bases[number] / sizes[number]), 2) if depths.shape[1] else None,
            round(100 * float(np.mean(copies[number] > 0)), 1) if markers.kinds else None,
            round(100 * float(np.maximum(copies[number] - 1, 0).mean()), 1) if markers.kinds else None,
        )
        for number in range(len(counts))
    ]


def check_own_bins(folder: Path, inputs: Iterable[Path]) -> None:
    """The folder of bins is replaced whole, so it may hold nothing else, and no input."""
    read = {path.resolve() for path in inputs}
    for path in (folder / "bins").iterdir() if (folder / "bins").is_dir() else ():
        if not re.fullmatch(r"bin\d+\.fasta", path.name) or path.resolve() in read:
            raise SeqweftError(f"{path}: would be lost when the bins are replaced; move it, or choose another folder")


def write_binning(binning: Binning, contigs: Contigs, folder: Path) -> None:
    assigned = binning.assignments()
    with atomic_files(folder, FILES) as new:
        (new / "bins.tsv").write_bytes(format_rows([("contig", "bin"), *assigned.items()]))
        (new / "summary.tsv").write_bytes(format_rows([("bin", *Bin._fields[1:]), *binning.bins]))
        sample = re.sub(r"[^A-Za-z0-9._]", "_", folder.resolve().name)
        rows = "".join(f"{contig}\t{name}\n" for contig, name in assigned.items())
        (new / "bins.cami").write_bytes(f"@Version:0.9.1\n@SampleID:{sample}\n\n@@SEQUENCEID\tBINID\n{rows}".encode())
        if not contigs.batches:
            return
        (new / "bins").mkdir()
        records, order = list(contigs.records()), np.argsort(binning.labels, kind="stable")
        members = np.split(order, np.searchsorted(binning.labels[order], np.arange(len(binning.bins))))
        for name, own in zip(["unbinned", *(f"bins/{one.name}" for one in binning.bins)], members, strict=True):
            with (new / f"{name}.fasta").open("wb") as file:
                for batch, record in map(records.__getitem__, own):
                    file.write(fasta_record(batch.header(record), batch.sequence(record)))
