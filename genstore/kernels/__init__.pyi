from .chains import Anchors as Anchors, Chains as Chains, chain as chain
from .sketches import (
    Fingerprints as Fingerprints,
    MinHashes as MinHashes,
    Minimizers as Minimizers,
    fingerprints as fingerprints,
    minhash as minhash,
    minimizers as minimizers,
)
from .tables import (
    Joined as Joined,
    KmerCounts as KmerCounts,
    KssHits as KssHits,
    KssTables as KssTables,
    kmers as kmers,
    kss_scan as kss_scan,
    merge_join as merge_join,
    spell as spell,
)
