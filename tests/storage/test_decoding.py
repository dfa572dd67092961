"""What a decoder needs: alternatives, its own check, and a plain list."""

import random
import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, refusal, run
from pools import assert_honest, either, outcomes, share_exact, simulate

import seqweft


@pytest.fixture(scope="module")
def shallow(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("shallow"), "-n", 300, "--sequencer", "nanopore", "--depth", 4, "--skew", 0)


def test_alternatives_follow_their_strand_and_are_as_likely_as_they_say(shallow, tmp_path):
    reads, strands = shallow
    run("recover", reads, "--alternatives", 8, "-o", tmp_path / "out.fq")
    records = list(seqweft.fastx_read(tmp_path / "out.fq", read_comment=True))
    known, by_strand = set(map(either, strands)), {}
    for name, sequence, qualities, comment in records:
        listed = by_strand.setdefault(name.split(".")[0], [])
        assert name.partition(".")[2] == (str(len(listed) + 1) if listed else "") and len(qualities) == len(sequence)
        listed.append((float(re.search(r"p=(\S+)", comment)[1]), sequence))
    for listed in by_strand.values():
        stated = [probability for probability, _ in listed]
        assert len({sequence for _, sequence in listed}) == len(listed) <= 8
        assert stated == sorted(stated, reverse=True) and sum(stated) <= 1.01
    stated, exact = zip(*((p, either(s) in known) for listed in by_strand.values() for p, s in listed[1:]), strict=True)
    assert sum(exact) > 25 and sum(stated) == pytest.approx(sum(exact), rel=0.4)
    firsts = {listed[0][1] for listed in by_strand.values()}
    assert firsts == {found.sequence for found in seqweft.recover(reads).strands}


def test_a_check_picks_among_the_alternatives_either_way_round(shallow):
    reads, strands = shallow
    plain, checked = seqweft.recover(reads), seqweft.recover(reads, accept=set(strands).__contains__)
    assert share_exact(checked, strands) > share_exact(plain, strands) + 0.1
    assert all((found.sequence in strands) == (found.probability > 0) for found in checked.strands)
    assert_honest(checked, strands)


def test_a_weak_check_gives_less_confidence(shallow):
    reads, strands = shallow
    stated, exact = outcomes(seqweft.recover(reads, accept=lambda sequence: True), strands)
    assert stated.mean() == pytest.approx(exact.mean(), abs=0.1)


def test_a_list_of_the_likely_strands(shallow, tmp_path):
    reads, _ = shallow
    run("recover", reads, "--min-probability", 0.8, "-o", tmp_path / "out.txt", "--assignments", tmp_path / "reads.tsv")
    likely = [found for found in seqweft.recover(reads).strands if found.probability >= 0.8]
    assert (tmp_path / "out.txt").read_text().split() == [found.sequence for found in likely] and 50 < len(likely) < 290
    owners = [int(row.split("strand")[-1]) for row in (tmp_path / "reads.tsv").read_text().splitlines()[1:]]
    assert np.bincount(owners)[1:].tolist() == [found.reads for found in likely]
    assert "from 0 to 1" in refusal("recover", reads, "--min-probability", 99)
    assert "alternatives must be" in refusal("recover", reads, "--alternatives", 0)


def test_the_example_gives_a_file_back(tmp_path):
    (tmp_path / "file").write_bytes(random.Random(1).randbytes(3000) + bytes(3001))
    subprocess.run(
        [sys.executable, ROOT / "examples/store_a_file.py", tmp_path / "file", tmp_path / "copy"], check=True
    )
    assert (tmp_path / "copy").read_bytes() == (tmp_path / "file").read_bytes()
