"""Where reads lie, from PAF, SAM or BAM: a mapper's answers, or the truth."""

import io
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

from seqweft.core.cigar import HARD_CLIP, SOFT_CLIP
from seqweft.errors import SeqweftError
from seqweft.io import bam
from seqweft.io.reads import display_name, naming_damage, open_input


class Placement(NamedTuple):
    """A primary or supplementary alignment, or, with no contig, a read that belongs nowhere."""

    read: str
    read_length: int
    read_start: int = 0
    read_end: int = 0
    reverse: bool = False
    contig: str = ""
    contig_length: int = 0
    start: int = 0
    end: int = 0
    mapq: int = 0


def placement_line(place: Placement) -> str:
    strand = "+-"[place.reverse] if place.contig else "*"
    span = place.end - place.start
    return "\t".join(map(str, (*place[:4], strand, place.contig or "*", *place[6:9], span, span, place.mapq))) + "\n"


def read_placements(path: Path) -> dict[str, list[Placement]]:
    """Each read's placements in the file's order, without the secondary ones."""
    placements: dict[str, list[Placement]] = {}
    with open_input(path) as stream, naming_damage(display_name(path)):
        start = stream.readline()
        lines = chain(start.decode("utf-8-sig", "replace").splitlines(), io.TextIOWrapper(stream, "utf-8", "replace"))
        for place in _from_sam(path, start, stream) if start.startswith(bam.SIGNATURES) else _from_paf(lines, path):
            placements.setdefault(place.read, []).append(place)
    return placements


def _from_paf(lines: Iterator[str], path: Path) -> Iterator[Placement]:
    for number, line in enumerate(lines, 1):
        fields = line.split()
        if not fields or "tp:A:S" in fields[12:]:
            continue
        try:
            length, read_start, read_end, size, start, end, mapq = (int(fields[i]) for i in (1, 2, 3, 6, 7, 8, 11))
            reverse = {"+": False, "-": True, "*": False}[fields[4]]
        except (ValueError, LookupError):
            raise SeqweftError(f"{display_name(path)}: line {number} is not PAF, with its 12 columns") from None
        contig = "" if fields[5] == "*" else fields[5]
        yield Placement(fields[0], length, read_start, read_end, reverse, contig, size, start, end, mapq)


def _from_sam(path: Path, start: bytes, rest: BinaryIO) -> Iterator[Placement]:
    with bam.open_alignments(path, display_name(path), start, rest) as file:
        for record in file.records:
            name, length = record.query_name, record.infer_read_length() or record.query_length
            if record.is_unmapped or not record.cigartuples:
                yield Placement(name, length)
            elif not record.is_secondary:
                cigar = record.cigartuples[:: -1 if record.is_reverse else 1]
                left, right = (size * (kind in (SOFT_CLIP, HARD_CLIP)) for kind, size in (cigar[0], cigar[-1]))
                contig = (record.reference_name, file.header.get_reference_length(record.reference_name))
                span = (record.reference_start, record.reference_end)
                yield Placement(
                    name, length, left, length - right, record.is_reverse, *contig, *span, record.mapping_quality
                )
