"""Size, threads and processors. Parts: genome, contigs, threads, growth, processor.

`genome` needs 20 GB of disk and of memory.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from common import SEQWEFT, heading, main, minimap2, row, run, scratch, seqweft
from communities import Recipe, real_genomes, write_community

from seqweft.evaluation.mapping import evaluate_mapping

_SAMPLES_A_SECOND = 200


def genome():
    heading("3.1 Gb, generated", "seqweft", "minimap2")
    with scratch() as temporary:
        folder = Path(os.environ.get("SEQWEFT_GENOME", temporary))  # to keep the genome between runs
        fasta, ours, peer = folder / "g.fa", temporary / "ours", temporary / "peer"
        if not fasta.exists():
            seqweft("simulate", "reads", fasta, "--generate", 3_100_000_000, "--contigs", 24, "-n", 0)
        built = seqweft("map", "-t2", "-d", ours, fasta), minimap2("map-ont", "-t2", "-d", peer, fasta)
        row("Index: wall s on two threads", *(cost.wall for cost in built))
        row("Index: CPU s", *(cost.cpu for cost in built))
        row("Index: peak GB", *(cost.megabytes / 1024 for cost in built))
        row("Index: file GB", *(path.stat().st_size / 2**30 for path in (ours, peer)))
        sets = {
            "10,000 R9 reads of 9 kb": ["-n", 10_000],
            "20,000 of 400 b, 15% error": ["-n", 20_000, "--length", 400, "--profile", "paper"],
        }
        for name, recipe in sets.items():
            reads, truth, out = (temporary / name for name in ("reads.fq", "truth", "out"))
            seqweft("simulate", "reads", fasta, "-o", reads, "--truth", truth, "--seed", 2027, *recipe)
            costs, scores = [], []
            for mapper, index in (
                (lambda *words, out: seqweft("map", *words, out=out), ours),
                (lambda *words, out: minimap2("map-ont", *words, out=out), peer),
            ):
                costs.append(mapper("-t2", index, reads, out=out))
                scores.append(evaluate_mapping(out, truth))
            row(f"{name}: CPU s, with opening the index", *(cost.cpu for cost in costs))
            row("Lost", *(score.lost() for score in scores))
            for low, high in ((1, 10), (10, 20), (20, 30), (30, 61)):
                cells = (f"{s.wrong[low:high].sum()} of {(s.right + s.wrong)[low:high].sum():,}" for s in scores)
                due = (scores[0].right + scores[0].wrong)[low:high] @ 0.1 ** (np.arange(low, high) / 10)
                row(
                    f"Wrong at MAPQ {low} to {high - 1} (ours should be {due:.1f})",
                    *cells,
                )


def contigs():
    heading("Reference", "Wall s", "Peak GB", "Lost, of 5,000")
    with scratch() as folder:
        fasta, reads, truth, out = (folder / name for name in ("g.fa", "reads.fq", "truth", "out.bam"))
        recipe = [
            "--generate",
            400_000_000,
            "--style",
            "random",
            "--contigs",
            1_000_000,
            "-n",
            5000,
            "--profile",
            "r10",
        ]
        seqweft("simulate", "reads", fasta, *recipe, "-o", reads, "--truth", truth)
        cost = seqweft("map", fasta, reads, "--sort", "-o", out, "--report", folder / "report.html")
        row(
            "A million contigs of 400 bases, to a sorted BAM",
            cost.wall,
            cost.megabytes / 1024,
            evaluate_mapping(out, truth).lost(),
        )


def _jobs(folder: Path, tenths: int) -> dict[str, list[object]]:
    """Commands on a usual input for one tenth, and on ten times that for ten."""
    genome, reads, pool, hifi = (folder / f"{name}{tenths}" for name in ("genome", "reads", "pool", "hifi"))
    if not (folder / "index").exists():
        seqweft("simulate", "reads", folder / "g.fa", "--generate", 50_000_000, "-n", 8000, "-o", folder / "reads.fq")
        seqweft("map", "-d", folder / "index", folder / "g.fa", folder / "reads.fq", "-o", folder / "reads.bam")
    reads.write_bytes((folder / "reads.fq").read_bytes() * tenths)
    seqweft("simulate", "pool", "-n", 6000 * tenths, "-o", pool)
    seqweft(
        "simulate",
        "reads",
        genome,
        "--generate",
        10**6 * tenths,
        "--style",
        "bacterial",
        "-n",
        2500 * tenths,
        "--profile",
        "hifi",
        "-o",
        hifi,
    )
    return {
        "`map`": ["map", folder / "index", *[reads] * 4],
        "`map -a`": ["map", "-a", folder / "index", reads],
        "`map`, BAM to BAM": [
            "map",
            folder / "index",
            *[folder / "reads.bam"] * (tenths // 2 + 1),
            "-o",
            folder / "out.bam",
        ],
        "`recover`": ["recover", pool],
        "`assemble`": ["assemble", hifi, "-x", "hifi", "--force", "-o", folder / "assembly"],
    }


def _with_gil(folder: Path, words: list[object]) -> float:
    """The seconds for which a command on two threads holds the GIL."""
    spy = [
        Path(sys.executable).with_name("py-spy"),
        "record",
        "--gil",
        "--nonblocking",
        "-r",
        _SAMPLES_A_SECOND,
        "-f",
        "raw",
    ]
    subprocess.run(
        [*map(str, [*spy, "-o", folder / "spy", "--", *SEQWEFT, *words, "-t2"])],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    samples = sum(int(line.split()[-1]) for line in (folder / "spy").read_bytes().splitlines())
    return samples / _SAMPLES_A_SECOND


def threads():
    """Of what ten times the input adds, so without the start-up."""
    heading("Command", "Wall s: 1x, 10x", "Peak MB: 1x, 10x", "Two threads against one", "GIL held, % of CPU time")
    with scratch() as folder:
        small, large = _jobs(folder, 1), _jobs(folder, 10)
        for name in small:
            one, two = ([seqweft(*jobs[name], "-t", count) for jobs in (small, large)] for count in (1, 2))
            held = _with_gil(folder, large[name]) - _with_gil(folder, small[name])
            gain = (one[1].wall - one[0].wall) / (two[1].wall - two[0].wall)
            sizes = ", ".join(f"{cost.megabytes:.0f}" for cost in two)
            row(
                name,
                f"{two[0].wall:.1f}, {two[1].wall:.1f}",
                sizes,
                f"{gain:.2f}",
                f"{100 * held / (two[1].cpu - two[0].cpu):.1f}",
            )


def growth():
    heading("Command", "Wall s: 1x, 10x", "Peak MB: 1x, 10x")
    costs: dict[str, list] = {}
    for times in (1, 10):
        with scratch() as folder:
            write_community(folder, real_genomes()[:6], Recipe(8000, relatives=times - 1), 5)
            costs.setdefault("`bin`", []).append(
                seqweft("bin", folder / "contigs.fa", "--depth", folder / "depth.tsv", "-o", folder / "out")
            )
            rng = np.random.default_rng(5)
            texts = ["".join(rng.choice(list("ACGT"), 100)) for _ in range(3000 * times)]
            (folder / "t.csv").write_text(
                "sequence,class\n" + "".join(f"{text},{'GAT' in text[40:60]}\n" for text in texts)
            )
            costs.setdefault("`classify fit`", []).append(
                seqweft("classify", "fit", folder / "t.csv", "-o", folder / "model")
            )
            costs.setdefault("`classify predict`", []).append(
                seqweft("classify", "predict", folder / "model", folder / "t.csv")
            )
    for name, both in costs.items():
        row(name, ", ".join(f"{cost.wall:.1f}" for cost in both), ", ".join(f"{cost.megabytes:.0f}" for cost in both))


def processor():
    """Kernels compiled for Haswell, which has AVX2, against this processor's own."""
    heading("Command", "CPU s, native", "CPU s, AVX2", "Same output")
    older = ["env", "NUMBA_CPU_NAME=haswell", "NUMBA_CPU_FEATURES="]
    with scratch() as folder:
        for name, words in _jobs(folder, 2).items():
            if "BAM" not in name:
                costs, outputs = [], []
                for prefix in ([], older):
                    costs.append(min(run(*prefix, *SEQWEFT, *words, "-t1", out=folder / "out").cpu for _ in range(2)))
                    outputs.append((folder / ("assembly/contigs.fasta" if "assemble" in name else "out")).read_bytes())
                row(name, *costs, "yes" if outputs[0] == outputs[1] else "no")


if __name__ == "__main__":
    main(genome=genome, contigs=contigs, threads=threads, growth=growth, processor=processor)
