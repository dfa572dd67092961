"""Inputs, timed commands and table rows for the benchmarks."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("SEQWEFT_DATA", ROOT.parent / "shared/data"))
QUICK = "--quick" in sys.argv  # tiny sizes, to check that a benchmark runs
SEQWEFT = [sys.executable, "-m", "seqweft"]


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def run(*command: object, out: Path | None = None) -> Cost:
    with scratch() as folder, open(out or os.devnull, "wb") as file:
        timed = ["/usr/bin/time", "-o", folder / "cost", "-f", "%U %S %e %M", *map(str, command)]
        done = subprocess.run(timed, stdout=file, stderr=subprocess.PIPE, text=True)
        if done.returncode:
            sys.exit(done.stderr[-2000:])
        user, system, wall, kilobytes = map(float, (folder / "cost").read_text().split())
    return Cost(user + system, wall, kilobytes / 1024)


def seqweft(*arguments: object, out: Path | None = None) -> Cost:
    return run(*SEQWEFT, *arguments, out=out)


def minimap2(preset: str, *arguments: object, out: Path | None = None) -> Cost:
    """Debian's version predates lr:hq, so that preset is spelt out."""
    flags = ["-k19", "-w19", "-U50,500", "-g10k"] if preset == "lr:hq" else ["-x", preset]
    return run("minimap2", *flags, *arguments, out=out)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def debian(package: str, path: str) -> Path:
    return Path(subprocess.check_output([ROOT / "scripts/debian-example", package, path], text=True).strip())


def chr20() -> Path:
    return debian("vt-examples", "vt/examples/ref/20.fa.gz")


def ecoli() -> Path:
    return debian("ragout-examples", "ragout/examples/E.Coli/references/MG1655-K12.fasta.gz")


def write_fasta(path: Path, records: dict[str, str]) -> Path:
    path.write_text("".join(f">{name}\n{sequence}\n" for name, sequence in records.items()))
    return path


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def main(**parts) -> None:
    """Runs the parts that the command line names, or all of them."""
    for name in [word for word in sys.argv[1:] if word != "--quick"] or parts:
        if name not in parts:
            sys.exit(f"choose from: {', '.join(parts)}")
        parts[name]()
