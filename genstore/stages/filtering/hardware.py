"""GenStore's accelerators, and what the same operations cost in software."""

from typing import Any

from genstore.basis import Basis, assumed, measured, published
from genstore.sim.unit import Unit

_TABLE_2, _CLOCKED = published("GenStore, Table 2"), published("GenStore's 300 MHz")
_SIZED = assumed("GenStore 6.1 sizes it to keep up with its channels", 1, 2)


def logic(name: str, area_mm2: float, watts: float, basis: Basis = _TABLE_2, **unit: Any) -> Unit:
    """The paper gives one power for each unit, so it is drawn whether busy or idle."""
    sizes = {"area_mm2": area_mm2, "active_watts": watts, "idle_watts": watts}
    return Unit(name, **unit).replace(**basis.each(sizes))


# Area, power and instances: GenStore's Table 2, at 65 nm. Its only stated clock is the chaining
# PE's 300 MHz. The other rates follow from 6.1, which sizes each unit to keep up with its channels
# at 1.2 GB/s: that is 600 M bases a second of FASTQ, or 100 M index entries of 12 bytes.
COMPARATOR = logic(
    "comparator",
    0.0007,
    0.14e-3,
    max_channels=12,
    rates=dict.fromkeys(["read_entries", "index_entries", "verified_words"], _SIZED.of(1.2e9)),
)
KMER_WINDOW = logic(
    "kmer_window",
    0.0018,
    0.27e-3,
    level="channel",
    instances=2,
    rates={"window_shifts": _SIZED.of(300e6)},
)
HASH_ACCELERATOR = logic(
    "hash_accelerator", 0.008, 1.8e-3, max_channels=4, rates={"hashes": _SIZED.of(2.4e9)}
)
LOCATION_BUFFER = logic(
    "location_buffer", 0.00725, 0.37375e-3, level="channel", rates={"probes": _SIZED.of(300e6)}
)
CHAINING_BUFFER = logic(
    "chaining_buffer", 0.008, 0.95e-3, level="channel", rates={"anchors": _SIZED.of(300e6)}
)
CHAINING_PE = logic(
    "chaining_pe", 0.004, 0.98e-3, level="channel", rates={"chain_steps": _CLOCKED.of(300e6)}
)
CONTROL = logic("control", 0.0002, 0.11e-3)

SEEDING = [KMER_WINDOW, HASH_ACCELERATOR, LOCATION_BUFFER]
CHAINING = [CHAINING_PE, CHAINING_BUFFER, CONTROL]

_KERNELS = measured("genstore's kernels on a Zen 3, by `calibrate` on human chromosome 20")
_MINIMAP2 = measured("minimap2 2.31 on a Zen 3, likewise")
# A lookup takes 4, 10 and 14 ns in the indexes of 5, 30 and 250 Mbp, and 11.4 in chromosome 20's.
CACHE_MISSES = ((5e6, 4 / 11.4), (30e6, 10 / 11.4), (250e6, 14 / 11.4))

# Operations a second on one core.
HOST_RATES = {
    **_KERNELS.each(
        {
            "em_indexed_bases": 34.6e6,
            "sorted_bases": 345e6,
            "read_entries": 1860e6,
            "index_entries": 1860e6,
            "verified_words": 19.2e6,
            "reordered_reads": 95.3e6,
            "nm_indexed_bases": 85.5e6,
            "window_shifts": 510e6,
            "hashes": 510e6,
            "anchors": 25e6,
            "chain_steps": 8.89e6,
        }
    ),
    "probes": _KERNELS.but(slowdowns=CACHE_MISSES).of(30.4e6),
    **_MINIMAP2.each(
        {
            "short_seeded_bases": 10.7e6,
            "short_aligned_bases": 4.45e6,
            "long_seeded_bases": 10.3e6,
            "long_aligned_bases": 2.98e6,
        }
    ),
}
