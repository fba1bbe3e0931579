// The multi-bucket hash table with cooperative probing (thesis, Section 8.4). The twin of
// kernels/hashing/bucket_table.py.
//
// A key slot changes once, from empty to a key, so all threads agree on which slots are a key's and
// in what order. A value cell only ever falls. Hence a stale read of either is harmless: an atomic
// operation follows wherever it matters, and no fence or lock is needed.
#include "minhash.cuh"

// Either layout: slot `s` has its key at `keys[s * key_step]`, and its values from
// `values[s * value_step]`, in words of 32 bits. All ones is empty.
struct Table {
    u32* keys;
    u32* values;
    int key_step;
    int value_step;
    bool wide;   // values have 64 bits
    int bucket;  // values in a slot
    int group;   // slots that are probed together
    int lanes;   // that probe them: `group`, rounded up to a power of two
    u32 groups;  // a prime
    u32 limit;   // values that a key keeps
};

// What insertions came to, as indices of their counters.
enum Outcome { NEW_KEY, DROPPED, NO_ROOM, ADDED };

// The lanes that work on one key. The teams of a warp go their own ways.
struct Team {
    int first;
    int rank;
    u32 mask;

    DEVICE explicit Team(int lanes)
        : first(lane() & -lanes), rank(lane() - first), mask(ALL_LANES >> (WARP - lanes) << first) {}
    DEVICE u32 vote(bool yes) const { return (__ballot_sync(mask, yes) & mask) >> first; }
    template <typename T>
    DEVICE T from(int member, T value) const {
        return __shfl_sync(mask, value, first + member);
    }
};

// Double hashing over the groups, which visits each once.
struct Probe {
    i64 group;
    u32 step;
    u32 number;

    DEVICE Probe(const Table& table, u32 key)
        : group(mix(key) % table.groups), step(1 + mix(key ^ GOLDEN) % (table.groups - 1)), number(0) {}
    DEVICE void advance(const Table& table) {
        group += step;
        if (group >= table.groups) group -= table.groups;
        ++number;
    }
};

template <typename T>
DEVICE T peek(const T* changing) {
    return *static_cast<const volatile T*>(changing);
}

template <typename Value>
DEVICE Value* cells_of(const Table& table, i64 slot) {
    return reinterpret_cast<Value*>(table.values + slot * table.value_step);
}

// Carry `value` along the key's cells, leaving the smaller one in each and going on with the larger.
// So a key ends with its `limit` smallest values, ascending, in whatever order they came.
template <typename Value>
DEVICE Outcome insert(const Table& table, const Team& team, u32 key, Value value, u64* counters) {
    constexpr Value EMPTY = ~Value(0);
    u32 passed = 0;
    for (Probe probe(table, key); probe.number < table.groups; probe.advance(table)) {
        const bool active = team.rank < table.group;
        const i64 slot = probe.group * table.group + (active ? team.rank : 0);
        u32* const key_cell = table.keys + slot * table.key_step;
        u32 held = peek(key_cell);
        u32 turns = team.vote(active && (held == key || held == NONE));
        for (; turns; turns &= turns - 1) {
            const int leader = __ffs(turns) - 1;
            if (team.rank == leader) {
                if (held == NONE) held = atomicCAS(key_cell, NONE, key);
                const bool ours = held == NONE || held == key;
                Value* const cells = cells_of<Value>(table, slot);
                for (int i = 0; ours && i < table.bucket; ++i) {
                    // A slot that was just claimed is hardly worth a trip to memory to look at.
                    if (held == NONE || peek(cells + i) > value) {
                        value = max(value, atomicMin(cells + i, value));
                    }
                    if (++passed == table.limit || value == EMPTY) break;
                }
            }
            value = team.from(leader, value);
            passed = team.from(leader, passed);
            if (value == EMPTY) return passed == 1 ? NEW_KEY : ADDED;
            if (passed == table.limit) return DROPPED;
        }
        // Once one key has been through a full table in vain, the others need not follow it.
        if (probe.number % 64 == 63 && team.vote(peek(counters + NO_ROOM))) break;
    }
    if (team.rank == 0) atomicAdd(counters + NO_ROOM, 1ull);
    return NO_ROOM;
}

// A thread counts in registers, so that the counters take one atomic operation a warp.
struct Tally {
    u32 keys = 0;
    u32 dropped = 0;

    DEVICE void note(const Team& team, Outcome outcome) {
        keys += team.rank == 0 && outcome == NEW_KEY;
        dropped += team.rank == 0 && outcome == DROPPED;
    }
    DEVICE void add_to(u64* counters) const {
        const u64 all_keys = warp_sum(keys), all_dropped = warp_sum(dropped);
        if (lane() == 0 && all_keys) atomicAdd(counters + NEW_KEY, all_keys);
        if (lane() == 0 && all_dropped) atomicAdd(counters + DROPPED, all_dropped);
    }
};

// Call `visit(position, value)` for each of the key's values, on the lane that has its slot, and
// return their number. All of a key's slots but the last are full, and none follows an empty slot.
template <typename Value, typename Visit>
DEVICE u32 each_value(const Table& table, const Team& team, u32 key, Visit visit) {
    u32 count = 0;
    if (key == NONE) return 0;
    for (Probe probe(table, key); probe.number < table.groups; probe.advance(table)) {
        const bool active = team.rank < table.group;
        const i64 slot = probe.group * table.group + (active ? team.rank : 0);
        const u32 held = table.keys[slot * table.key_step];
        const u32 ours = team.vote(active && held == key);
        if (ours) {
            u32 position = count + __popc(ours & ((1u << team.rank) - 1)) * table.bucket;
            for (int i = 0; active && held == key && i < table.bucket; ++i) {
                const Value value = cells_of<Value>(table, slot)[i];
                if (value == ~Value(0)) break;
                visit(position++, value);
            }
            count = team.from(31 - __clz(ours), position);
        }
        if (team.vote(held == NONE) || count % table.bucket || count == table.limit) break;
    }
    return count;
}

// Window `w` has the location `first_window + w`. The table is not wide.
KERNEL void sketch_and_insert(Table table, const Windows windows, Sketching sketching,
                              u32 first_window, u64* counters) {
    const Team team(table.lanes);
    Tally tally;
    for (i64 window = warp_index(); window < windows.number; window += warp_count()) {
        const u32 feature = sketch_window(windows, window, sketching);
        const u32 location = first_window + window;
        for (int first = 0; first < sketching.size; first += WARP / table.lanes) {
            const u32 key = __shfl_sync(ALL_LANES, feature, first + lane() / table.lanes);
            if (key != NONE) tally.note(team, insert(table, team, key, location, counters));
        }
    }
    tally.add_to(counters);
}

// Here and below, `values` are of the table's width.
KERNEL void insert_pairs(Table table, const u32* keys, const u32* values, i64 count, u64* counters) {
    const Team team(table.lanes);
    const u64* wide_values = reinterpret_cast<const u64*>(values);
    Tally tally;
    for (i64 i = thread_index() / table.lanes; i < count; i += thread_count() / table.lanes) {
        tally.note(team, table.wide ? insert(table, team, keys[i], wide_values[i], counters)
                                    : insert(table, team, keys[i], values[i], counters));
    }
    tally.add_to(counters);
}

KERNEL void count_values(const Table table, const u32* keys, i64 count, u32* counts) {
    const Team team(table.lanes);
    const auto ignore = [](u32, u64) {};
    for (i64 i = thread_index() / table.lanes; i < count; i += thread_count() / table.lanes) {
        const u32 found = table.wide ? each_value<u64>(table, team, keys[i], ignore)
                                     : each_value<u32>(table, team, keys[i], ignore);
        if (team.rank == 0) counts[i] = found;
    }
}

// `starts` is the scan of the counts.
KERNEL void retrieve_values(const Table table, const u32* keys, i64 count, const i64* starts,
                            u32* values) {
    const Team team(table.lanes);
    u64* wide_values = reinterpret_cast<u64*>(values);
    for (i64 i = thread_index() / table.lanes; i < count; i += thread_count() / table.lanes) {
        const i64 start = starts[i];
        if (start == starts[i + 1]) continue;
        if (table.wide) {
            each_value<u64>(table, team, keys[i], [=](u32 n, u64 v) { wide_values[start + n] = v; });
        } else {
            each_value<u32>(table, team, keys[i], [=](u32 n, u32 v) { values[start + n] = v; });
        }
    }
}

DEVICE i64 first_slot_of(const Table& table, u32 present_key) {
    for (Probe probe(table, present_key);; probe.advance(table)) {
        for (int i = 0; i < table.group; ++i) {
            const i64 slot = probe.group * table.group + i;
            if (table.keys[slot * table.key_step] == present_key) return slot;
        }
    }
}

// Every key once, in no order. `length` starts at zero.
KERNEL void list_keys(const Table table, u32* keys, u32* length) {
    const i64 slots = i64(table.groups) * table.group;
    for (i64 row = warp_index() * WARP; row < slots; row += thread_count()) {
        const i64 slot = row + lane();
        const u32 key = slot < slots ? table.keys[slot * table.key_step] : NONE;
        const bool listed = key != NONE && first_slot_of(table, key) == slot;
        const u32 place = warp_append(length, listed ? 0 : -1);
        if (listed) keys[place] = key;
    }
}
