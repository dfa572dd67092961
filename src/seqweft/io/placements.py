"""Where reads lie, from PAF, SAM or BAM: a mapper's answers, or the truth."""

import io
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from seqweft.errors import SeqweftError
from seqweft.io.reads import display_name, open_input

_SAM_HEADERS = ("@HD\t", "@SQ\t", "@PG\t", "@RG\t", "@CO\t", "BAM\1")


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
    with open_input(path) as stream:
        lines = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
        first = lines.readline()
        for place in _from_sam(path) if first.startswith(_SAM_HEADERS) else _from_paf(chain([first], lines), path):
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


def _from_sam(path: Path) -> Iterator[Placement]:
    import pysam

    if not path.is_file():
        raise SeqweftError(f"{display_name(path)}: SAM or BAM must be given as a file here, not through a pipe")
    pysam.set_verbosity(0)
    try:
        with pysam.AlignmentFile(str(path), check_sq=False) as file:
            for record in file.fetch(until_eof=True):
                name, length = record.query_name or "", record.infer_read_length() or record.query_length
                if record.is_unmapped or not record.cigartuples:
                    yield Placement(name, length)
                elif not record.is_secondary:
                    cigar = record.cigartuples[:: -1 if record.is_reverse else 1]
                    left, right = (sum(size for kind, size in end if kind in (4, 5)) for end in (cigar[:1], cigar[-1:]))
                    contig = record.reference_name or ""
                    on_contig = (
                        contig,
                        file.get_reference_length(contig),
                        record.reference_start,
                        record.reference_end or 0,
                    )
                    yield Placement(
                        name, length, left, length - right, record.is_reverse, *on_contig, record.mapping_quality
                    )
    except (OSError, ValueError) as error:
        raise SeqweftError(f"{path}: is damaged or truncated ({error})") from error
