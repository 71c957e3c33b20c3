/* The order of an epoch, computed per position: no table and no replay.
 *
 * Saved loader states rely on every bit of this; a change needs a new STOKER_ORDER_VERSION. */
#include "base/numbers.h"
#include "base/random.h"
#include "order/permute.h"
#include "order/runs.h"
#include "order/turns.h"

enum { FOR_SHUFFLE, FOR_SAMPLES, FOR_SUBSTITUTES, FOR_TURNS };

/* `count` is the epoch or, for a shuffle, how often the samples have been gone through. */
static uint64_t key_for(const stoker_order *order, uint64_t count, uint64_t purpose) {
    return random_derive(random_derive(order->seed, count), purpose);
}

/* The groups share the window by their weights, so a mix takes no more memory than one part. */
static uint64_t window_of(const stoker_order *order, size_t group) {
    if (order->group_count == 0) {
        return MAX(order->window, 1);
    }
    const uint64_t below = group ? order->groups[group - 1].weight_end : 0;
    const __uint128_t weight = order->groups[group].weight_end - below;
    const uint64_t total = order->groups[order->group_count - 1].weight_end;
    return MAX((uint64_t)(weight * order->window / total), 1);
}

static bool by_runs(const stoker_order *order) {
    return order->shuffle && order->run_count > 0 && order->streams > 0;
}

/* The sample of a group's draw, given how many draws came before. */
static uint64_t draw_from(const stoker_order *order, size_t group, __uint128_t earlier) {
    const bool grouped = order->group_count > 0;
    const stoker_group among =
        grouped ? order->groups[group] : (stoker_group){.samples = order->samples};
    const uint64_t place = (uint64_t)(earlier % among.samples);
    if (!order->shuffle) {
        return among.first + place;
    }
    const uint64_t shared = key_for(order, (uint64_t)(earlier / among.samples), FOR_SHUFFLE);
    const uint64_t key = grouped ? random_derive(shared, group) : shared;
    if (by_runs(order)) {
        return sample_by_runs(order, among, window_of(order, group), place, key);
    }
    return among.first + permute(place, among.samples, key);
}

static uint64_t sample_at(const stoker_order *order, uint64_t position) {
    const uint64_t length = order->length ? order->length : order->samples;
    if (position >= length || order->samples == 0) {
        return position;
    }
    const __uint128_t draw = (__uint128_t)order->epoch * length + position;
    if (order->group_count == 0) {
        return draw_from(order, 0, draw);
    }
    /* Turns start over after 2^64 draws. */
    const uint64_t key = key_for(order, 0, FOR_TURNS);
    if (!by_runs(order)) {
        const turn found = turn_of((uint64_t)draw, order->groups, order->group_count, key);
        return draw_from(order, found.group, found.earlier);
    }
    /* Each stream has its own turns, and draws from its own stream of each group. */
    const uint64_t stream = (uint64_t)(draw % order->streams);
    const turn found = turn_of((uint64_t)(draw / order->streams), order->groups, order->group_count,
                               random_derive(key, stream));
    return draw_from(order, found.group, (__uint128_t)found.earlier * order->streams + stream);
}

stoker_item stoker_order_item(const stoker_order *order, uint64_t position) {
    const uint64_t key = random_derive(key_for(order, order->epoch, FOR_SAMPLES), position);
    return (stoker_item){0, sample_at(order, position), key};
}

stoker_item stoker_order_substitute(const stoker_order *order, uint64_t position,
                                    uint64_t attempt) {
    const uint64_t key = random_derive(key_for(order, order->epoch, FOR_SUBSTITUTES), position);
    random_stream random = {random_derive(key, attempt), 0};
    stoker_group among = {.samples = order->samples};
    if (order->group_count > 0) {
        const uint64_t total = order->groups[order->group_count - 1].weight_end;
        const uint64_t point = random_below(&random, total);
        among = order->groups[group_at(point, order->groups, order->group_count)];
    }
    const uint64_t sample = among.first + random_below(&random, among.samples);
    return (stoker_item){0, sample, random_bits(&random)};
}
