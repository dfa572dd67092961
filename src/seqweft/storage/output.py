"""Writes recovered strands, and the table of their reads."""

from pathlib import Path

from seqweft.io.atomic import open_output
from seqweft.io.tables import as_text
from seqweft.storage.recovery import Recovery


def write_strands(recovery: Recovery, path: Path | None) -> None:
    """FASTQ if the name says so, and otherwise FASTA."""
    fastq = path is not None and path.name.lower().removesuffix(".gz").endswith((".fastq", ".fq"))
    with open_output(path) as file:
        for number, strand in enumerate(recovery.strands, 1):
            header = f"strand{number} reads={strand.reads} p={strand.probability:.4g}"
            header += f" primers={strand.pair + 1}" * (len(recovery.groups) > 1)
            text = (
                f"@{header}\n{strand.sequence}\n+\n{strand.qualities}\n" if fastq else f">{header}\n{strand.sequence}\n"
            )
            file.write(text.encode())


def write_assignments(recovery: Recovery, path: Path) -> None:
    """A row for each read and strand that it holds. Reads that hold none are left out."""
    names = recovery.read_names or []
    with open_output(path) as file:
        file.write(b"read\tstrand\n")
        for start in range(0, len(recovery.assignments), 100_000):
            rows = recovery.assignments[start : start + 100_000].tolist()
            file.write("".join(f"{as_text(names[read])}\tstrand{strand + 1}\n" for read, strand in rows).encode())
