"""The strands found so far, and the steps that improve them: recruit reads, polish, merge, split."""

from dataclasses import dataclass

import numpy as np

from seqweft.consensus.channel import Channel
from seqweft.consensus.mixtures import CONVINCING, evidence_of_second
from seqweft.consensus.pile import MOST_READS
from seqweft.consensus.polish import DRAFT, Drafts, Goal, leeway, polish
from seqweft.consensus.pool import Pool, pool_of_rows
from seqweft.core.jit import Array, Records, kernel, wide
from seqweft.core.minimizers import SCRAMBLE
from seqweft.core.sorting import stable_order
from seqweft.storage.catalogue import MATCH, Reach, catalogue_of, find, find_earlier, find_or_found, measure

_STRAINED = 12.0  # a strand whose reads want another length by this much is a damaged copy, if it has an original


@dataclass(frozen=True)
class Strands:
    items: Records  # DRAFT; `member_count` is the number of its reads
    codes: Array  # [strand, position]
    qualities: Array
    signatures: Array  # of the reads that it was last settled with; 0 if it was not

    @classmethod
    def of(cls, codes: Array, lengths: Array, width: int) -> "Strands":
        items, rows = np.zeros(len(lengths), DRAFT), np.zeros((len(lengths), width), np.uint8)
        items["length"], rows[:, : codes.shape[1]] = lengths, codes[:, :width]
        return cls(items, rows, np.zeros_like(rows), np.zeros(len(lengths), np.int64))

    @classmethod
    def join(cls, parts: list["Strands"]) -> "Strands":
        columns = zip(*((part.items, part.codes, part.qualities, part.signatures) for part in parts), strict=True)
        return cls(*(np.concatenate(column, dtype=column[0].dtype) for column in columns))

    def __len__(self) -> int:
        return len(self.items)

    @property
    def width(self) -> int:
        return self.codes.shape[1]

    @property
    def depths(self) -> Array:
        return self.items["member_count"]

    def select(self, chosen: Array) -> "Strands":
        return Strands(self.items[chosen], self.codes[chosen], self.qualities[chosen], self.signatures[chosen])

    def as_pool(self) -> Pool:
        return pool_of_rows(self.codes, self.items["length"])


def recruit(
    strands: Strands, pool: Pool, reach: Reach, threads: int, earlier: Records | None = None
) -> tuple[Strands, Records]:
    """Gives each read its nearest strand. Whole reads near none found new strands, those of the best length first.

    Of `earlier` matches, the close ones to strands that are not `disturbed` stand.
    """
    matches, redo = np.empty(len(pool), MATCH), np.arange(len(pool))
    if earlier is not None:
        disturbed = np.append(strands.items["disturbed"], True)[earlier["strand"]]
        matches, redo = earlier.copy(), np.flatnonzero(disturbed | (2 * earlier["cost"] > reach.near * pool.lengths))
    matches[redo] = find(catalogue_of(strands.as_pool(), 0, strands.width), pool.select(redo), reach, threads)
    strands.items["disturbed"] = False
    off = np.abs(pool.lengths - reach.length)
    far = np.where(off <= reach.slack, matches["cost"] > reach.near * pool.lengths, matches["strand"] < 0)
    left = np.flatnonzero(far)[np.argsort(off[far], kind="stable")]
    founders = catalogue_of(
        strands.as_pool().select(slice(0)), int(np.sum(off[left] <= leeway(reach.length))), strands.width
    )
    again = find_or_found(founders, pool.select(left), reach)
    better = (again["strand"] >= 0) & (again["cost"] < matches["cost"][left])
    again["strand"] += len(strands)
    matches[left[better]] = again[better]
    added = Strands.of(founders.codes[: founders.size], founders.lengths[: founders.size], strands.width)
    return Strands.join([strands, added]), matches


def gather(strands: Strands, pool: Pool, matches: Records, reach: Reach) -> tuple[Drafts, Array]:
    """Sets each strand's reads, with the outliers last. Also returns each strand's signature of those that count."""
    placed = np.flatnonzero(matches["strand"] >= 0)
    outlying = matches["cost"][placed] > reach.near * pool.lengths[placed]
    order = placed[stable_order(2 * matches["strand"][placed].astype(np.int64) + outlying)]
    members = pool.spans[order]
    members["reverse"] ^= matches["reverse"][order]
    counts = np.bincount(matches["strand"][placed], minlength=len(strands))
    firsts = np.cumsum(counts) - counts
    strands.items["member_count"], strands.items["first_member"] = counts, firsts
    sums = np.concatenate([[0], np.cumsum(((order + 1) * SCRAMBLE >> 20) * SCRAMBLE)])
    signatures = sums[firsts + np.minimum(counts, MOST_READS)] - sums[firsts]
    return Drafts(strands.items, strands.codes, members, strands.qualities, np.zeros_like(strands.codes)), signatures


def settle(
    strands: Strands, drafts: Drafts, signatures: Array, pool: Pool, goal: Goal, channel: Channel, threads: int
) -> Array:
    """Polishes the strands whose reads have changed, but leaves and returns those whose reads show a second one."""
    changed = np.flatnonzero((signatures != strands.signatures) & (strands.depths > 0))
    polish(drafts, changed, pool.bases, goal, channel, threads)
    mixed = strands.items["second_length"][changed] > 0
    strands.signatures[changed] = signatures[changed] * ~mixed
    return changed[mixed]


@kernel
def _are_distinct(
    codes: Array, items: Records, originals: Array, nearest: Records, sightings: Array, rate: float, out: Array
) -> None:
    """Whether each strand's reads show that it is not its original, and whether the two differ in one place."""
    for copy in range(len(out)):
        original, distance, length = originals[copy], nearest[copy].cost, items[copy].length
        if original >= 0:
            unequal, first, last, reverse = 0, length, 0, nearest[copy].reverse
            for position in range(length):
                if codes[original, position] != (
                    codes[copy, length - 1 - position] ^ 3 if reverse else codes[copy, position]
                ):
                    unequal, first, last = unequal + 1, min(first, position), position
            reads, among = items[copy].member_count, items[copy].member_count + items[original].member_count
            out[copy, 1] = last - first <= 2 * distance + 4
            out[copy, 0] = (
                evidence_of_second(wide(distance), sightings[copy], unequal > distance, reads, among, length, rate)
                > CONVINCING
            )


def merge(strands: Strands, pool: Pool, matches: Records, reach: Reach, error_rate: float, threads: int) -> Array:
    """For each strand the deeper one that it is a noisy copy of, or itself; -1 if it has no reads."""
    order = np.argsort(-strands.depths, kind="stable")[: np.count_nonzero(strands.depths)]
    nearest, originals = np.zeros(len(strands), MATCH), np.full(len(strands) + 1, -1)
    nearest[order] = find_earlier(strands.select(order).as_pool(), reach, strands.width, threads)
    originals[order] = np.append(order, -1)[nearest["strand"][order]]
    copies = np.flatnonzero(originals >= 0)

    reads = np.flatnonzero(originals[matches["strand"]] >= 0)
    own, lengths = matches["strand"][reads], strands.items["length"]
    costs = [measure(pool.select(reads), to, strands.codes, lengths, threads)["cost"] for to in (own, originals[own])]
    sightings, verdicts = (
        np.bincount(own, costs[1] - costs[0], len(strands)).astype(float),
        np.zeros((len(strands), 2), bool),
    )
    _are_distinct(strands.codes, strands.items, originals, nearest, sightings, error_rate, verdicts)
    distinct, in_one_place = verdicts.T
    # Where well-read strands have close kin, a strand of a read or two may be one of them. Elsewhere it is noise.
    kin = np.flatnonzero(distinct & (strands.depths > 2))
    has_kin = np.isin(originals[copies], np.concatenate([kin, originals[kin]])) | (
        len(kin) > 0.2 * np.count_nonzero(strands.depths > 2)
    )
    close = nearest["cost"][copies] <= reach.near * reach.length * np.where(has_kin & in_one_place[copies], 1, 2.5)
    damaged = (strands.items["strain"][copies] > _STRAINED) | (np.abs(lengths[copies] - reach.length) > reach.slack)
    absorbed = copies[(nearest["cost"][copies] == 0) | damaged | (close & ~distinct[copies])]

    kept = np.where(strands.depths > 0, np.arange(len(strands)), -1)
    kept[absorbed] = originals[absorbed]
    while (kept[kept[absorbed]] != kept[absorbed]).any():
        kept[absorbed] = kept[kept[absorbed]]
    return kept


def keep_merged(strands: Strands, matches: Records, kept: Array) -> Strands:
    """The strands that `merge` kept. Their `matches` are renumbered in place, but not measured again."""
    survivors = np.flatnonzero(kept == np.arange(len(strands)))
    numbers = np.full(len(strands) + 1, -1)
    numbers[survivors] = np.arange(len(survivors))
    matches["strand"] = numbers[np.append(kept, -1)[matches["strand"]]]
    strands.items["disturbed"][kept[(kept >= 0) & (kept != np.arange(len(kept)))]] = True
    strands = strands.select(survivors)
    strands.items["member_count"] = np.bincount(matches["strand"][matches["strand"] >= 0], minlength=len(strands))
    return strands
