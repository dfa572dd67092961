from types import SimpleNamespace

import pytest
from helpers import run


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A repeat-rich genome, reads with their truth, and the reads' PAF."""
    folder = tmp_path_factory.mktemp("sample")
    genome, reads, truth = folder / "genome.fa", folder / "reads.fq", folder / "truth.paf"
    recipe = [
        "-n",
        400,
        "--length",
        2500,
        "--length-spread",
        0.9,
        "--junk",
        0.03,
        "--chimeric",
        0.05,
        "--foreign",
        0.03,
    ]
    run("simulate", "reads", genome, "--generate", 600_000, "--contigs", 3, "-o", reads, "--truth", truth, *recipe)
    return SimpleNamespace(genome=genome, reads=reads, truth=truth, paf=run("map", genome, reads))
