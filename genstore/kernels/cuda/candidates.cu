// A warp finds a read's top candidates, and merges them with those from earlier in the chain
// (thesis, Section 8.6). The twin of kernels/hashing/candidates.py, which defines a top list.
#include "sorting.cuh"

constexpr int MOST_RIVALS = 3;

struct Targets {
    const u32* first_windows;
    const i32* groups;  // [sequence][rival]
    u32 sequences;
    int rivals;  // entries of a top list after the first
};

// Absent if all is zero.
struct Candidate {
    u64 merit;  // hits << 32 | ~last window: the greater is the better, and no two are equal
    u32 sequence;
    u32 first;
};

// In memory a candidate is (hits, sequence, first, last).
DEVICE Candidate unpack(uint4 stored) {
    return {stored.x ? u64(stored.x) << 32 | ~stored.w : 0, stored.y, stored.z};
}

DEVICE uint4 pack(const Candidate& c) {
    return {u32(c.merit >> 32), c.sequence, c.first, c.merit ? ~u32(c.merit) : 0};
}

// By value: `?:` on two variables would choose between their addresses, and so evict them.
DEVICE Candidate either(bool first, Candidate a, Candidate b) { return first ? a : b; }

DEVICE Candidate warp_best(const Candidate& own) {
    const u64 merit = warp_max(own.merit);
    const int holder = __ffs(__ballot_sync(ALL_LANES, own.merit == merit)) - 1;
    return {merit, __shfl_sync(ALL_LANES, own.sequence, holder),
            __shfl_sync(ALL_LANES, own.first, holder)};
}

DEVICE bool are_rivals(const Targets& targets, int rival, const Candidate& a, const Candidate& b) {
    const i32* groups = targets.groups + rival;
    return a.sequence != b.sequence && a.merit && b.merit &&
           groups[i64(a.sequence) * targets.rivals] != groups[i64(b.sequence) * targets.rivals];
}

// One lane's top list, in registers.
struct TopList {
    Candidate best;
    Candidate rivals[MOST_RIVALS];

    DEVICE void offer(const Targets& targets, const Candidate& candidate) {
        const bool leads = candidate.merit > best.merit;
#pragma unroll
        for (int r = 0; r < MOST_RIVALS; ++r) {
            const bool in_play = r < targets.rivals && candidate.merit > rivals[r].merit;
            if (in_play && are_rivals(targets, r, candidate, best)) {
                rivals[r] = either(leads, best, candidate);
            }
        }
        if (leads) best = candidate;
    }
};

// The candidate that ends with `hits[i]`, the last hit on its window.
DEVICE Candidate ending_at(const Targets& targets, const u32* hits, i64 i, u32 span) {
    const i64 last = hits[i];
    const u32 sequence = first_at_least(targets.first_windows, 1, targets.sequences, last + 1) - 1;
    const i64 lowest = max(i64(targets.first_windows[sequence]), last + 1 - span);
    const i64 first = first_at_least(hits, 0, i, lowest);
    return {u64(i + 1 - first) << 32 | ~u32(last), sequence, hits[first]};
}

// Read `r` has the sorted `hits[bounds[r] : bounds[r + 1]]`. `tops[read][entry][4]` is improved.
KERNEL void offer_candidates(const Targets targets, const u32* hits, const i64* bounds,
                             const u32* spans, i64 reads, u32* tops) {
    for (i64 read = warp_index(); read < reads; read += warp_count()) {
        const u32* own = hits + bounds[read];
        const i64 count = bounds[read + 1] - bounds[read];
        if (count == 0) continue;
        const bool has_entry = lane() <= targets.rivals;
        uint4* entries = reinterpret_cast<uint4*>(tops) + read * (targets.rivals + 1);
        TopList list = {};
        if (has_entry) list.best = unpack(entries[lane()]);
        for (i64 i = lane(); i < count; i += WARP) {
            if (i + 1 == count || own[i] != own[i + 1]) {
                list.offer(targets, ending_at(targets, own, i, spans[read]));
            }
        }
        const Candidate best = warp_best(list.best);
        Candidate entry = best;
#pragma unroll
        for (int r = 0; r < MOST_RIVALS; ++r) {
            if (r >= targets.rivals) break;
            const bool differs = are_rivals(targets, r, list.best, best);
            const Candidate rival = warp_best(either(differs, list.best, list.rivals[r]));
            if (lane() == r + 1) entry = rival;
        }
        if (has_entry) entries[lane()] = pack(entry);
    }
}
