#include "source/zarr/box.h"

#include "base/numbers.h"

/* The box's innermost axes, taken as one: their items are neighbours in the array, and evenly
 * spaced in the source. */
typedef struct line {
    size_t first_axis;
    size_t count;
    size_t step;
} line;

void box_make_dense(box *self, const uint64_t *extents) {
    size_t step = self->item_size;
    for (size_t axis = self->axes; axis-- > 0; step *= extents[axis]) {
        self->extents[axis] = extents[axis];
        self->steps[axis] = step;
    }
}

static line find_line(const box *self, const size_t *steps) {
    line found = {self->axes, 1, self->item_size};
    for (; found.first_axis > 0; found.first_axis--) {
        const size_t axis = found.first_axis - 1;
        if (self->extents[axis] == 1) {
            continue;
        }
        const size_t step = found.count == 1 ? steps[axis] : found.step;
        if (self->steps[axis] != found.count * self->item_size ||
            steps[axis] != found.count * step) {
            break;
        }
        found.count *= self->extents[axis];
        found.step = step;
    }
    return found;
}

ALWAYS_INLINE void gather_items(const uint8_t *from, line along, size_t size, uint8_t *to) {
    for (size_t index = 0; index < along.count; index++) {
        memcpy(to + index * size, from + index * along.step, size);
    }
}

static void copy_line(const uint8_t *from, line along, size_t item_size, uint8_t *to) {
    if (along.step == item_size) {
        memcpy(to, from, along.count * item_size);
    } else if (along.step == 0 && memcmp(from, from + 1, item_size - 1) == 0) {
        memset(to, *from, along.count * item_size);
    } else if (item_size == sizeof(uint8_t)) {
        gather_items(from, along, sizeof(uint8_t), to);
    } else if (item_size == sizeof(uint16_t)) {
        gather_items(from, along, sizeof(uint16_t), to);
    } else if (item_size == sizeof(uint32_t)) {
        gather_items(from, along, sizeof(uint32_t), to);
    } else if (item_size == sizeof(uint64_t)) {
        gather_items(from, along, sizeof(uint64_t), to);
    } else {
        gather_items(from, along, item_size, to);
    }
}

static void swap_numbers(uint8_t *numbers, size_t bytes, size_t size) {
    for (uint8_t *number = numbers; number < numbers + bytes; number += size) {
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            const uint8_t byte = number[low];
            number[low] = number[high];
            number[high] = byte;
        }
    }
}

static void copy_from_axis(const box *self, size_t axis, line along, box_source from, uint8_t *to) {
    if (axis < along.first_axis) {
        for (size_t index = 0; index < self->extents[axis]; index++) {
            box_source inner = from;
            inner.start += index * from.steps[axis];
            copy_from_axis(self, axis + 1, along, inner, to + index * self->steps[axis]);
        }
        return;
    }
    copy_line(from.start, along, self->item_size, to);
    if (from.swapped) {
        swap_numbers(to, along.count * self->item_size, from.swapped);
    }
    if (self->finish) {
        self->finish(self->context, to, along.count);
    }
}

void box_copy(const box *self, box_source from, uint8_t *to) {
    copy_from_axis(self, 0, find_line(self, from.steps), from, to);
}
