//! simd-minimizers on a batch of reads as text, for `benchmarks/toolkit.py` to call.

use simd_minimizers::packed_seq::{PackedSeqVec, SeqVec};
use std::slice::from_raw_parts;

/// Collects the position and the k-mer of every canonical minimizer, and returns their number.
#[no_mangle]
pub unsafe extern "C" fn minimizers(
    text: *const u8,
    ends: *const usize,
    reads: usize,
    k: usize,
    w: usize,
) -> usize {
    let finder = simd_minimizers::canonical_minimizers(k, w);
    let (mut packed, mut positions, mut found) = (PackedSeqVec::default(), vec![], vec![]);
    let mut start = 0;
    for &end in from_raw_parts(ends, reads) {
        packed.clear();
        positions.clear();
        packed.push_ascii(from_raw_parts(text.add(start), end - start));
        found.extend(finder.run(packed.as_slice(), &mut positions).pos_and_values_u64());
        start = end;
    }
    std::hint::black_box(&found).len()
}
