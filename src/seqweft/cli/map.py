"""`seqweft map`."""

import time
from pathlib import Path

import click

from seqweft.cli.common import PATH, announce_compiling, progress_bar, quiet_option, say, threads_option
from seqweft.mapping.presets import CHAINERS, DEFAULT_PRESET, PRESETS


@click.command("map")
@click.argument("reference", type=PATH)
@click.argument("reads", type=PATH, nargs=-1)
@click.option(
    "-x", "preset", metavar="PRESET", help=f"{', '.join(PRESETS)}.  [default: the index's, or {DEFAULT_PRESET}]"
)
@click.option("-o", "output", type=PATH, help="Write here, not to standard output.")
@click.option("-d", "saved_index", type=PATH, help="Save the index here; it can then stand in for REFERENCE.")
@click.option(
    "--chainer",
    type=click.Choice(CHAINERS),
    default="hybrid",
    show_default=True,
    help="Ask the network about unsure reads, about none, or about all.",
)
@click.option("--model", type=PATH, help="A network from `seqweft train chainer`.")
@threads_option
@quiet_option
def map_command(
    reference: Path,
    reads: tuple[Path, ...],
    preset: str | None,
    output: Path | None,
    saved_index: Path | None,
    chainer: str,
    model: Path | None,
    threads: int,
    quiet: bool,
) -> None:
    """Place long READS on a REFERENCE, and write PAF.

    READS are FASTA or FASTQ files, plain or compressed; folders of them; or - for standard input.
    """
    from seqweft.io.atomic import refuse_to_overwrite
    from seqweft.io.reads import list_files
    from seqweft.mapping.index import open_index
    from seqweft.mapping.mapper import MapOptions, Mapper
    from seqweft.mapping.pipeline import map_files

    if not reads and not saved_index:
        raise click.UsageError("give READS to map (- for standard input), or -d to save an index")
    started = time.monotonic()
    announce_compiling(quiet)
    files = list_files(reads)
    refuse_to_overwrite([output, saved_index], [reference, model, *files])
    index = open_index(reference, preset, threads=threads)
    if saved_index:
        index.save(saved_index)
    if not reads:
        say(f"indexed {index.reference.contig_lengths().sum():,} bases in {time.monotonic() - started:.1f} s", quiet)
        return
    mapper = Mapper(index, MapOptions(chainer, model))
    with progress_bar("reads", quiet) as advance:
        totals = map_files(mapper, files, output, threads, lambda added: advance(added.reads))
    say(
        f"mapped {totals.mapped:,} of {totals.reads:,} reads ({totals.bases / 1e6:,.1f} Mb) in "
        f"{time.monotonic() - started:.1f} s; the network was asked {totals.asked:,} times",
        quiet,
    )
