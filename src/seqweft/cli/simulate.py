"""`seqweft simulate`."""

from dataclasses import replace
from pathlib import Path

import click

from seqweft.cli.common import PATH, seed_option

SHARE = click.FloatRange(0, 1)


@click.group(context_settings={"show_default": True})
def simulate() -> None:
    """Make data whose truth is known."""


@simulate.command()
@click.argument("genome", type=PATH)
@click.option("-o", "output", type=PATH, help="FASTQ, compressed if named .gz.  [default: standard output]")
@click.option("--truth", type=PATH, help="Write each read's origin here, as PAF.")
@click.option(
    "--generate", type=click.IntRange(1000), metavar="BASES", help="First generate GENOME, which must not exist yet."
)
@click.option(
    "--style",
    type=click.Choice(["human", "bacterial", "at-rich", "satellite", "random"]),
    default="human",
    help="The repeats of a generated genome.",
)
@click.option("--contigs", type=click.IntRange(1), default=1, help="Of a generated genome.")
@click.option("-n", "--count", type=click.IntRange(0), default=1000, help="Reads.")
@click.option("--length", type=click.IntRange(50), default=9000, help="Mean read length.")
@click.option("--length-spread", type=click.FloatRange(0), default=0.5, help="Its standard deviation / mean.")
@click.option(
    "--profile", type=click.Choice(["paper", "r9", "r10", "hifi", "clr"]), default="r9", help="Of the errors."
)
@click.option("--error", type=click.FloatRange(0, 0.4), help="Edits a base, instead of the profile's.")
@click.option("--junk", type=SHARE, default=0.0, help="Share of random and low-complexity reads.")
@click.option("--chimeric", type=SHARE, default=0.0, help="Share of reads that join two places.")
@click.option("--foreign", type=SHARE, default=0.0, help="Share of reads from another genome.")
@seed_option
def reads(
    genome: Path,
    output: Path | None,
    truth: Path | None,
    generate: int | None,
    style: str,
    contigs: int,
    count: int,
    length: int,
    length_spread: float,
    profile: str,
    error: float | None,
    junk: float,
    chimeric: float,
    foreign: float,
    seed: int,
) -> None:
    """Draw long reads from GENOME, a FASTA file."""
    import numpy as np

    from seqweft.io.atomic import refuse_to_overwrite
    from seqweft.mapping.reference import read_reference
    from seqweft.simulation.errors import PROFILES
    from seqweft.simulation.genomes import STYLES, generate_genome
    from seqweft.simulation.reads import ReadRecipe, reference_of, simulate_reads, write_reads, write_reference

    refuse_to_overwrite([output, truth, genome if generate else None], [genome])
    rng = np.random.default_rng(seed)
    if generate:
        reference = reference_of(np.array_split(generate_genome(generate, STYLES[style], rng), contigs))
        write_reference(reference, genome)
    else:
        reference = read_reference(genome)
    errors = PROFILES[profile] if error is None else replace(PROFILES[profile], rate=error)
    recipe = ReadRecipe(count, length, errors, length_spread, junk, chimeric, foreign)
    write_reads(simulate_reads(reference, recipe, rng), output, truth)
