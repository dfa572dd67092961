"""A network in an ONNX file. Its metadata names its job and the version of the features that it takes."""

import os
import threading
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from seqweft.core.jit import Array
from seqweft.errors import SeqweftError

FEATURE_VERSIONS = {"chainer": "1", "pool_linker": "1", "genome_linker": "1", "seed_classifier": "1"}


def metadata(job: str) -> dict[str, str]:
    return {"seqweft.job": job, "seqweft.features": FEATURE_VERSIONS[job]}


class Network:
    """The shipped network for a job, loaded when first run; or a user's, loaded and checked at once."""

    def __init__(self, job: str, path: Path | None = None) -> None:
        self._job, self.path = job, path
        self._lock = threading.Lock()
        self._session = self._load(path) if path else None

    def run(self, inputs: Mapping[str, Array]) -> list[Array]:
        with self._lock:
            self._session = self._session or self._load(files("seqweft.models") / f"{self._job}.onnx")
        return self._session.run(None, inputs)

    def _load(self, path: Any) -> Any:
        import onnxruntime

        content = path.read_bytes()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # batches already run on their own threads
        options.log_severity_level = 4
        try:
            session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no other base class
            raise SeqweftError(f"{path}: is not an ONNX model, or is damaged") from error
        if not metadata(self._job).items() <= session.get_modelmeta().custom_metadata_map.items():
            raise SeqweftError(f"{path}: is not a {self._job.replace('_', ' ')} from this version's `seqweft train`")
        return session


def scorer_network(job: str, scorer: str, model: str | os.PathLike[str] | Network | None) -> Network | None:
    """The network that scores a graph's edges, or None if their abundance is to."""
    if scorer not in ("gnn", "abundance"):
        raise SeqweftError(f"scorer {scorer!r} does not exist; choose gnn or abundance")
    if scorer == "abundance":
        return None
    return model if isinstance(model, Network) else Network(job, Path(model) if model else None)
