/* The runs are laid out in a ring, which is cut into one arc for each stream. The streams take
 * turns, and each goes along its arc, shuffling the samples of a few runs at a time.
 *
 * Runs differ in length, so a freshly shuffled ring would need a fresh table of where each begins.
 * Instead the ring has slots of fixed lengths. Each time through, the runs of one length are
 * shuffled among the slots of that length, and the ring is turned.
 *
 * Saved loader states rely on every bit of this; a change needs a new STOKER_ORDER_VERSION. */
#include "order/runs.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "order/permute.h"

enum { FOR_ARCS, FOR_TURNING, FOR_WINDOWS, FOR_RUNS };

/* Fewer runs than this have too few arrangements, and cost little to fetch whole. */
enum { FEWEST_RUNS = 16 };

/* The key of the slots' lengths, which never change. */
enum { SLOTS_KEY = 0 };

/* One group's. The run at an index has nothing to do with the slot at that index. */
typedef struct ring {
    const stoker_run *runs;
    uint64_t count;
    uint64_t first_sample;
} ring;

/* A stream's part of the ring, and how far along it a draw is. */
typedef struct arc {
    uint64_t start;
    uint64_t length;
    uint64_t reached;
} arc;

static int compare_runs(const void *one, const void *other) {
    const stoker_run *const left = one;
    const stoker_run *const right = other;
    if (left->samples != right->samples) {
        return left->samples < right->samples ? -1 : 1;
    }
    return (left->first > right->first) - (left->first < right->first);
}

void stoker_runs_arrange(stoker_run *runs, size_t count) {
    if (count == 0) {
        return;
    }
    uint64_t end = runs[0].first;
    qsort(runs, count, sizeof *runs, compare_runs);
    for (size_t slot = 0; slot < count; slot++) {
        end += runs[permute(slot, count, SLOTS_KEY)].samples;
        runs[slot].slot_end = end;
    }
}

static uint64_t samples_of(const stoker_run *run) {
    return run->samples;
}

static uint64_t slot_end_of(const stoker_run *run) {
    return run->slot_end;
}

/* How many runs have a value of at most `most`, if the values ascend. */
static uint64_t count_up_to(ring self, uint64_t (*value_of)(const stoker_run *), uint64_t most) {
    uint64_t low = 0;
    uint64_t high = self.count;
    while (low < high) {
        const uint64_t middle = low + (high - low) / 2;
        if (value_of(&self.runs[middle]) <= most) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static ring ring_of(const stoker_order *order, stoker_group group) {
    const ring all = {order->runs, order->run_count, 0};
    const uint64_t first = count_up_to(all, slot_end_of, group.first);
    const uint64_t end = count_up_to(all, slot_end_of, group.first + group.samples);
    return (ring){order->runs + first, end - first, group.first};
}

static uint64_t slot_at(ring self, uint64_t point) {
    return count_up_to(self, slot_end_of, self.first_sample + point);
}

static uint64_t slot_start(ring self, uint64_t slot) {
    return slot ? self.runs[slot - 1].slot_end - self.first_sample : 0;
}

/* The least odd prime factor if there is one, else 2. */
static uint64_t next_factor(uint64_t number) {
    const uint64_t odd = number >> __builtin_ctzll(number);
    for (uint64_t factor = 3; factor <= odd / factor; factor += 2) {
        if (odd % factor == 0) {
            return factor;
        }
    }
    return odd > 1 ? odd : 2;
}

/* Divides the places by their remainders, a prime factor of `streams` at a time, and lays the
 * parts out from a random one on. So the streams of a rank have neighbouring arcs, and few runs are
 * cut between two ranks: with the odd factors first, at most 3 a rank for 192 streams. */
static arc arc_of(uint64_t place, uint64_t samples, uint64_t streams, uint64_t key) {
    arc found = {0, samples, place};
    while (streams > 1) {
        const uint64_t parts = next_factor(streams);
        const uint64_t own = found.reached % parts;
        for (uint64_t part = key % parts; part != own; part = (part + 1) % parts) {
            found.start += (found.length + parts - 1 - part) / parts;
        }
        found.length = (found.length + parts - 1 - own) / parts;
        found.reached /= parts;
        key = random_derive(key, own);
        streams /= parts;
    }
    return found;
}

/* Moves a point within its window: so many whole slots, as far as they lie in the arc. */
static uint64_t shuffle_in_window(ring self, uint64_t point, arc along, uint64_t window,
                                  uint64_t key) {
    const uint64_t first_slot = slot_at(self, point) / window * window;
    const uint64_t end_slot = first_slot + MIN(window, self.count - first_slot);
    const uint64_t before = MIN(point - slot_start(self, first_slot), along.reached);
    const uint64_t from_here =
        MIN(slot_start(self, end_slot) - point, along.length - along.reached);
    const uint64_t start = point - before;
    return start + permute(before, before + from_here, random_derive(key, start));
}

static uint64_t sample_at_point(ring self, uint64_t point, uint64_t key) {
    const uint64_t slot = slot_at(self, point);
    const uint64_t model = permute(slot, self.count, SLOTS_KEY);
    const uint64_t length = self.runs[model].samples;
    const uint64_t shorter = count_up_to(self, samples_of, length - 1);
    const uint64_t alike = count_up_to(self, samples_of, length) - shorter;
    const uint64_t run = shorter + permute(model - shorter, alike, random_derive(key, length));
    return self.runs[run].first + (point - slot_start(self, slot));
}

uint64_t sample_by_runs(const stoker_order *order, stoker_group group, uint64_t window,
                        uint64_t place, uint64_t key) {
    const ring self = ring_of(order, group);
    if (self.count < (order->keep_few_runs ? 1 : FEWEST_RUNS)) {
        return group.first + permute(place, group.samples, key);
    }
    const arc along = arc_of(place, group.samples, order->streams, random_derive(key, FOR_ARCS));
    const uint64_t turning = random_derive(key, FOR_TURNING) % group.samples;
    const uint64_t point = (turning + along.start + along.reached) % group.samples;
    const uint64_t shuffled =
        shuffle_in_window(self, point, along, window, random_derive(key, FOR_WINDOWS));
    return sample_at_point(self, shuffled, random_derive(key, FOR_RUNS));
}
