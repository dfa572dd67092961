"""`seqweft map` beside minimap2. Usage: python benchmarks/mapping.py [speed] [accuracy] [alleles] [bounds] [python]"""

import time

import mappy
import numpy as np
from common import DATA, chr20, debian, heading, main, minimap2, row, scratch, seqweft, write_fasta

from seqweft import Aligner, fastx_read
from seqweft.evaluation.mapping import evaluate_mapping
from seqweft.io.placements import read_placements


def simulate(genome, folder, *recipe):
    seqweft(
        "simulate", "reads", genome, "-o", folder / "reads.fq", "--truth", folder / "truth", "--seed", 2027, *recipe
    )
    return folder / "reads.fq"


def both_indexes(preset, genome, folder, threads=1):
    ours = seqweft("map", "-x", preset, "-t", threads, "-d", folder / "ours", genome)
    return ours, minimap2(preset, "-t", threads, "-d", folder / "peer", genome)


def compare(name, preset, reads, folder):
    """Whole commands on a saved index, start-up included."""
    cells = []
    for flags in ([], ["-a"]):
        ours = min(seqweft("map", "-t1", *flags, folder / "ours", reads) for _ in range(2))
        peer = minimap2(preset, "-t1", *flags, folder / "peer", reads)
        cells += [f"{ours.cpu:.1f} / {peer.cpu:.1f}", f"{peer.cpu / ours.cpu:.1f}x"]
    row(name, f"`{preset}`", *cells, f"{ours.megabytes:.0f} / {peer.megabytes:.0f}")


def speed():
    heading("Reads", "Preset", "PAF, CPU s", "Ratio", "SAM, CPU s", "Ratio", "SAM, peak MB")
    with scratch() as folder:
        for preset, profile, length in [("map-ont", "r9", 9000), ("lr:hq", "r10", 15000), ("map-hifi", "hifi", 15000)]:
            both_indexes(preset, chr20(), folder)
            reads = simulate(chr20(), folder, "--profile", profile, "--length", length, "-n", 10**8 // length)
            compare(f"chr20, 100 Mb of simulated {profile}", preset, reads, folder)
        real = debian("wtdbg2-examples", "wtdbg2-examples/selfSampleData")
        both_indexes("map-pb", real / "reference.fasta", folder)
        compare("E. coli, 139 Mb of real PacBio CLR", "map-pb", real / "pacbio_filtered.fastq", folder)


def accuracy():
    heading("Genome", "Reads", "minimap2", "`dp`", "`hybrid`", "`gnn`", "`hybrid -c`", "Wrong at MAPQ 30+")
    short = ["--profile", "paper", "--length", 400, "--length-spread", 0, "-n", 20000]
    with scratch() as folder:
        unseen = write_fasta(folder / "chr20.fa", {name: bases[30_000_000:] for name, bases, _ in fastx_read(chr20())})
        seqweft("simulate", "reads", folder / "at.fa", "--generate", 23_000_000, "--style", "at-rich", "--seed", 99)
        centromere = DATA / "refs/human_chr8_centromere.fa.gz"
        for name, genome, preset, described, recipe in [
            ("chr20 from 30 Mb", unseen, "map-ont", "20,000 of 400 b, 15% error", short),
            ("chr20 from 30 Mb", unseen, "map-ont", "4,000 of 9 kb, 15% error", ["--profile", "paper", "-n", 4000]),
            ("Generated, 80% AT", folder / "at.fa", "map-ont", "20,000 of 400 b, 15% error", short),
            ("chr8 centromere", centromere, "lr:hq", "2,000 of 9 kb, R10", ["--profile", "r10", "-n", 2000]),
        ]:
            reads, out = simulate(genome, folder, *recipe), folder / "out.paf"
            minimap2(preset, genome, reads, out=out)
            scores = [evaluate_mapping(out, folder / "truth")]
            for flags in (["dp"], ["hybrid"], ["gnn"], ["hybrid", "-c"]):
                seqweft("map", "-x", preset, "--chainer", *flags, genome, reads, out=out)
                scores.append(evaluate_mapping(out, folder / "truth"))
            row(
                name,
                described,
                *(score.lost() for score in scores),
                f"{scores[2].wrong[30:].sum()} of {scores[2].right[30:].sum()}",
            )


def alleles():
    """A read is right only on its own allele, so errors at a variant site cost both mappers."""
    heading("Reads of 3,017 MLST alleles", "On their own allele", "Wrong at MAPQ 20+", "CPU s")
    database = debian("kleborate", "../../lib/python3/dist-packages/kleborate/data/Klebsiella_pneumoniae.fasta")
    with scratch() as folder:
        for profile, preset in (("hifi", "map-hifi"), ("r10", "map-ont"), ("r9", "map-ont")):
            reads = simulate(database, folder, "--profile", profile, "-n", 5000, "--length", 2000, "--length-spread", 0)
            truth, results = read_placements(folder / "truth"), []
            for mapper in (lambda *words, out: seqweft("map", "-x", *words, out=out), minimap2):
                cost = mapper(preset, "-c", "-t1", database, reads, out=folder / "out.paf")
                firsts = [places[0] for places in read_placements(folder / "out.paf").values()]
                wrong = [place.mapq for place in firsts if place.contig != truth[place.read][0].contig]
                results.append((len(firsts) - len(wrong), sum(mapq >= 20 for mapq in wrong), f"{cost.cpu:.1f}"))
            row(f"5,000 of {profile}", *(f"{ours} / {theirs}" for ours, theirs in zip(*results, strict=True)))


def bounds():
    heading("One read", "PAF, s", "Aligned, s")
    rng = np.random.default_rng(1)

    def noisy(sequence, rate):
        return "".join(
            np.where(rng.random(len(sequence)) < rate, rng.choice([*"ACGT", "", "AT"], len(sequence)), list(sequence))
        )

    [(_, centromere, _)] = fastx_read(DATA / "refs/human_chr8_centromere.fa.gz")
    repeat, plain = noisy("AT" * 500_000, 0.02), next(fastx_read(chr20()))[1][40_000_000:43_000_000]
    for name, genome, read in [
        ("160 kb of the chr8 centromere", centromere, noisy(centromere[1_400_000:1_560_000], 0.08)),
        ("160 kb of a 1 Mb AT repeat", repeat, noisy(repeat[400_000:560_000], 0.08)),
        ("160 kb of an AT repeat that the reference lacks", repeat, noisy("AT" * 80_000, 0.08)),
        ("2 Mb of chr20", plain, noisy(plain[:2_000_000], 0.08)),
    ]:
        aligner = Aligner(seq=genome)
        row(name, *(min(timed(aligner.map, read, align=align) for _ in range(2)) for align in (False, True)))


def timed(function, *arguments, **options):
    start = time.perf_counter()
    list(function(*arguments, **options))
    return time.perf_counter() - start


def python():
    heading("Call, on chr20 with R9 reads", "seqweft", "mappy")
    ours, peer = Aligner(chr20(), n_threads=1), mappy.Aligner(str(chr20()), preset="map-ont")
    for align in (False, True):
        Aligner(seq="ACGT", align=align).warm_up()
    with scratch() as folder:
        long = [read[1] for read in fastx_read(simulate(chr20(), folder, "-n", 2000, "--length-spread", 0))]
        short = [
            read[1] for read in fastx_read(simulate(chr20(), folder, "-n", 3000, "--length", 400, "--length-spread", 0))
        ]
    ours.map_batch(short)
    for name, reads in (("9 kb", long), ("400 b", short)):
        theirs = [1000 * timed(peer.map, read) for read in reads]
        for align in (False, True):
            mine = [1000 * timed(ours.map, read, align=align) for read in reads]
            cells = ("{:.2f}, {:.2f}".format(*np.percentile(times, [50, 99])) for times in (mine, theirs))
            row(f"`map`, {name}, `align={align}`: median, 99th percentile ms", *cells)
    batch = min(timed(ours.map_batch, short, align=False) for _ in range(3))
    row("`map_batch`, 3,000 of 400 b, `align=False`: s", batch, sum(theirs) / 1000)


if __name__ == "__main__":
    main(speed=speed, accuracy=accuracy, alleles=alleles, bounds=bounds, python=python)
