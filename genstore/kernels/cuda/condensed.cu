// Looking up sketches in a condensed table, and gathering their locations (thesis, Section 8.2.2).
// The twin of kernels/hashing/condensed.py.
#include "minhash.cuh"

// Features ascend and are uniform, so their top bits say within a few places where each lies.
struct Lookup {
    const u32* features;
    const u32* directory;  // the first feature whose bits above `shift` are at least the index
    int shift;
    const u32* starts;  // of each feature's locations, and the end of the last's
    const u32* locations;
};

// What a table holds for a batch. A window has `size` lists, each `start << 32 | count`.
struct Lists {
    u64* lists;
    u32* window_hits;
    int size;
};

KERNEL void fill_directory(const u32* features, i64 count, int shift, u32* directory) {
    for (i64 i = thread_index(); i <= 1ll << (32 - shift); i += thread_count()) {
        directory[i] = first_at_least(features, 0, count, i << shift);
    }
}

// A lane for each feature, so that a whole sketch's reads of memory are in flight together.
DEVICE void find(const Lookup& lookup, u32 feature, i64 window, const Lists& found) {
    u32 start = 0, count = 0;
    if (feature != NONE) {
        const u32* range = lookup.directory + (u64(feature) >> lookup.shift);
        const i64 at = first_at_least(lookup.features, range[0], range[1], feature);
        if (at < range[1] && lookup.features[at] == feature) {
            start = lookup.starts[at];
            count = lookup.starts[at + 1] - start;
        }
    }
    if (lane() < found.size) found.lists[window * found.size + lane()] = u64(start) << 32 | count;
    const u32 hits = warp_sum(count);
    if (lane() == 0) found.window_hits[window] = hits;
}

// For the chain's first table. It keeps the sketches for the others, and adds up their features.
KERNEL void sketch_and_find(const Lookup lookup, const Windows windows, Sketching sketching,
                            u32* sketches, u64* feature_count, Lists found) {
    u32 features = 0;
    for (i64 window = warp_index(); window < windows.number; window += warp_count()) {
        const u32 feature = sketch_window(windows, window, sketching);
        if (lane() < found.size) sketches[window * found.size + lane()] = feature;
        features += feature != NONE;
        find(lookup, feature, window, found);
    }
    features = warp_sum(features);
    if (lane() == 0) atomicAdd(feature_count, u64(features));
}

KERNEL void find_sketched(const Lookup lookup, const u32* sketches, i64 windows, Lists found) {
    for (i64 window = warp_index(); window < windows; window += warp_count()) {
        const u32 feature = lane() < found.size ? sketches[window * found.size + lane()] : NONE;
        find(lookup, feature, window, found);
    }
}

// Copy the lists to `hits`, each window's from its offset, which is the scan of `window_hits`. Read
// `r` gets `hits[bounds[r] : bounds[r + 1]]`. If they would not fit, every read gets none, and the
// host, which sees the total, tries again with more room.
KERNEL void gather_hits(const u32* locations, const Lists found, const i64* offsets,
                        const u32* first_windows, i64 reads, u32* hits, i64 room, i64* bounds) {
    const i64 windows = first_windows[reads];
    const bool fits = offsets[windows] <= room;
    for (i64 read = thread_index(); read <= reads; read += thread_count()) {
        bounds[read] = fits ? offsets[first_windows[read]] : 0;
    }
    for (i64 window = warp_index(); fits && window < windows; window += warp_count()) {
        const u64 list = lane() < found.size ? found.lists[window * found.size + lane()] : 0;
        const u32 end = warp_inclusive_sum(u32(list));
        const u32 shift = u32(list >> 32) - (end - u32(list));  // from a hit's place to its source
        const u32 total = __shfl_sync(ALL_LANES, end, WARP - 1);
        // Most lists are short, so lanes take the window's hits in turn, and each finds its list.
        for (u32 row = 0; row < total; row += WARP) {
            const u32 hit = row + lane();
            int owner = 0;
#pragma unroll
            for (int step = WARP / 2; step > 0; step /= 2) {
                if (__shfl_sync(ALL_LANES, end, owner + step - 1) <= hit) owner += step;
            }
            const u32 source = hit + __shfl_sync(ALL_LANES, shift, owner);
            if (hit < total) hits[offsets[window] + hit] = locations[source];
        }
    }
}
