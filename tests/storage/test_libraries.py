"""Libraries as labs make them: of several lengths, diluted, with near-identical strands, or with artefacts."""

import random

import numpy as np
import pytest
from helpers import dna, noisy, refusal, revcomp
from pools import assert_honest, either, fasta_of, outcomes, share_exact, simulate

import seqweft
from seqweft.storage.summary import findings, warning

LEFT, RIGHT = dna(20, 101), dna(22, 102)
STRANDS = [dna(110, seed) for seed in range(100)]


def reads_of(strands, depth=12, rate=0.004):
    return [noisy(strand, rate, f"{strand}{n}") for strand in strands for n in range(depth)]


@pytest.mark.parametrize(
    "options",
    [
        "--length 150 --length 120",
        "--length 117 --up-to 120",
        "--length 80 --up-to 200",
        "--length 16",
        "--length 2000 -n 20 --sequencer nanopore --depth 25",
        "--length 80 --synthesis 0.08 --depth 40",
        "--n-cycle 31",
        "--poly-g 0.15",
        "--length 110 --read-length 150 --read-through",
        "--length 148 --read-length 150 --read-through",
        "--length 60 --read-length 150 --read-through --tails",
        "--tails --breaks 2 --depth 80",
        "--codec variants --depth 60",
        "--codec alleles --depth 60",
    ],
)
def test_a_library_comes_back_with_no_option(tmp_path, options):
    reads, strands = simulate(tmp_path, "-n", 150, "--depth", 20, *options.split())
    recovery = seqweft.recover(reads)
    assert share_exact(recovery, strands) >= 0.95
    assert sum(found.probability > 0.1 for found in recovery.strands) <= 1.05 * len(strands)
    assert sum(recovery.fates.values()) == recovery.reads and not warning(recovery)
    assert_honest(recovery, strands)


@pytest.mark.parametrize("molecules", [2, 6])
def test_copies_of_one_molecule_count_as_one(tmp_path, molecules):
    options = ["--molecules", molecules, "--depth", 8 * molecules, "--synthesis", 0.008, "--pcr-errors", 0.001]
    reads, strands = simulate(tmp_path, "-n", 500, *options)
    recovery = seqweft.recover(reads)
    assert 8 / 2 < recovery.groups[0].copies < 8 * 2 and recovery.fates["Merged"] > 500
    assert list(recovery.groups[0].lengths) == [150] and len(recovery.strands) <= 1.05 * len(strands)
    assert share_exact(recovery, strands) > {2: 0.4, 6: 0.88}[molecules]
    assert_honest(recovery, strands)


def test_three_small_families_outvote_one_large(tmp_path):
    reads, _ = simulate(tmp_path, "-n", 300, "--length", 110, "--molecules", 5, "--depth", 40, "--synthesis", 0.01)
    strand = STRANDS[0]
    faulty = [strand[:at] + revcomp(strand[at]) + strand[at + 1 :] for at in (20, 40, 60, 80)]
    more = fasta_of(tmp_path, [faulty[0]] * 20 + faulty[1:] * 5)
    assert either(strand) in {either(found.sequence) for found in seqweft.recover([reads, more]).strands}


def test_every_one_base_variant_of_a_strand(tmp_path):
    strand = STRANDS[0]
    variants = list({strand[:at] + base + strand[at + 1 :] for at in range(110) for base in "ACGT"})
    recovery = seqweft.recover(fasta_of(tmp_path, reads_of(sorted(variants), 20, 0.002)))
    assert share_exact(recovery, variants) > 0.97 and len(recovery.strands) < 1.05 * len(variants)


def test_a_base_that_no_read_shows_is_a_guess(tmp_path):
    reads = [read[:30] + "N" + read[31:] for read in STRANDS * 10]
    recovery = seqweft.recover(fasta_of(tmp_path, [*reads, "N" * 110]))
    stated, _ = outcomes(recovery, STRANDS)
    assert len(stated) == 100 and stated.mean() == pytest.approx(0.25, abs=0.08)
    assert {found.qualities.index(min(found.qualities)) for found in recovery.strands} == {30}


def test_a_given_length_is_checked(tmp_path):
    reads = fasta_of(tmp_path, reads_of(STRANDS))
    for wrong in (109, 111, 125):
        assert f"strands of 110 bases, not of {wrong}" in refusal("recover", reads, "--length", wrong)
    both = STRANDS + [dna(90, seed) for seed in range(200, 230)]
    assert share_exact(seqweft.recover(fasta_of(tmp_path, reads_of(both)), length=110), both) == 1


def test_mates_that_do_not_meet_are_named(tmp_path):
    reads, _ = simulate(tmp_path, "-n", 100, "--length", 300, "--read-length", 100, "--mates", tmp_path / "r2.fq")
    assert "mates do not meet" in refusal("recover", "--paired", reads, tmp_path / "r2.fq")


def test_reads_with_one_primer_give_their_strands_or_the_cause(tmp_path):
    def recover(cycles, turn=str, **options):
        molecules = reads_of([LEFT + strand + RIGHT for strand in STRANDS], 20)
        reads = [(turn(read) if n % 2 else read)[:cycles] for n, read in enumerate(molecules)]
        return seqweft.recover(fasta_of(tmp_path, reads), primers=(LEFT, RIGHT), **options)

    for recovery in (recover(136), recover(100, revcomp), recover(130, length=110)):
        assert {found.sequence for found in recovery.strands if found.probability > 0.9} == set(STRANDS)
    with pytest.raises(seqweft.SeqweftError, match="only one of the primers, and give 80 bases"):
        recover(100)
    assert share_exact(recover(100, length=80), [strand[:80] for strand in STRANDS]) == 1


def test_constant_flanks_are_kept_and_named_and_orient_the_strands(tmp_path):
    designed, rng = [LEFT + strand + RIGHT for strand in STRANDS], random.Random(1)
    reads = [revcomp(read) if rng.random() < 0.35 else read for read in reads_of(designed)]
    recovery = seqweft.recover(fasta_of(tmp_path, reads))
    assert {found.sequence for found in recovery.strands} == set(designed)
    assert any(line.endswith(f"--primers {LEFT} {RIGHT}") for line in findings(recovery, False))


def test_designed_ends_are_not_taken_for_artefacts(tmp_path):
    rng = random.Random(1)
    binary = [strand + "".join(rng.choices("CT", k=10)) for strand in STRANDS]
    assert share_exact(seqweft.recover(fasta_of(tmp_path, reads_of(binary))), binary) == 1
    handled = [strand + "AGATCGGAAGAGCACACGTCT" for strand in STRANDS]
    reads = fasta_of(tmp_path, reads_of(handled))
    assert seqweft.recover(reads).trimmed == {"TruSeq adapter": pytest.approx(1200, abs=5)}
    assert share_exact(seqweft.recover(reads, trim=False), handled) == 1
    assert share_exact(seqweft.recover(reads, length=131), handled) == 1


def test_unexplained_reads_get_a_warning(tmp_path):
    junk = [dna(200 + seed % 400, seed) for seed in range(1000, 1300)]
    recovery = seqweft.recover(fasta_of(tmp_path, [*reads_of(STRANDS), *junk, "ACGT"]))
    assert {fate: count for fate, count in recovery.fates.items() if count} == {
        "Used": 1200,
        "Unexplained": 300,
        "Too short or long": 1,
    }
    assert warning(recovery).startswith("20% of the reads")


def test_two_files_never_share_a_cluster(tmp_path):
    for number, strands in enumerate((STRANDS[:50], STRANDS[50:])):
        (tmp_path / f"{number}.txt").write_text("\n=\n".join("\n".join(reads_of([strand])) for strand in strands))
    recovery = seqweft.recover([tmp_path / "0.txt", tmp_path / "1.txt"], clustered=True)
    assert share_exact(recovery, STRANDS) == 1 and np.array_equal(
        [found.reads for found in recovery.strands], [12] * 100
    )
