"""From files of contigs, depths, links and markers to bins."""

import os
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from seqweft.binning.clustering import cluster
from seqweft.binning.community import Community, on_usual_scale
from seqweft.binning.contigs import read_composition, read_contigs
from seqweft.binning.depth import map_depths, read_depths
from seqweft.binning.graph import contig_graph
from seqweft.binning.markers import NO_MARKERS, Markers, find_markers, read_markers
from seqweft.binning.output import FILES, Binning, check_own_bins, describe_bins, write_binning
from seqweft.core.jit import Array
from seqweft.core.parallel import available_cores
from seqweft.errors import SeqweftError
from seqweft.io.atomic import check_folder
from seqweft.io.gfa import read_links
from seqweft.io.reads import FilePath

_SMALLEST_BIN = 200_000


def bin_contigs(
    contigs: FilePath | None = None,
    output: FilePath | None = None,
    *,
    depth: FilePath | None = None,
    reads: FilePath | Sequence[FilePath] = (),
    preset: str = "map-ont",
    graph: FilePath | None = None,
    paths: FilePath | None = None,
    composition: FilePath | None = None,
    markers: FilePath | None = None,
    hmm: FilePath | None = None,
    min_length: int = 1000,
    min_bin_size: int | None = None,
    architecture: str | None = "bifkgat",
    device: str = "auto",
    seed: int = 1,
    threads: int | None = None,
    force: bool = False,
    progress: Callable[[str], object] = lambda stage: None,
) -> Binning:
    """Bins contigs, and writes the results if there is an `output` folder. docs/binning.md describes the options."""
    samples = [Path(path) for path in ([reads] if isinstance(reads, str | os.PathLike) else reads)]
    for wrong, message in (
        (bool(contigs) == bool(composition), "give either CONTIGS or --composition"),
        (depth and samples, "give --depth or --reads, not both"),
        (markers and hmm, "give --markers or --hmm, not both"),
        (paths and not graph, "--paths needs --graph"),
        (composition and not depth, "--composition needs --depth, whose contigLen column gives the lengths"),
        (composition and hmm, "--hmm needs the contigs' sequences"),
    ):
        if wrong:
            raise SeqweftError(message)
    embedder = import_module("seqweft.learning.embedder") if architecture else None
    threads, shortest = threads or available_cores(), max(min_length, 1)
    inputs = [Path(path) for path in (contigs, depth, graph, paths, composition, markers, hmm, *samples) if path]
    if output:
        check_own_bins(Path(output), inputs)
        check_folder(Path(output), FILES, inputs, force)

    progress("reading")
    given = read_contigs(Path(contigs)) if contigs else read_composition(Path(composition or ""))
    links = read_links(Path(graph), Path(paths) if paths else None, given.numbers) if graph else np.zeros((0, 2), int)
    found = read_markers(Path(markers), given) if markers else NO_MARKERS
    if depth:
        depths, lengths = read_depths(Path(depth), given, shortest)
    else:
        depths = map_depths(samples, given, preset, threads) if samples else np.zeros((len(given.names), 0))
        lengths = np.asarray(given.lengths)
    used = np.flatnonzero((lengths >= shortest) & given.composition.any(axis=1))
    if not len(used):
        raise SeqweftError(f"{given.source}: no contig has {shortest:,} known bases; lower --min-length")
    if hmm:
        progress("finding markers")
        found = find_markers(Path(hmm), given, threads)

    features = on_usual_scale(given.composition[used], lengths[used])
    community = Community(lengths[used], features, depths[used], *_among(used, len(lengths), links, found))
    with threadpool_limits(1):  # sums in another order could give other bins
        progress("clustering")
        clustering, embedding = cluster(community, features[:, :0], seed), features[:, :0]
        if len(used) > 1:
            of_contigs = contig_graph(community, clustering)
            embedding = of_contigs.places
            if embedder:
                progress("learning embeddings")
                embedding = embedder.embed_contigs(of_contigs, clustering, architecture, seed, device)
                clustering = cluster(community, embedding, seed, clustering)

    labels, everywhere = np.full(len(lengths), -1), np.full((len(lengths), embedding.shape[1]), np.nan, np.float32)
    labels[used], everywhere[used] = clustering.sure_labels(community.lengths), embedding
    smallest = min(_SMALLEST_BIN, lengths.sum() // 20) if min_bin_size is None else min_bin_size
    labels = _largest_first(labels, lengths, smallest)
    binning = Binning(given.names, lengths, labels, everywhere, describe_bins(labels, lengths, depths, found))
    if output:
        write_binning(binning, given, Path(output))
    return binning


def _among(used: Array, count: int, links: Array, markers: Markers) -> tuple[Array, Markers]:
    """The links and markers of the contigs in use, by their numbers among those."""
    numbers = np.full(count, -1)
    numbers[used] = np.arange(len(used))
    links, owners = numbers[links], numbers[markers.contigs]
    return links[(links >= 0).all(axis=1)], Markers(owners[owners >= 0], markers.genes[owners >= 0], markers.kinds)


def _largest_first(labels: Array, lengths: Array, smallest: int) -> Array:
    sizes = np.bincount(labels + 1, lengths)[1:]
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.append(np.where(sizes >= max(smallest, 1), ranks, -1), -1)[labels]
