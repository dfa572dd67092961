"""Settings for each kind of read."""

from dataclasses import dataclass

from seqweft.errors import SeqweftError

DEFAULT_PRESET = "map-ont"
CHAINERS = ("hybrid", "dp", "gnn")
# Above this many bases a 15-mer recurs by chance so often that longer seeds lose no more reads, and cost less.
LARGE_REFERENCE = 400_000_000


@dataclass(frozen=True)
class Preset:
    name: str
    k: int
    k_if_large: int
    window: int
    sparse_spacing: int  # bases between seeds in the first look at a long read
    max_gap: int  # the longest stretch without seeds that a chain may cross

    def seed_length(self, reference_bases: int) -> int:
        return self.k_if_large if reference_bases > LARGE_REFERENCE else self.k


PRESETS = {
    preset.name: preset
    for preset in (
        Preset("map-ont", k=15, k_if_large=17, window=10, sparse_spacing=48, max_gap=5000),
        Preset("lr:hq", k=19, k_if_large=19, window=19, sparse_spacing=96, max_gap=10000),
        Preset("map-hifi", k=19, k_if_large=19, window=19, sparse_spacing=96, max_gap=10000),
        Preset("map-pb", k=15, k_if_large=17, window=10, sparse_spacing=32, max_gap=5000),
    )
}


def find_preset(name: str) -> Preset:
    if name not in PRESETS:
        raise SeqweftError(f"preset {name!r} is not implemented; choose from {', '.join(PRESETS)}")
    return PRESETS[name]
