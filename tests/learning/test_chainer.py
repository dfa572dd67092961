import pytest
from helpers import ROOT, refusal, run

from seqweft.evaluation.mapping import evaluate_mapping

pytest.importorskip("torch", reason="needs the train extra")


@pytest.mark.parametrize("own_reads", [False, True])
def test_a_trained_model_maps(sample, tmp_path, own_reads):
    source = ["--reads", sample.reads, "--alignments", sample.truth] if own_reads else ["--simulated", 4000]
    model = tmp_path / "model.onnx"
    run("train", "chainer", sample.genome, *source, "--epochs", 3, "-o", model)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "model.onnx.curves.svg"]
    assert str(ROOT).encode() not in model.read_bytes()
    run("map", "--chainer", "gnn", "--model", model, sample.genome, sample.reads, "-o", tmp_path / "hits.paf")
    assert "cr:Z:gnn" in (tmp_path / "hits.paf").read_text()
    score = evaluate_mapping(tmp_path / "hits.paf", sample.truth)
    assert score.right[3:].sum() > 0.9 * score.reads


def test_alignments_of_other_reads_are_refused(sample, tmp_path):
    (tmp_path / "other.paf").write_text(sample.truth.read_text().replace("read", "other"))
    arguments = ["--reads", sample.reads, "--alignments", tmp_path / "other.paf", "-o", tmp_path / "model"]
    assert "gave 0 examples" in refusal("train", "chainer", "--quiet", sample.genome, *arguments)
