import inspect
import pickle
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import mappy
import pytest
from helpers import dna, noisy, revcomp, run, write_fasta

import seqweft
from seqweft import readfish


@pytest.mark.parametrize("align", [False, True])
def test_gives_the_command_lines_answers_by_any_route(sample, align):
    aligner, reads = seqweft.Aligner(sample.genome, align=align), list(seqweft.fastx_read(sample.reads))
    sequences = [sequence for _, sequence, _ in reads]
    names = [name for name, _, _ in reads]
    batched = aligner.map_batch(sequences, cs=True, MD=True, names=names)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda read: list(aligner.map(read[1], name=read[0], cs=True, MD=True)), reads)) == batched

    def essentials(line):
        fields = line.split("\t")
        return fields[:12] + [field for field in fields[12:] if field[:2] in ("tp", "cg", "cs", "MD")]

    lines = [f"{read[0]}\t{len(read[1])}\t{hit}" for read, hits in zip(reads, batched, strict=True) for hit in hits]
    paf = run("map", "-c", "--cs", "--MD", sample.genome, sample.reads) if align else sample.paf
    assert list(map(essentials, lines)) == list(map(essentials, paf.splitlines()))


@pytest.mark.parametrize("options", [{}, {"scoring": (1, 3, 5, 1)}, {"preset": "map-hifi", "extra_flags": 0x4000000}])
def test_matches_mappy_field_for_field(tmp_path, options):
    contig = dna(9000, 1)
    path = str(write_fasta(tmp_path / "r.fa", {"first": dna(500), "second": contig}))
    ours, theirs = seqweft.Aligner(path, **options), mappy.Aligner(path, **options)
    read = revcomp(
        contig[1000:2000]
        + revcomp(contig[2000])
        + contig[2001:3000]
        + "GATTACA"
        + contig[3000:4000]
        + contig[4040:4500]
        + "NNN"
        + contig[4503:5000]
    )
    [mine], [other] = ours.map(read, cs=True, MD=True), theirs.map(read, cs=True, MD=True)
    fields = "ctg ctg_len r_st r_en q_st q_en strand mapq mlen blen NM is_primary trans_strand read_num cigar cigar_str"
    for field in [*fields.split(), "cs", "MD"]:
        assert getattr(mine, field) == getattr(other, field), field
    assert str(mine) == str(other) and (ours.seq_names, ours.n_seq) == (theirs.seq_names, theirs.n_seq)
    for part in [("first",), ("second", 10, 50), ("second", 8990, 99999), ("second", 9000, 9001), ("third",)]:
        assert ours.seq(*part) == theirs.seq(*part)
    assert list(seqweft.fastx_read(path, read_comment=True)) == list(mappy.fastx_read(path, read_comment=True))


def test_equal_copies_share_the_reads():
    aligner = seqweft.Aligner(seq=dna(3000, 1) + dna(900, 2) + dna(3000, 1))
    for align in (False, True):
        hits = aligner.map_batch((noisy(dna(3000, 1)[i : i + 1500], 0.05, i) for i in range(200, 400)), align=align)
        assert 60 < sum(best.r_st > 3000 for best, *_ in hits) < 140


def test_takes_mappys_arguments_in_its_order():
    theirs = inspect.signature(mappy.Aligner(seq="ACGT").map).parameters
    aligner, read = seqweft.Aligner(seq=dna(5000), max_chain_skip=25), dna(5000)[1000:2000]
    assert list(inspect.signature(aligner.map).parameters)[: len(theirs)] == list(theirs)
    [hit] = aligner.map(read, *(parameter.default for parameter in list(theirs.values())[1:]))
    assert {hit: 1}[next(aligner.map(read))] == 1
    assert [len(list(aligner.map(read, extra_flags=flag))) for flag in (0x100000, 0x200000)] == [1, 0]
    assert next(aligner.map(read, extra_flags=0x4000000)).cigar_str == "1000="


def test_a_pickled_aligner_maps_alike_and_shares_a_saved_index(tmp_path):
    reference, read = write_fasta(tmp_path / "r.fa", {"r": dna(90_000)}), noisy(dna(90_000)[500:2500], 0.05)
    built = seqweft.Aligner(reference, scoring=(1, 3, 5, 1), extra_flags=0x4000000, fn_idx_out=tmp_path / "index")
    saved = seqweft.Aligner(tmp_path / "index", preset="map-hifi")
    reference.unlink()
    for aligner in (built, saved):
        assert list(pickle.loads(pickle.dumps(aligner)).map(read)) == list(aligner.map(read)) != []
    stored = pickle.dumps(saved)
    assert len(stored) < 2000
    seqweft.Aligner(seq=dna(500), fn_idx_out=tmp_path / "index")
    with pytest.raises(seqweft.SeqweftError, match="has changed"):
        pickle.loads(stored)


def test_faults_raise(tmp_path):
    with pytest.raises(FileNotFoundError):
        seqweft.Aligner(tmp_path / "absent.fa")
    with pytest.raises(seqweft.SeqweftError, match="not a nucleotide"):
        seqweft.Aligner(seq=dna(100)).map("MKVLE")
    assert not list(seqweft.Aligner(seq=dna(5000), min_chain_score=900).map(dna(5000)[:800]))


def test_the_readfish_plugin_drops_weak_hits(tmp_path):
    unique, repeat = dna(5000, 1), dna(1000, 2)
    reference = write_fasta(tmp_path / "r.fa", {"a": unique + repeat, "b": repeat})
    plugin = readfish.Aligner(debug_log=str(tmp_path / "log"), fn_idx_in=str(reference))
    reads = [revcomp(unique[1000:1400]), repeat[200:600], dna(400, 3), ""]
    results = list(plugin.map_reads(SimpleNamespace(read_id=i, seq=read) for i, read in enumerate(reads)))
    plugin.disconnect()
    found = [[(hit.ctg, hit.r_st, hit.r_en, hit.strand) for hit in result.alignment_data] for result in results]
    assert found == [[("a", 1000, 1400, -1)], [], [], []]
    assert len((tmp_path / "log").read_text().splitlines()) == 4


needs_readfish = pytest.mark.skipif(not shutil.which("readfish"), reason="readfish is not installed")


def run_readfish(folder, reference, contig, *arguments):
    actions = dict.fromkeys(["single_on", "multi_on", "single_off", "multi_off", "no_seq", "no_map"], "proceed")
    (folder / "run.toml").write_text(
        f'[caller_settings.no_op]\n[mapper_settings."seqweft.readfish"]\nfn_idx_in = "{reference}"\n'
        f'[[regions]]\nname = "wanted"\nmin_chunks = 1\nmax_chunks = 4\ntargets = ["{contig}"]\n'
        + "".join(f'{case} = "{action}"\n' for case, action in actions.items())
    )
    return subprocess.run(["readfish", *arguments], cwd=folder, capture_output=True, text=True)


@needs_readfish
@pytest.mark.parametrize("contig", ["contig1", "elsewhere"])
def test_readfish_loads_the_plugin(sample, tmp_path, contig):
    done = run_readfish(tmp_path, sample.genome, contig, "validate", "run.toml")
    if contig == "contig1":
        assert done.returncode == 0 and "wanted: 2 targets" in done.stderr + done.stdout
    else:
        assert done.returncode and "the reference lacks: elsewhere" in done.stderr


@needs_readfish
def test_readfish_stats_runs_on_an_index_of_another_preset(tmp_path):
    seqweft.Aligner(write_fasta(tmp_path / "r.fa", {"chr": dna(9000)}), "lr:hq", fn_idx_out=tmp_path / "index")
    (tmp_path / "pass").mkdir()
    (tmp_path / "pass/a.fastq").write_text(f"@one ch=7\n{dna(9000)[2000:3000]}\n+\n{'5' * 1000}\n")
    done = run_readfish(tmp_path, tmp_path / "index", "chr", "stats", "--toml", "run.toml", "--fastq-directory", "pass")
    assert done.returncode == 0, done.stderr
    assert "\tchr\t9000\t2000\t3000\t" in (tmp_path / "readfish_fastq_stats.paf").read_text()
