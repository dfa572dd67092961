"""`seqweft train`."""

from pathlib import Path
from typing import Any

import click

from seqweft.cli.common import PATH, announce_compiling, quiet_option, say, seed_option


@click.group(context_settings={"show_default": True})
def train() -> None:
    """Train a network. Needs the `train` extra."""


def _epoch_line(epoch: Any) -> str:
    return f"epoch {epoch.number}: loss {epoch.training_loss:.4f}, on held-out examples {epoch.validation_loss:.4f}"


@train.command()
@click.argument("genomes", type=PATH, nargs=-1)
@click.option("-o", "output", type=PATH, required=True, help="The ONNX file, for `map --model`.")
@click.option("--simulated", type=click.IntRange(0), help="Reads to simulate.  [default: 1500000, or 0 with --reads]")
@click.option("--reads", type=PATH, multiple=True, help="Your reads, from the first of GENOMES; needs --alignments.")
@click.option("--alignments", type=PATH, help="Their trusted alignments, as PAF, SAM or BAM.")
@click.option("-x", "preset", metavar="PRESET", help="For your reads, as in `map`.")
@click.option("--epochs", type=click.IntRange(1), default=10)
@click.option("--dp-weights", type=PATH, help="Also write the calibration of `--chainer dp`, as JSON.")
@seed_option
@quiet_option
def chainer(
    genomes: tuple[Path, ...],
    output: Path,
    simulated: int | None,
    reads: tuple[Path, ...],
    alignments: Path | None,
    preset: str | None,
    epochs: int,
    dp_weights: Path | None,
    seed: int,
    quiet: bool,
) -> None:
    """Train the network that `map` asks about unsure reads.

    It learns from reads that it simulates from GENOMES and from generated genomes, or from your own aligned reads.
    """
    if (reads or alignments) and not (reads and alignments and genomes):
        raise click.UsageError("to train on your reads, give their genome, --reads and --alignments")
    import numpy as np

    from seqweft.io.atomic import refuse_to_overwrite
    from seqweft.io.reads import list_files
    from seqweft.learning.chain_examples import Examples, aligned_examples, simulated_examples
    from seqweft.learning.chainer import train_chainer
    from seqweft.mapping.index import open_index

    announce_compiling(quiet)
    files, references = list_files(reads), list_files(genomes)
    refuse_to_overwrite([output, dp_weights], [*references, *files, alignments])
    rng, examples = np.random.default_rng(seed), list[Examples]()
    if alignments:
        examples += aligned_examples(open_index(references[0], preset), files, alignments, rng)
    if simulated or (simulated is None and not reads):
        examples += simulated_examples(references, simulated or 1_500_000, rng)
    say(f"training on {sum(len(part.right) for part in examples):,} seed graphs", quiet)
    train_chainer(examples, output, epochs, seed, dp_weights, lambda epoch: say(_epoch_line(epoch), quiet))
