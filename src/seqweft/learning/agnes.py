"""AGNES's network: EdgeConv over the seed graph, with a head for seeds and one for whole chains."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from seqweft.learning.layers import sum_into
from seqweft.mapping.search import RIVALS
from seqweft.mapping.seed_graph import CHAIN_FEATURES, EDGE_FEATURES, EDITS_COUNTED, NODE_FEATURES


class EdgeConv(nn.Module):
    """max over neighbours j of ReLU(W [h_i, h_j - h_i, e_ij]), with W split so that it is applied once a node."""

    def __init__(self, inputs: int, edge_features: int, outputs: int) -> None:
        super().__init__()
        self.own = nn.Linear(inputs, outputs)
        self.neighbour = nn.Linear(inputs, outputs, bias=False)
        self.edge = nn.Linear(edge_features, outputs, bias=False)

    def forward(self, nodes: Tensor, neighbours: Tensor, edges: Tensor) -> Tensor:
        messages = nn.functional.embedding(neighbours, self.neighbour(nodes)) + self.edge(edges)
        return torch.relu(self.own(nodes) + messages.amax(dim=1))


class LinearChainer(nn.Module):
    """Plain DP's calibration: a logit that is linear in a chain's features, as `decision.decide` computes it."""

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(2, CHAIN_FEATURES))

    def forward(self, chains: Tensor) -> Tensor:
        both = chains @ self.weights.T
        return torch.where(chains[:, :, EDITS_COUNTED] > 0, both[:, :, 1], both[:, :, 0])


class Chainer(nn.Module):
    """From the fields of `SeedGraphs`: each seed's logit of being true if its chain is, and each chain's logit."""

    def __init__(self, plain: LinearChainer, widths: Sequence[int] = (32, 32, 32), head: int = 48) -> None:
        super().__init__()
        self.plain = plain
        self.layers = nn.ModuleList(EdgeConv(a, EDGE_FEATURES, b) for a, b in pairwise([NODE_FEATURES, *widths]))
        self.seed_head = nn.Linear(widths[-1], 1)
        self.support = nn.Linear(widths[-1], 4, bias=False)
        self.chain_layer = nn.Sequential(
            nn.Linear(CHAIN_FEATURES + widths[-1] + 5, head), nn.ReLU(), nn.Linear(head, head), nn.ReLU()
        )
        self.rival_layer = nn.Linear(head, head)
        self.own_layer = nn.Linear(head, head, bias=False)
        self.chain_head = nn.Linear(head, 1)

    def forward(
        self, nodes: Tensor, neighbours: Tensor, edges: Tensor, owners: Tensor, chains: Tensor
    ) -> tuple[Tensor, Tensor]:
        for layer in self.layers:
            nodes = layer(nodes, neighbours, edges)
        pooled = sum_into(nodes, owners, chains.shape[0] * RIVALS)
        pooled = pooled.reshape(-1, RIVALS, nodes.shape[1])
        support = self.support(pooled)
        lead = torch.tanh((support - support[:, :1]) / 16) * 4  # long chains differ by little of their sums
        plain = self.plain(chains).unsqueeze(2)
        hidden = self.chain_layer(torch.cat([chains, torch.log(1 + pooled), lead, torch.tanh(plain / 8)], dim=2))
        rivals = self.rival_layer((hidden * chains[:, :, :1]).amax(dim=1, keepdim=True))
        logits = plain + 4 * self.chain_head(torch.relu(self.own_layer(hidden) + rivals))
        return self.seed_head(nodes).squeeze(1), logits.squeeze(2)


def chain_losses(logits: Tensor, chains: Tensor, right: Tensor) -> Tensor:
    """For each query, minus the log probability of its right candidates, or of "none" where it has no right one."""
    logits = nn.functional.pad(logits.masked_fill(chains[:, :, 0] == 0, -1e4), (0, 1))
    right = torch.cat([right, ~right.any(dim=1, keepdim=True)], dim=1)
    return logits.logsumexp(dim=1) - logits.masked_fill(~right, -1e4).logsumexp(dim=1)
