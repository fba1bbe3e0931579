// A warp sketches a window, in registers (thesis, Section 8.3.3). The twin of kernels/hashing/minhash.py.
#pragma once
#include "sorting.cuh"

constexpr u32 GOLDEN = 0x9e3779b9u;
constexpr u32 SPREAD = 0x9e3779b1u;
constexpr int BASES_A_LANE = 4;

struct Sketching {
    int k;
    int stride;
    int size;
    bool scaled;
    bool unique;
};

// Each window has a row of 128 letters, so that a warp loads it as one aligned line whatever the
// stride. The rest of a row is zeros, which are ambiguous bases.
struct Windows {
    const u32* rows;
    const u8* kmers;
    i64 number;
};

// MurmurHash3's 32-bit finaliser.
DEVICE u32 mix(u32 word) {
    word = (word ^ word >> 16) * 0x85ebca6bu;
    word = (word ^ word >> 13) * 0xc2b2ae35u;
    return word ^ word >> 16;
}

// Two bits a base, the first base highest: its code, and whether it is ambiguous.
struct Bases {
    u64 codes;
    u64 ambiguous;
};

// The 16 bases that this lane and its three neighbours loaded, and the 16 after them.
DEVICE Bases share_bases(u32 letters) {
    u32 codes = 0, ambiguous = 0;
#pragma unroll
    for (int i = 0; i < BASES_A_LANE; ++i) {
        const u32 letter = letters >> 8 * i & 0xff, lower = letter | 0x20;
        const bool known =
            lower == 'a' || lower == 'c' || lower == 'g' || lower == 't' || lower == 'u';
        codes = codes << 2 | ((letter >> 1 ^ letter >> 2) & 3);
        ambiguous = ambiguous << 2 | !known;
    }
    codes <<= 8 * (3 - lane() % 4);
    ambiguous <<= 8 * (3 - lane() % 4);
#pragma unroll
    for (int bit = 1; bit < 4; bit *= 2) {
        codes |= __shfl_xor_sync(ALL_LANES, codes, bit);
        ambiguous |= __shfl_xor_sync(ALL_LANES, ambiguous, bit);
    }
    const u32 next_codes = __shfl_down_sync(ALL_LANES, codes, 4);
    const u32 next_ambiguous = __shfl_down_sync(ALL_LANES, ambiguous, 4);
    const u32 past_the_row = lane() >= WARP - 4 ? ~0u : 0u;
    return {u64(codes) << 32 | next_codes, u64(ambiguous) << 32 | next_ambiguous | past_the_row};
}

// Of the canonical k-mer that begins `at` bases in.
DEVICE u32 hash_kmer(const Bases& bases, int at, int k) {
    const u32 forward = bases.codes << 2 * at >> (64 - 2 * k);
    const u32 mirrored = __brev(~forward);  // which also swaps the two bits of each base
    const u32 swapped = (mirrored & 0x55555555u) << 1 | (mirrored >> 1 & 0x55555555u);
    const u32 reverse = swapped >> (32 - 2 * k);
    const bool ambiguous = bases.ambiguous << 2 * at >> (64 - 2 * k);
    return ambiguous ? NONE : mix(min(forward, reverse) ^ GOLDEN);
}

// Lane `i` gets the feature of the window's `i`th smallest distinct hash, or NONE if that is not
// taken. The whole warp must call it.
DEVICE u32 sketch_window(const Windows& windows, i64 window, const Sketching& sketching) {
    const Bases bases = share_bases(windows.rows[window * WARP + lane()]);
    u32 hashes[BASES_A_LANE];
#pragma unroll
    for (int i = 0; i < BASES_A_LANE; ++i) {
        hashes[i] = hash_kmer(bases, BASES_A_LANE * (lane() % 4) + i, sketching.k);
    }
    warp_sort(hashes);

    // This lane's hashes between their neighbours. Beyond the warp's ends stands NONE.
    const u32 before = __shfl_up_sync(ALL_LANES, hashes[3], 1);
    const u32 after = __shfl_down_sync(ALL_LANES, hashes[0], 1);
    const u32 row[] = {lane() == 0 ? NONE : before, hashes[0], hashes[1], hashes[2], hashes[3],
                       lane() == WARP - 1 ? NONE : after};
    int distinct = 0;
#pragma unroll
    for (int i = 1; i <= BASES_A_LANE; ++i) distinct += row[i] != row[i - 1] && row[i] != NONE;
    int rank = warp_inclusive_sum(distinct) - distinct;
    int wanted = sketching.size;
    if (sketching.scaled) {
        wanted = (wanted * windows.kmers[window] + sketching.stride - 1) / sketching.stride;
    }

    __shared__ u32 block_sketches[WARPS][WARP];
    u32* sketch = block_sketches[warp_in_block()];
    sketch[lane()] = NONE;
    __syncwarp();
#pragma unroll
    for (int i = 1; i <= BASES_A_LANE; ++i) {
        if (row[i] == row[i - 1] || row[i] == NONE) continue;
        const bool dropped = sketching.unique && row[i] == row[i + 1];
        if (rank < wanted && !dropped) sketch[rank] = (row[i] + 1) * SPREAD - 1;
        ++rank;
    }
    __syncwarp();
    return sketch[lane()];
}
