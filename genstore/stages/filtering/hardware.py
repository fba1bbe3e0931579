"""GenStore's accelerators, and what the same operations cost in software."""

from typing import Any

from genstore.sim.unit import Unit


def logic(name: str, area_mm2: float, watts: float, **unit: Any) -> Unit:
    """The paper gives one power for each unit, so it is drawn whether busy or idle."""
    return Unit(name, area_mm2=area_mm2, active_watts=watts, idle_watts=watts, **unit)


# Area, power and instances: GenStore's Table 2, at 65 nm. Its only stated clock is the chaining
# PE's 300 MHz. The other rates follow from 6.1, which sizes each unit to keep up with its channels
# at 1.2 GB/s: that is 600 M bases a second of FASTQ, or 100 M index entries of 12 bytes.
COMPARATOR = logic(
    "comparator",
    0.0007,
    0.14e-3,
    max_channels=12,
    rates=dict.fromkeys(["read_entries", "index_entries", "verified_words"], 1.2e9),
)
KMER_WINDOW = logic(
    "kmer_window", 0.0018, 0.27e-3, level="channel", instances=2, rates={"window_shifts": 300e6}
)
HASH_ACCELERATOR = logic("hash_accelerator", 0.008, 1.8e-3, max_channels=4, rates={"hashes": 2.4e9})
LOCATION_BUFFER = logic(
    "location_buffer", 0.00725, 0.37375e-3, level="channel", rates={"probes": 300e6}
)
CHAINING_BUFFER = logic(
    "chaining_buffer", 0.008, 0.95e-3, level="channel", rates={"anchors": 300e6}
)
CHAINING_PE = logic("chaining_pe", 0.004, 0.98e-3, level="channel", rates={"chain_steps": 300e6})
CONTROL = logic("control", 0.0002, 0.11e-3)

SEEDING = [KMER_WINDOW, HASH_ACCELERATOR, LOCATION_BUFFER]
CHAINING = [CHAINING_PE, CHAINING_BUFFER, CONTROL]

# Operations a second on one core of an AMD EPYC (Zen 3), measured by `genstore calibrate` on human
# chromosome 20: this package's kernels, and minimap2 2.31 through mappy for the last four.
HOST_RATES = {
    "em_indexed_bases": 34.6e6,
    "sorted_bases": 345e6,
    "read_entries": 1860e6,
    "index_entries": 1860e6,
    "verified_words": 19.2e6,
    "reordered_reads": 95.3e6,
    "nm_indexed_bases": 85.5e6,
    "window_shifts": 510e6,
    "hashes": 510e6,
    "probes": 30.4e6,
    "anchors": 25e6,
    "chain_steps": 8.89e6,
    "short_seeded_bases": 10.7e6,
    "short_aligned_bases": 4.45e6,
    "long_seeded_bases": 10.3e6,
    "long_aligned_bases": 2.98e6,
}
