"""DNARetrace's Bi-FKGAT: graph attention in both directions, with Fourier KAN layers in place of MLPs."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from seqweft.graph.features import PAGERANK_STEPS

_MIXING_WIDTH, _MIXING_ROUNDS = 16, 3


@dataclass(frozen=True)
class Size:
    layers: int
    heads: int
    width: int


SIZES = {"small": Size(layers=3, heads=4, width=16), "paper": Size(layers=6, heads=8, width=32)}


def sum_into(values: Tensor, rows: Tensor, count: int) -> Tensor:
    """By `index_put`, which exports to the one scatter that ONNX Runtime does quickly."""
    return values.new_zeros(count, values.shape[1]).index_put((rows,), values, accumulate=True)


class FourierKAN(nn.Module):
    """out[j] = sum over inputs i and frequencies f of a[j, i, f] cos(f x[i]) + b[j, i, f] sin(f x[i])."""

    def __init__(self, inputs: int, outputs: int, frequencies: int = 2) -> None:
        super().__init__()
        self.frequencies = frequencies
        self.coefficients = nn.Linear(2 * frequencies * inputs, outputs)

    def forward(self, values: Tensor) -> Tensor:
        cosine, sine = torch.cos(values), torch.sin(values)
        waves = [cosine, sine]
        for _ in range(1, self.frequencies):  # by the angle sum rule, which is cheaper than more sines
            waves += [waves[-2] * cosine - waves[-1] * sine, waves[-1] * cosine + waves[-2] * sine]
        return self.coefficients(torch.cat(waves, dim=-1))


class Attention(nn.Module):
    """One direction: each node takes the projected features of its incoming edges, weighted by a softmax a head."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.heads = size.heads
        # a . [W h_source, W h_target, We e] is linear in each part, so W and a are one matrix.
        self.of_source, self.of_target, self.of_edge = (nn.Linear(size.width, size.heads, bias=False) for _ in range(3))
        self.projection = nn.Linear(size.width, size.width)
        self.register_buffer("spread", torch.eye(size.heads).repeat_interleave(size.width // size.heads, dim=1))
        self.spread: Tensor

    def forward(self, nodes: Tensor, edges: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
        gather = nn.functional.embedding
        logits = gather(sources, self.of_source(nodes)) + gather(targets, self.of_target(nodes)) + self.of_edge(edges)
        weights = torch.exp(nn.functional.leaky_relu(logits, 0.2).clamp(-15, 15))
        totals = sum_into(weights, targets, nodes.shape[0])
        return sum_into(
            (weights / gather(targets, totals)) @ self.spread * self.projection(edges), targets, nodes.shape[0]
        )


class Layer(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.along, self.against = Attention(size), Attention(size)
        self.own, self.edge = nn.Linear(size.width, size.width), nn.Linear(size.width, size.width)
        self.node_norm, self.edge_norm = nn.BatchNorm1d(size.width), nn.BatchNorm1d(size.width)

    def forward(self, nodes: Tensor, edges: Tensor, sources: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        update = (
            self.along(nodes, edges, sources, targets) + self.against(nodes, edges, targets, sources) + self.own(nodes)
        )
        at_ends = nn.functional.embedding(sources, update) + nn.functional.embedding(targets, update)
        return nodes + torch.relu(self.node_norm(update)), edges + torch.relu(
            self.edge_norm(at_ends + self.edge(edges))
        )


class BiFKGAT(nn.Module):
    """Embeds the nodes and edges of a directed graph. Each job puts its own head on top."""

    def __init__(self, node_features: int, edge_features: int, size: Size) -> None:
        super().__init__()
        widths = [node_features] + [_MIXING_WIDTH] * (_MIXING_ROUNDS - 1)
        self.mixing = nn.ModuleList(nn.Linear(width, _MIXING_WIDTH) for width in widths)
        self.node_encoder = FourierKAN(node_features + _MIXING_WIDTH + PAGERANK_STEPS, size.width)
        self.edge_encoder = FourierKAN(edge_features, size.width)
        self.layers = nn.ModuleList(Layer(size) for _ in range(size.layers))

    def forward(
        self, nodes: Tensor, pagerank: Tensor, edges: Tensor, sources: Tensor, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        # Sums would grow with the degree, past the period of the Fourier layer, so neighbours are averaged.
        mixed, degrees = nodes, sum_into(torch.ones_like(edges[:, :1]), targets, nodes.shape[0]).clamp(min=1)
        for linear in self.mixing:
            mixed = linear(sum_into(nn.functional.embedding(sources, mixed), targets, nodes.shape[0]) / degrees)
        nodes, edges = self.node_encoder(torch.cat([nodes, mixed, pagerank], dim=1) / 2), self.edge_encoder(edges / 2)
        for layer in self.layers:
            nodes, edges = layer(nodes, edges, sources, targets)
        return nodes, edges


class Linker(nn.Module):
    """From the fields of `LinkInputs`: each edge's logit of being true."""

    def __init__(self, node_features: int, edge_features: int, size: Size) -> None:
        super().__init__()
        self.body = BiFKGAT(node_features, edge_features, size)
        self.scale = 1 / size.layers  # each layer adds to the embeddings
        self.head = FourierKAN(3 * size.width, 1)

    def forward(self, nodes: Tensor, pagerank: Tensor, edges: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
        nodes, edges = self.body(nodes, pagerank, edges, sources, targets)
        ends = [nn.functional.embedding(rows, nodes) for rows in (sources, targets)]
        return 4 * self.head(torch.cat([*ends, edges], dim=1) * self.scale).squeeze(1)


def link_loss(logits: Tensor, labels: Tensor, positive_weight: float) -> Tensor:
    """1.2 BCE with weighted positives, + 0.8 soft Dice."""
    cross_entropy = nn.functional.binary_cross_entropy_with_logits(
        logits, labels, pos_weight=torch.tensor(positive_weight)
    )
    probabilities = torch.sigmoid(logits)
    dice = 1 - (2 * (probabilities * labels).sum() + 1) / (probabilities.sum() + labels.sum() + 1)
    return 1.2 * cross_entropy + 0.8 * dice
