"""An assembly, and its files."""

from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from seqweft.errors import SeqweftError
from seqweft.io.atomic import open_output, refuse_to_overwrite

_FILES = ("contigs.fasta", "graph.gfa", "contigs.tsv")


class Contig(NamedTuple):
    name: str
    sequence: str
    depth: float
    circular: bool


class Assembly(NamedTuple):
    contigs: list[Contig]  # the longest first
    links: list[tuple[str, str, str, str]]  # contig, + or -, next contig, + or -


def check_folder(folder: Path, inputs: list[Path], force: bool) -> None:
    refuse_to_overwrite([folder / name for name in _FILES], inputs)
    earlier = [name for name in _FILES if (folder / name).exists()]
    if earlier and not force:
        raise SeqweftError(
            f"{folder}: already holds {earlier[0]}; choose another folder, or give --force to replace it"
        )
    folder.mkdir(parents=True, exist_ok=True)


def write_assembly(assembly: Assembly, folder: Path) -> None:
    with ExitStack() as files:
        fasta, graph, table = (files.enter_context(open_output(folder / name)) for name in _FILES)
        graph.write(b"H\tVN:Z:1.0\n")
        table.write(b"contig\tlength\tdepth\tcircular\n")
        for name, sequence, depth, circular in assembly.contigs:
            lines = [sequence[at : at + 80] for at in range(0, len(sequence), 80)]
            fasta.write(
                "\n".join(
                    [f">{name} length={len(sequence)} depth={depth:.1f} circular={str(circular).lower()}", *lines, ""]
                ).encode()
            )
            graph.write(f"S\t{name}\t{sequence}\tLN:i:{len(sequence)}\tDP:f:{depth:.1f}\n".encode())
            table.write(f"{name}\t{len(sequence)}\t{depth:.1f}\t{'yes' if circular else 'no'}\n".encode())
        graph.writelines("\t".join(["L", *link, "0M\n"]).encode() for link in assembly.links)
        # GFA gives segments and paths one set of names.
        graph.writelines(f"P\t{contig.name}_path\t{contig.name}+\t*\n".encode() for contig in assembly.contigs)
