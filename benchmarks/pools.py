"""`seqweft recover` beside cd-hit + abPOA. Usage: python benchmarks/pools.py [real] [simulated] [large]"""

import gzip
import random
import re
import time

import pyabpoa
from common import DATA, heading, main, row, run, scratch, seqweft, write_fasta

from seqweft import fastx_read
from seqweft.evaluation.strands import evaluate_strands

POOLS = DATA / "pools"
COLUMNS = ("`gnn`: % exact, CPU s", "`abundance`", "cd-hit + abPOA")


def peer(reads, out, *options):
    sequences, aligner = {name: bases for name, bases, _ in fastx_read(reads)}, pyabpoa.msa_aligner()
    seconds = run(
        "cd-hit-est", "-i", reads, "-o", out, "-c", 0.85, "-n", 8, "-r", 0, "-T", 1, "-M", 0, "-d", 0, *options
    ).cpu
    clusters = [
        re.findall(r">(\S+)\.\.\.", block) for block in out.with_suffix(".clstr").read_text().split(">Cluster")[1:]
    ]
    start = time.process_time()
    found = [aligner.msa([sequences[name] for name in names], True, False).cons_seq[0] for names in clusters]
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


def real():
    heading("Pool", *COLUMNS)
    rng = random.Random(2027)
    strands = [bases for _, bases, _ in fastx_read(POOLS / "cnr/strands.fa.gz")]
    offsets = [int(line.split()[1]) for line in (POOLS / "cnr/cycle_position.tsv").read_text().splitlines()[1:]]
    clusters = re.split("=+", gzip.decompress((POOLS / "cnr/clusters.txt.gz").read_bytes()).decode())[1:]
    clusters = [rng.sample(reads, len(reads)) for reads in map(str.split, clusters)]
    unseen = sorted((i for i, offset in enumerate(offsets) if 180_200 < offset < 262_000), key=offsets.__getitem__)
    with scratch() as folder:

        def fasta(name, sequences):
            return write_fasta(folder / name, dict(enumerate(rng.sample(sequences, len(sequences)))))

        truth, length = fasta("truth.fa", [strands[i] for i in unseen]), ["--length", 110]
        for cap in (3, 5, 10, 1000):
            reads = fasta("reads.fa", [read for reads in clusters for read in reads[:cap]])
            name = f"CNR, at most {cap} reads" if cap < 1000 else "CNR, all reads"
            compare(name, reads, truth, length, ["-G", 0, "-aS", 0.92] if cap in (5, 1000) else None)
        # Every eighth strand shares no base with another. Eight such pools make up the same test strands.
        exact = 0
        for turn in range(8):
            reads = fasta("reads.fa", [read for i in unseen[turn::8] for read in clusters[i][:5]])
            seqweft("recover", reads, *length, "-o", folder / "out.fa")
            exact += evaluate_strands(folder / "out.fa", truth).strand_recovery
        row("CNR, at most 5, in 8 pools without overlaps", f"{100 * exact:.2f}", "", "")
        primers = ["--primers", "ATAATTGGCTCCTGCTTGCA", "AATGTAGGCGGAAAGTGCAA"]
        truth = fasta("truth.fa", [bases[20:-20] for _, bases, _ in fastx_read(POOLS / "lcrc/strands.fa.gz")])
        compare("LCRC", POOLS / "lcrc/reads.fq.gz", truth, primers)
        reads = fasta("reads.fa", gzip.decompress((POOLS / "gimpel/reads.txt.gz").read_bytes()).decode().split())
        compare("Gimpel", reads, POOLS / "gimpel/strands.fa.gz", ["--length", 129], [])


def simulated():
    heading("3,000 strands of 150 bases", *COLUMNS)
    with scratch() as folder:
        for name, recipe in {
            "Aged: 40 half-length fragments, 1% error": ["--depth", 47, "--breaks", 1, "--error", 0.008, "--skew", 0],
            "Nanopore, depth 10": ["--sequencer", "nanopore"],
            "Nanopore, depth 10, sets of 20 that differ in an index": ["--sequencer", "nanopore", "--codec", "indexed"],
        }.items():
            reads, truth = folder / "reads.fq", folder / "truth.fa"
            seqweft(
                "simulate", "pool", "-n", 3000, "--one-strand", "--seed", 2027, "-o", reads, "--truth", truth, *recipe
            )
            compare(name, write_fasta(folder / "reads.fa", {n: s for n, s, _ in fastx_read(reads)}), truth, [], [])


def large():
    heading("Strands of 150 bases, Illumina, depth 10", "% exact", "Wall s, two threads", "Peak GB")
    with scratch() as folder:
        for strands in (60_715, 607_150):
            seqweft("simulate", "pool", "-n", strands, "-o", folder / "reads.fq", "--truth", folder / "truth.fa")
            cost = seqweft("recover", folder / "reads.fq", "-t2", "-o", folder / "out.fa")
            exact = evaluate_strands(folder / "out.fa", folder / "truth.fa").strand_recovery
            row(f"{strands:,}", 100 * exact, cost.wall, cost.megabytes / 1024)


if __name__ == "__main__":
    main(real=real, simulated=simulated, large=large)
