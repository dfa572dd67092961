"""Mock metagenomes cut from real genomes, with the files that a binner takes."""

import gzip
import lzma
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import DATA, debian

_STRAINS = {
    "H.Pylori": ["ELS37", "SJM180"],
    "S.Aureus": ["COL", "JKD6008", "USA300_FPR3757"],
    "V.Cholerae": ["H1", "O1_biovar"],
}
_OPERONS = [30, 12, 8, 5, 4, 4, 3, 3, 3, 2, 2, 2, 2] + [1] * 24  # markers lie together, much as ribosomal genes do


class Recipe(NamedTuple):
    median_length: int = 20_000
    samples: int = 1
    relatives: int = 0  # species derived from each real genome
    markers: bool = False
    repeats: float = 0.0  # share of contigs whose depth is that of several copies
    strains: int = 1  # the most of one species; where they agree, the assembler has made one contig of them


def _codes(path: Path) -> np.ndarray:
    lines = (lzma if path.suffix == ".xz" else gzip).decompress(path.read_bytes()).upper().splitlines()
    return np.frombuffer(b"".join(line for line in lines if line[:1] != b">"), np.uint8) >> 1 & 3


def real_genomes() -> list[np.ndarray]:
    """Twelve unrelated species, and seven strains of three more."""
    strains = [
        debian("ragout-examples", f"ragout/examples/{species}/references/{name}.fasta.gz")
        for species, names in _STRAINS.items()
        for name in names
    ]
    return [_codes(path) for path in sorted((DATA / "genomes").glob("*.fa.gz")) + strains]


def _relative(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Substitutions that depend on the bases around shift the composition, as between species of a family."""
    contexts = np.roll(codes, 1) * 16 + codes * 4 + np.roll(codes, -1)
    chances = rng.exponential(rng.uniform(0.04, 0.2), 64).astype(np.float32)
    return np.where(rng.random(len(codes), np.float32) < chances[contexts], rng.integers(4, size=64)[contexts], codes)


def write_community(folder: Path, genomes: list[np.ndarray], recipe: Recipe, seed: int) -> int:
    """Writes contigs.fa, depth.tsv, graph.gfa, markers.tsv and truth.tsv, and returns the number of genomes."""
    rng, letters = np.random.default_rng(seed), np.frombuffer(b"ACTG", np.uint8)
    sources = [(codes, copy) for codes in genomes for copy in range(recipe.relatives + 1)]
    contigs, links, markers = [], [], []
    with open(folder / "contigs.fa", "wb") as fasta:
        for genome, (codes, derived) in enumerate(sources):
            codes = _relative(codes, rng) if derived else codes
            strains, apart = rng.integers(recipe.strains) + 1, rng.uniform(0.1, 1.2)
            depths = rng.lognormal(0, 0.8 * (recipe.samples > 1), (strains, recipe.samples))
            depths, shares = 2 + depths * rng.lognormal(2.3, 0.9, (strains, 1)), rng.uniform(0, 1, strains)
            before: list[int] = []
            median, start = recipe.median_length * rng.lognormal(0, 0.6), 0
            places = np.repeat(rng.integers(len(codes) - 50_000, size=len(_OPERONS)), _OPERONS)
            places += 600 * np.concatenate([np.arange(size) for size in _OPERONS])
            while start < len(codes) - 2500:
                piece = codes[start : start + max(2500, int(median * rng.lognormal(0, 1.1)))]
                # Each strain has a contig of its own here, or shares the first's, which is put down to any of them.
                own = np.append(0, 1 + np.flatnonzero(rng.random(strains - 1) < apart * shares[1:] ** 0.3))
                merged = depths[0] + np.delete(depths, own, axis=0).sum(axis=0)
                here = list(range(len(contigs), len(contigs) + len(own)))
                links += [(a, b) for a in before for b in here if rng.random() < 0.35]
                for strain, number in zip(own, here, strict=True):
                    name, reads = f"c{number}", 1 + len(piece) / 8000
                    copies = rng.uniform(1.5, 4) if rng.random() < recipe.repeats and len(piece) < 50_000 else 1
                    expected = (depths[strain] if strain else merged) * copies * rng.lognormal(0, 0.06, recipe.samples)
                    if not strain:
                        weights = np.where(np.isin(np.arange(strains), own[1:]), 0, depths.sum(axis=1) ** 3)
                        strain = rng.choice(strains, p=weights / weights.sum())
                    markers += [
                        (name, gene) for gene in np.flatnonzero((places >= start) & (places < start + len(piece)))
                    ]
                    contigs.append((name, f"{genome}.{strain}", len(piece), rng.poisson(expected * reads) / reads))
                    fasta.write(b">%s\n%s\n" % (name.encode(), letters[piece].tobytes()))
                before, start = here, start + len(piece)
    links += rng.integers(len(contigs), size=(len(links), 2)).tolist()

    def write(name: str, rows: list[list[object]]) -> None:
        (folder / name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))

    titles = [f"s{sample}.bam{part}" for sample in range(recipe.samples) for part in ("", "-var")]
    depth_rows = [[name, size, f"{seen.sum():.3f}", *np.repeat(seen, 2).round(3)] for name, _, size, seen in contigs]
    write("depth.tsv", [["contigName", "contigLen", "totalAvgDepth", *titles], *depth_rows])
    segments = [["S", name, "*"] for name, *_ in contigs]
    write("graph.gfa", segments + [["L", f"c{a}", "+", f"c{b}", "+", "*"] for a, b in links])
    write("markers.tsv", [["contig", "marker"], *([name, f"m{gene}"] for name, gene in markers)])
    write("truth.tsv", [["contig", "genome", "length"], *([name, f"g{g}", size] for name, g, size, _ in contigs)])
    return len({genome for _, genome, *_ in contigs})
