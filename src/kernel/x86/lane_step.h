/* take_step of portable/lanes.c, which includes this, in x86's own instructions.
 *
 * The loop is bound by its count of instructions. These thirteen use memory operands and narrow
 * registers, where GCC and Clang take over twenty and spill the lanes. A slot and an index both fit
 * 16 bits, so arithmetic on the low part of their registers is enough. */
#ifndef STOKER_KERNEL_X86_LANE_STEP_H
#define STOKER_KERNEL_X86_LANE_STEP_H

#define STEP_FIELD(name) [name] "i"(offsetof(lanes, steps) + offsetof(lane_step, name))

ALWAYS_INLINE cursor take_step(lanes *self, int lane, int tables, cursor at, bool refills) {
    const size_t blocks = offsetof(lanes, coefficients) + lane * sizeof self->coefficients[0];
    uint64_t index;
    uint64_t value;
    uint64_t count;
    bool slow;
    __asm__("shrx %[unused_bits], %[window], %[index]\n\t"
            "add %c[tables](%[self],%[slot],2), %w[index]"
            : [index] "=&r"(index)
            : [self] "r"(self), [window] "r"(at.window), [slot] "r"(at.slot),
              [unused_bits] "r"((uint64_t)64 - INDEX_BITS),
              [tables] "i"(offsetof(lanes, table_of_slot) + tables * sizeof self->table_of_slot[0])
            : "cc", "memory");
    if (refills) {
        at.window = refill(self, lane, at.window);
    }
    __asm__("movzwl %c[first_value](%[self],%[index],8), %k[value]\n\t"
            "mov %w[value], %c[blocks](%[self],%[slot],2)\n\t"
            "add %c[advance](%[self],%[index],8), %w[slot]"
            : [slot] "+&r"(at.slot), [value] "=&r"(value), "=@ccs"(slow)
            : [self] "r"(self), [index] "r"(index), [blocks] "i"(blocks), STEP_FIELD(first_value),
              STEP_FIELD(advance)
            : "memory");
    if (__builtin_expect(slow, 0)) {
        return step_slowly(self, lane, at, index);
    }
    __asm__("movzbl %c[shift](%[self],%[index],8), %k[count]\n\t"
            "shrx %[count], %[window], %[value]\n\t"
            "neg %k[count]\n\t"
            "shlx %[count], %[window], %[window]\n\t"
            "add %c[bias](%[self],%[index],8), %w[value]\n\t"
            "mov %w[value], %c[blocks]-2(%[self],%[slot],2)\n\t"
            "and %c[slot_mask](%[self],%[index],8), %b[slot]"
            : [window] "+&r"(at.window), [slot] "+&r"(at.slot), [value] "=&r"(value),
              [count] "=&r"(count)
            : [self] "r"(self), [index] "r"(index), [blocks] "i"(blocks), STEP_FIELD(shift),
              STEP_FIELD(bias), STEP_FIELD(slot_mask)
            : "cc", "memory");
    return at;
}

#endif
