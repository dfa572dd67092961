"""`seqweft recover` beside cd-hit + abPOA, and whether its `p` is true.

Usage: python benchmarks/pools.py [real] [simulated] [variants] [reliability] [large]
"""

import gzip
import random
import re
import time
from itertools import chain, pairwise

import numpy as np
import pyabpoa
from common import DATA, heading, main, row, run, scratch, seqweft, write_fasta

from seqweft import fastx_read, recover, revcomp
from seqweft.evaluation.strands import evaluate_strands

POOLS = DATA / "pools"
COLUMNS = ("`gnn`: % exact, CPU s", "`abundance`", "cd-hit + abPOA")
LCRC_PRIMERS = ("ATAATTGGCTCCTGCTTGCA", "AATGTAGGCGGAAAGTGCAA")
LEVELS = (0, 0.1, 0.5, 0.9, 0.99, 1)
LIBRARIES = {
    "Aged: 40 half-length fragments, 1% error": "--depth 47 --breaks 1 --error 0.008 --skew 0",
    "Aged, with C/T tails": "--depth 80 --breaks 2 --tails --both-strands",
    "Nanopore, depth 10": "--sequencer nanopore",
    "Nanopore, depth 10, sets of 20 that differ in an index": "--sequencer nanopore --codec indexed",
    "Photolithographic, 80 bases, depth 40": "--length 80 --synthesis 0.08 --depth 40",
    "80 to 200 bases": "--length 80 --up-to 200",
    "110 bases in reads of 150": "--length 110 --read-length 150 --read-through",
    "Three molecules a strand, depth 20": "--molecules 3 --depth 20 --synthesis 0.005 --pcr-errors 0.001",
}
DILUTED = "--molecules 5 --depth 40 --synthesis 0.008 --pcr-errors 0.002"
NEAR_IDENTICAL = {
    "Diluted": DILUTED,
    "Variants": "--codec variants --depth 60 --skew 0.7 --pcr-errors 0.002",
    "Alleles": "--codec alleles --depth 60 --skew 0.7 --pcr-errors 0.002",
    "Variants, diluted": f"--codec variants {DILUTED}",
    "Alleles, diluted": f"--codec alleles {DILUTED}",
    "Distant relatives, diluted": f"--codec relatives {DILUTED}",
}


def peer(reads, out, *options):
    by_name, aligner = {name: bases for name, bases, _ in fastx_read(reads)}, pyabpoa.msa_aligner()
    seconds = run(
        "cd-hit-est", "-i", reads, "-o", out, "-c", 0.85, "-n", 8, "-r", 0, "-T", 1, "-M", 0, "-d", 0, *options
    ).cpu
    clusters = [
        re.findall(r">(\S+)\.\.\.", block) for block in out.with_suffix(".clstr").read_text().split(">Cluster")[1:]
    ]
    start = time.process_time()
    found = [aligner.msa([by_name[name] for name in names], True, False).cons_seq[0] for names in clusters]
    write_fasta(out, dict(enumerate(found)))
    return seconds + time.process_time() - start


def compare(name, reads, truth, options, peer_options=None):
    def cell(seconds):
        return f"{100 * evaluate_strands(out, truth).strand_recovery:.2f}, {seconds:.1f}"

    with scratch() as folder:
        out = folder / "out"
        cells = [
            cell(seqweft("recover", reads, "-t1", "--scorer", scorer, "-o", out, *options).cpu)
            for scorer in ("gnn", "abundance")
        ]
        row(name, *cells, "" if peer_options is None else cell(peer(reads, out, *peer_options)))


def sequences(path):
    return [bases for _, bases, _ in fastx_read(path)]


def lines(path):
    return gzip.decompress(path.read_bytes()).decode()


def shuffled(path, items):
    return write_fasta(path, dict(enumerate(random.Random(2027).sample(items, len(items)))))


def cnr():
    """Each strand with its reads in random order, and the numbers of those that no model was trained on."""
    rng = random.Random(2027)
    offsets = [int(line.split()[1]) for line in (POOLS / "cnr/cycle_position.tsv").read_text().splitlines()[1:]]
    clusters = [text.split() for text in re.split("=+", lines(POOLS / "cnr/clusters.txt.gz"))[1:]]
    unseen = sorted((i for i, offset in enumerate(offsets) if 180_200 < offset < 262_000), key=offsets.__getitem__)
    return sequences(POOLS / "cnr/strands.fa.gz"), [rng.sample(reads, len(reads)) for reads in clusters], unseen


def cnr_name(cap):
    return f"CNR, at most {cap} reads" if cap < 1000 else "CNR, all reads"


def illumina_pools(folder):
    """Each one's name, reads, strands and primers."""
    payloads = [bases[20:-20] for bases in sequences(POOLS / "lcrc/strands.fa.gz")]
    yield "LCRC", POOLS / "lcrc/reads.fq.gz", shuffled(folder / "truth.fa", payloads), LCRC_PRIMERS
    for name, pool in (("Gimpel", "gimpel"), ("Gimpel, diluted", "gimpel_diluted")):
        reads = shuffled(folder / "reads.fa", lines(POOLS / pool / "reads.txt.gz").split())
        yield name, reads, POOLS / pool / "strands.fa.gz", ()


def simulated_pools(recipes, folder):
    reads, truth = folder / "reads.fq", folder / "truth.fa"
    for name, recipe in recipes.items():
        common = ["-n", 3000, "--one-strand", "--seed", 2027, "-o", reads, "--truth", truth]
        seqweft("simulate", "pool", *common, *recipe.split())
        yield name, shuffled(folder / "reads.fa", sequences(reads)), truth, ()


def real():
    heading("Pool", *COLUMNS)
    strands, clusters, unseen = cnr()
    with scratch() as folder:
        truth = shuffled(folder / "truth.fa", [strands[i] for i in unseen])
        for cap in (3, 5, 10, 1000):
            reads = shuffled(folder / "reads.fa", [read for reads in clusters for read in reads[:cap]])
            compare(cnr_name(cap), reads, truth, [], ["-G", 0, "-aS", 0.92] if cap in (5, 1000) else None)
        # Every eighth strand shares no base with another. Eight such pools make up the same test strands.
        exact = 0
        for turn in range(8):
            reads = shuffled(folder / "reads.fa", [read for i in unseen[turn::8] for read in clusters[i][:5]])
            seqweft("recover", reads, "-o", folder / "out.fa")
            exact += evaluate_strands(folder / "out.fa", truth).strand_recovery
        row("CNR, at most 5, in 8 pools without overlaps", f"{100 * exact:.2f}", "", "")
        for name, reads, truth, primers in illumina_pools(folder):
            compare(name, reads, truth, ["--primers", *primers] if primers else [], None if primers else [])


def simulated():
    heading("3,000 strands", *COLUMNS)
    with scratch() as folder:
        for name, reads, truth, _ in simulated_pools(LIBRARIES, folder):
            compare(name, reads, truth, [], [])


def either_way(sequence):
    return min(sequence, revcomp(sequence))


def variants():
    heading("Pool", "`gnn`: false + missed", "`abundance`", "Fewer, %")
    with scratch() as folder:
        diluted = (pool for pool in illumina_pools(folder) if "diluted" in pool[0])
        for name, reads, truth, _ in chain(diluted, simulated_pools(NEAR_IDENTICAL, folder)):
            designed, errors = set(map(either_way, sequences(truth))), []
            for scorer in ("gnn", "abundance"):
                found = {either_way(strand.sequence) for strand in recover(reads, scorer=scorer).strands}
                errors.append((len(found - designed), len(designed - found)))
            fewer = 100 * (1 - sum(errors[0]) / max(sum(errors[1]), 1))
            row(name, *(f"{false:,} + {missed:,}" for false, missed in errors), f"{fewer:.0f}")


def cnr_pools(folder):
    strands, clusters, unseen = cnr()
    truth = shuffled(folder / "truth.fa", [strands[i] for i in unseen])
    for cap in (3, 5, 10, 1000):
        yield (
            cnr_name(cap),
            shuffled(folder / "reads.fa", [read for i in unseen for read in clusters[i][:cap]]),
            truth,
            (),
        )


def reliability():
    heading("Pool", *(f"`p` {low} to {high}" for low, high in pairwise(LEVELS)), "Brier")
    with scratch() as folder:
        pools = chain(cnr_pools(folder), illumina_pools(folder), simulated_pools(LIBRARIES | NEAR_IDENTICAL, folder))
        for name, reads, truth, primers in pools:
            designed, found = set(map(either_way, sequences(truth))), recover(reads, primers=primers).strands
            stated = np.array([strand.probability for strand in found])
            exact = np.array([either_way(strand.sequence) in designed for strand in found])
            levels = (np.digitize(stated, LEVELS[1:-1]) == level for level in range(len(LEVELS) - 1))
            cells = (f"{stated[at].sum():.0f}, {exact[at].sum()} of {at.sum()}" if at.any() else "" for at in levels)
            row(name, *cells, f"{np.mean((stated - exact) ** 2):.3f}")


def large():
    heading("Strands of 150 bases, Illumina, depth 10", "% exact", "Wall s, two threads", "Peak GB")
    with scratch() as folder:
        for strands in (60_715, 607_150):
            seqweft("simulate", "pool", "-n", strands, "-o", folder / "reads.fq", "--truth", folder / "truth.fa")
            cost = seqweft("recover", folder / "reads.fq", "-t2", "-o", folder / "out.fa")
            exact = evaluate_strands(folder / "out.fa", folder / "truth.fa").strand_recovery
            row(f"{strands:,}", 100 * exact, cost.wall, cost.megabytes / 1024)


if __name__ == "__main__":
    main(real=real, simulated=simulated, variants=variants, reliability=reliability, large=large)
