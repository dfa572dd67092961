import pytest
from helpers import dna, noisy, revcomp

import seqweft

GENOME = dna(200_000, 1)


@pytest.fixture(scope="module", params=[("map-ont", 0.06), ("map-hifi", 0.002)], ids=["ont", "hifi"])
def place(request):
    """Maps a noisy copy of a sequence from both strands; the hits of each come in the sequence's order."""
    preset, error = request.param
    aligner = seqweft.Aligner(seq=GENOME, preset=preset)

    def both_strands(sequence):
        read = noisy(sequence, error, len(sequence))
        yield [(hit, hit.strand) for hit in sorted(aligner.map(read), key=lambda hit: hit.q_st)]
        yield [(hit, -hit.strand) for hit in sorted(aligner.map(revcomp(read)), key=lambda hit: -hit.q_st)]

    return both_strands


def spans(hits):
    return [pytest.approx((hit.r_st, hit.r_en, strand * 1000), abs=30) for hit, strand in hits]


def long_gaps(hit):
    return [(length, "MID"[op]) for length, op in hit.cigar if op and length > 12]


@pytest.mark.parametrize("tail", [1000, 8000])
@pytest.mark.parametrize("size", [50, 300, 2000, 10_000])
@pytest.mark.parametrize("kind", ["I", "D"])
def test_an_indel_is_one_gap_or_a_clean_split(place, kind, size, tail):
    after = 28_000 + size * (kind == "D")
    for hits in place(GENOME[20_000:28_000] + dna(size * (kind == "I"), 7) + GENOME[after : after + tail]):
        gaps = [gap for hit, _ in hits for gap in long_gaps(hit)]
        if len(hits) == 1:
            assert spans(hits) == [(20_000, after + tail, 1000)] and gaps == [(pytest.approx(size, rel=0.1), kind)]
        else:
            assert spans(hits) == [(20_000, 28_000, 1000), (after, after + tail, 1000)] and not gaps
        assert all(hit.mapq >= 30 for hit, _ in hits)


@pytest.mark.parametrize("size", [250, 400, 1200, 6000])
def test_an_inversion_is_three_records(place, size):
    end = 55_000 + size
    for hits in place(GENOME[50_000:55_000] + revcomp(GENOME[55_000:end]) + GENOME[end : end + 4000]):
        assert spans(hits) == [(50_000, 55_000, 1000), (55_000, end, -1000), (end, end + 4000, 1000)]


def assert_one_insertion(place, sequence, start, end, size):
    for hits in place(sequence):
        assert spans(hits) == [(start, end, 1000)] and hits[0][0].mapq >= 30
        assert long_gaps(hits[0][0]) == [(pytest.approx(size, rel=0.05), "I")]


@pytest.mark.parametrize("copies", [1, 3])
def test_a_tandem_duplication_is_an_insertion(place, copies):
    read = GENOME[50_000:57_000] + copies * GENOME[55_000:57_000] + GENOME[57_000:60_000]
    assert_one_insertion(place, read, 50_000, 60_000, copies * 2000)


def test_a_read_that_begins_inside_a_duplication_is_two_records(place):
    for hits in place(GENOME[56_000:57_000] + GENOME[55_000:60_000]):
        assert spans(hits) == [(56_000, 57_000, 1000), (55_000, 60_000, 1000)]


@pytest.mark.parametrize("source", [150_000, 60_000])
@pytest.mark.parametrize(("size", "flank"), [(200, 4000), (700, 4000), (3000, 4000), (9000, 1000), (3000, 300)])
def test_a_copy_of_another_segment_is_an_insertion_however_long(place, size, flank, source):
    read = GENOME[55_000 - flank : 55_000] + GENOME[source : source + size] + GENOME[55_000 : 55_000 + flank]
    assert_one_insertion(place, read, 55_000 - flank, 55_000 + flank, size)


def test_a_segment_in_place_of_the_references_own_has_its_own_record(place):
    for hits in place(GENOME[50_000:55_000] + GENOME[150_000:151_000] + GENOME[57_000:59_000]):
        assert spans(hits) == [(50_000, 55_000, 1000), (150_000, 151_000, 1000), (57_000, 59_000, 1000)]


@pytest.mark.parametrize(("before", "after"), [(1500, 600), (1000, 1000), (8000, 350)])
def test_a_deletion_that_its_flanks_do_not_pay_for_is_a_split(place, before, after):
    for hits in place(GENOME[50_000 - before : 50_000] + GENOME[55_000 : 55_000 + after]):
        assert spans(hits) == [(50_000 - before, 50_000, 1000), (55_000, 55_000 + after, 1000)]


def test_an_alignment_splits_where_the_score_collapses(place):
    for hits in place(GENOME[50_000:55_000] + dna(1500, 8) + GENOME[56_500:60_000]):
        assert spans(hits) == [(50_000, 55_000, 1000), (56_500, 60_000, 1000)]


def test_gaps_are_left_aligned_on_both_strands():
    left, right = dna(999, 2) + "T", "G" + dna(999, 3)
    aligner = seqweft.Aligner(seq=left + "CA" * 30 + right)
    for turn in (str, revcomp):
        assert next(aligner.map(turn(left + "CA" * 27 + right))).cigar_str == "1000M6D1054M"
        assert next(aligner.map(turn(left + "CA" * 32 + right))).cigar_str == "1000M4I1060M"


def test_alignment_tells_copies_apart_by_a_few_bases():
    copy = dna(1200, 4)
    other = "".join(revcomp(base) if i % 300 == 150 else base for i, base in enumerate(copy))
    aligner = seqweft.Aligner(seq=other + dna(5000, 5) + copy)
    best = [hits[0] for hits in aligner.map_batch(noisy(copy, 0.08, seed) for seed in range(40))]
    assert all(hit.r_st > 5000 for hit in best) and sum(hit.mapq >= 20 for hit in best) > 30


@pytest.mark.parametrize("over", [12, 80, 3000])
@pytest.mark.parametrize("turn", [str, revcomp])
def test_a_read_across_the_origin_keeps_its_mapq_and_bases(over, turn):
    aligner, read = seqweft.Aligner(seq=GENOME, circular=("N/A",)), GENOME[-4000:] + GENOME[:over]
    hits = list(aligner.map(turn(read)))
    assert [(hit.r_st, hit.r_en, hit.mapq, hit.NM) for hit in hits] == [(196_000, 200_000, 60, 0), (0, over, 60, 0)]


def test_a_read_that_goes_round_a_plasmid_several_times():
    plasmid = dna(3000, 6)
    read = noisy((plasmid * 6)[1000:-500], 0.05)
    hits = list(seqweft.Aligner(seq=plasmid, circular=("N/A",)).map(read))
    assert sum(hit.q_en - hit.q_st for hit in hits) > len(read) - 30
    assert all(hit.is_primary and hit.mapq >= 30 for hit in hits)
