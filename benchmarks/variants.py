"""Plants structural variants in 10 Mb of chr20, and calls them with Sniffles2 from our BAM and from minimap2's."""

import re
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np
import pysam
from common import chr20, heading, minimap2, row, run, scratch, seqweft, write_fasta

from seqweft import fastx_read, revcomp

KINDS = ["DEL"] * 70 + ["INS"] * 70 + ["INV"] * 30 + ["DUP"] * 30


class Variant(NamedTuple):
    kind: str
    position: int
    size: int


def transposon_copies(genome):
    """Where the genome's commonest varied 24-mer lies: in human DNA, in Alu elements."""
    counts = Counter(genome[at : at + 24] for at in range(1_000_000))
    word = next(word for word, _ in counts.most_common() if len({word[at : at + 3] for at in range(22)}) > 16)
    return [found.start() for found in re.finditer(word, genome)]


def plant(genome, rng, moved):
    """A sample's genome and its variants.

    Half of the insertions are new sequence. The others copy a transposon, or if `moved` any segment of the genome.
    """
    transposons = transposon_copies(genome)
    parts, variants, done, step = [], [], 0, len(genome) // (len(KINDS) + 1)
    for number, kind in enumerate(rng.permutation(KINDS), 1):
        position = number * step + int(rng.integers(-5000, 5000))
        size = int(np.exp(rng.uniform(np.log(50 if kind in ("DEL", "INS") else 300), np.log(10_000))))
        source = int(rng.integers(len(genome) - size))
        if kind == "INS" and number % 2 and not moved:
            source, size = rng.choice(transposons) - 150, 300
        segment = genome[position : position + size]
        inserted = genome[source : source + size] if number % 2 else "".join(rng.choice(list("ACGT"), size))
        parts += [
            genome[done:position],
            {"DEL": "", "INS": inserted + segment, "INV": revcomp(segment), "DUP": segment * 2}[kind],
        ]
        variants.append(Variant(kind, position, size))
        done = position + size
    return "".join([*parts, genome[done:]]), variants


def expand(genome, rng):
    """A sample's genome in which tandem repeats, 30 kb apart or more, have grown by 100 bases to 5 kb."""
    parts, variants, done = [], [], 0
    for repeat in re.finditer(r"([ACGT]{2,60}?)\1{3,}", genome):
        unit = repeat[1]
        if len(repeat[0]) >= 40 and len(set(unit)) > 1 and repeat.start() > done + 30_000:
            added = unit * int(np.exp(rng.uniform(np.log(100), np.log(5000))) // len(unit))
            parts += [genome[done : repeat.start()], added]
            variants.append(Variant("INS", repeat.start(), len(added)))
            done = repeat.start()
    return "".join([*parts, genome[done:]]), variants


def agrees(call, truth):
    """Truvari's default distances. A duplication may be called as an insertion anywhere in the copied segment.

    Sniffles2 also reports the ends of an inversion as breakends.
    """
    if (call.kind, truth.kind) == ("BND", "INV"):
        return min(abs(call.position - truth.position - end) for end in (0, truth.size)) <= 500
    as_insertion = truth.kind == "DUP" and call.kind == "INS"
    near = -500 <= call.position - truth.position <= 500 + truth.size * as_insertion
    return (
        near
        and (as_insertion or call.kind == truth.kind)
        and min(call.size, truth.size) >= 0.7 * max(call.size, truth.size)
    )


def score(bam, reference, variants):
    run(
        "sniffles",
        "--input",
        bam,
        "--vcf",
        bam.with_suffix(".vcf"),
        "--reference",
        reference,
        "--allow-overwrite",
        "-t",
        2,
    )
    with pysam.VariantFile(bam.with_suffix(".vcf")) as file:
        calls = [Variant(call.info["SVTYPE"], call.pos, abs(call.info.get("SVLEN", 0))) for call in file]
    recall = np.mean([any(agrees(call, truth) for call in calls) for truth in variants])
    precision = np.mean([any(agrees(call, truth) for truth in variants) for call in calls])
    return f"{2 * precision * recall / (precision + recall):.3f} ({precision:.3f}, {recall:.3f})"


def compare(preset, profile, name, change):
    with scratch() as folder:
        genome = next(fastx_read(chr20()))[1][40_000_000:50_000_000]
        changed, variants = change(genome, np.random.default_rng(1))
        reference, sample = (
            write_fasta(folder / "ref.fa", {"20": genome}),
            write_fasta(folder / "sample.fa", {"20": changed}),
        )
        reads, ours, peer = folder / "reads.fq", folder / "ours.bam", folder / "peer.bam"
        seqweft("simulate", "reads", sample, "--profile", profile, "--length", 15000, "-n", 10000, "-o", reads)
        mine = seqweft("map", "-x", preset, "-t2", reference, reads, "--sort", "-o", ours).wall
        theirs = minimap2(preset, "-a", "-t2", reference, reads, out=folder / "peer.sam").wall
        theirs += run("samtools", "sort", "-@1", "--write-index", "-o", peer, folder / "peer.sam").wall
        scores = (score(bam, reference, variants) for bam in (ours, peer))
        row(profile, name, *scores, f"{mine:.1f} / {theirs:.1f}")


if __name__ == "__main__":
    heading("Reads, 15x", "Variants", "F1 (precision, recall)", "minimap2's", "Wall s to a sorted BAM")
    with_alus, with_segments = (partial(plant, moved=moved) for moved in (False, True))
    compare("map-ont", "r9", "Half the insertions copy an Alu", with_alus)
    compare("map-hifi", "hifi", "Half the insertions copy an Alu", with_alus)
    compare("map-ont", "r9", "Half the insertions copy any segment", with_segments)
    compare("map-ont", "r10", "Tandem expansions", expand)
