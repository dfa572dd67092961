"""Trains Bi-FKGAT to tell true edges of a de Bruijn graph from false ones."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seqweft.core.jit import Array
from seqweft.designs import Design
from seqweft.errors import SeqweftError
from seqweft.graph.debruijn import Graph
from seqweft.graph.features import LinkInputs, neighbourhoods
from seqweft.learning.bifkgat import Linker, link_loss
from seqweft.learning.loop import Epoch, export, find_device, fit, tensors

_MOST_BATCHES = 12  # from one graph, so that a large one does not outweigh the rest


class LinkExample(NamedTuple):
    inputs: LinkInputs
    labels: Array  # of its first edges


def link_examples(graph: Graph, whole: LinkInputs, labels: Array, rng: np.random.Generator) -> Iterator[LinkExample]:
    batches = [batch for batch in neighbourhoods(graph, whole) if len(batch.inputs.edges) > 2]
    for index in rng.permutation(len(batches))[:_MOST_BATCHES]:
        yield LinkExample(batches[index].inputs, labels[batches[index].edges].astype(np.float32))


def train_linker(
    examples: Iterable[LinkExample],
    job: str,
    output: Path,
    design: Design,
    epochs: int,
    seed: int,
    report: Callable[[Epoch], object] = lambda epoch: None,
    device: str = "auto",
) -> float:
    """Writes the network as ONNX, and returns its MCC on the fifth of the batches that is kept back to validate."""
    batches, where = list(examples), find_device(device)
    labels = np.concatenate([batch.labels for batch in batches] or [np.empty(0)])
    if len(batches) < 2 or labels.min() == labels.max():
        raise SeqweftError(
            "these reads give too few true and false branches to learn from; give more, or add --simulated"
        )
    torch.manual_seed(seed)
    batches = [batches[index] for index in torch.randperm(len(batches))]
    model = Linker(batches[0].inputs.nodes.shape[1], batches[0].inputs.edges.shape[1], design).to(where)
    positive_weight, held = float((1 - labels).sum() / labels.sum()), max(1, len(batches) // 5)

    def logits(batch: LinkExample) -> Tensor:
        return model(**tensors(batch.inputs, where))[: len(batch.labels)]

    def mcc() -> float:
        called = torch.cat([logits(batch) > 0 for batch in batches[:held]]).float().cpu()
        truth = torch.cat([torch.from_numpy(batch.labels) for batch in batches[:held]])
        return float(torch.corrcoef(torch.stack([called, truth]))[0, 1].nan_to_num())

    def loss(batch: LinkExample) -> Tensor:
        return link_loss(logits(batch), torch.as_tensor(batch.labels, device=where), positive_weight)

    best = fit(model, loss, batches[held:], batches[:held], epochs, rate=6e-3, report=report, merit=mcc)
    export(model, tensors(max(batches, key=lambda batch: len(batch.labels)).inputs), ["logits"], job, output)
    return best
