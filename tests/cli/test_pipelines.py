"""The flags and version checks of pipelines that were written for minimap2."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import dna, noisy, refusal, revcomp, run, write_fasta

GENOME, REPEAT = dna(30_000, 1), dna(400, 2)


@pytest.fixture
def mapped(tmp_path):
    """The fields of each record that some flags give for some reads."""
    reference = write_fasta(
        tmp_path / "ref.fa", {"chr": GENOME} | {f"copy{n}": dna(50, 3) + REPEAT + dna(50, 4) for n in range(40)}
    )

    def fields(flags, *reads):
        (tmp_path / "reads.fq").write_text("".join(f"@r\n{read}\n+\n{'5' * len(read)}\n" for read in reads))
        lines = run("map", *flags.split(), reference, tmp_path / "reads.fq").splitlines()
        return [line.split("\t") for line in lines if not line.startswith("@")]

    return fields


def test_flags_for_minimap2s_memory_change_nothing(mapped):
    idle = "--cap-kalloc 100m --cap-sw-mem=50m --split-prefix tmp -2 -I 16G -v 1 --no-kalloc"
    assert mapped(f"-a {idle}", GENOME[:900]) == mapped("-a", GENOME[:900])
    assert "--cap-kalloc" in run("map", "--help")


def test_least_scores_and_seeds(mapped):
    reads = GENOME[:150], GENOME[5000:5600], GENOME[9000:15_000]
    lengths = {
        flags: [int(record[1]) for record in mapped(flags, *reads)]
        for flags in ("-m 200", "-m 5000", "-n 200", "-c -s 1500", "-cx map-hifi", "-cx map-hifi -s 100")
    }
    assert list(lengths.values()) == [[600, 6000], [6000], [6000], [6000], [600, 6000], [150, 600, 6000]]


def test_one_strand_only(mapped):
    reads = GENOME[:900], revcomp(GENOME[2000:3000]), REPEAT
    assert [record[4] for record in mapped("--for-only -N0", *reads)] == ["+", "+"]
    assert [(record[1], record[4]) for record in mapped("--rev-only", *reads)] == [("1000", "-")]
    assert "no strand" in refusal("map", "--for-only", "--rev-only", "ref.fa", "reads.fq")


def test_limits_on_frequent_seeds(mapped):
    placed = [
        bool(mapped(flags, REPEAT[:200])) for flags in ("-f 39", "-f 40,5000", "-f 0.1", "-f 0.1 -U 50", "-U 5,20")
    ]
    assert placed == [False, True, False, True, False]
    assert mapped("-f 5", REPEAT)[0][5].startswith("copy")  # one seed in 500 bases is always used


def test_the_mask_level_decides_whether_overlapping_hits_compete(tmp_path):
    reference = write_fasta(tmp_path / "ref.fa", {"left": GENOME[:2000], "right": GENOME[1200:3100]})
    reads = write_fasta(tmp_path / "reads.fa", {"r": GENOME[:3100]})
    kinds = [re.findall(r"tp:A:(.)", run("map", *flags, reference, reads)) for flags in ([], ["-M", "0.3"])]
    assert kinds == [["P", "P"], ["P", "P", "S"]]


def test_qualities_and_secondary_bases(mapped):
    assert [(len(record[9]), record[10]) for record in mapped("-aQ -N1", REPEAT)] == [(400, "*"), (1, "*")]
    assert [record[9] for record in mapped("-a --secondary-seq -N1", REPEAT)] == [REPEAT, REPEAT]


def test_the_alignment_length_leaves_out_unknown_bases(mapped):
    [record] = mapped("-c", GENOME[:500] + "NNNN" + GENOME[504:1000] + "N" + GENOME[1000:1500])
    assert record[9:11] == ["1496", "1496"] and {"NM:i:5", "nn:i:5"} <= set(record)


def test_it_runs_through_a_link_named_minimap2(tmp_path):
    (link := tmp_path / "minimap2").symlink_to(Path(sys.executable).with_name("seqweft-minimap2"))
    files = write_fasta(tmp_path / "g.fa", {"g": GENOME}), write_fasta(tmp_path / "r.fa", {"r": noisy(GENOME, 0.05)})
    assert re.fullmatch(r"2\.\d+-r\d+-seqweft-\S+\n", subprocess.check_output([link, "--version"], text=True))
    assert subprocess.check_output([link, "-ax", "map-ont", *files], text=True) == run("map", "-ax", "map-ont", *files)
