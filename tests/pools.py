"""What the tests of `recover` share."""

import random

import numpy as np
from helpers import revcomp, run, write_fasta

import seqweft


def either(sequence):
    return min(sequence, revcomp(sequence))


def share_exact(recovery, strands):
    return np.isin([either(s) for s in strands], [either(found.sequence) for found in recovery.strands]).mean()


def simulate(tmp_path, *options):
    run("simulate", "pool", "-o", tmp_path / "reads.fq", "--truth", tmp_path / "truth.fa", *options)
    return tmp_path / "reads.fq", [sequence for _, sequence, _ in seqweft.fastx_read(tmp_path / "truth.fa")]


def fasta_of(tmp_path, reads):
    return write_fasta(tmp_path / "reads.fa", dict(enumerate(random.Random(1).sample(reads, len(reads)))))


def outcomes(recovery, strands):
    """Each output's stated probability, and whether it is exact."""
    known = set(map(either, strands))
    stated = np.array([found.probability for found in recovery.strands])
    return stated, np.array([either(found.sequence) in known for found in recovery.strands])


def assert_honest(recovery, strands):
    stated, exact = outcomes(recovery, strands)
    assert np.count_nonzero(~exact[stated >= 0.99]) <= 1 + 0.01 * len(strands)
    assert abs(stated.sum() - exact.sum()) <= 0.07 * len(strands)
