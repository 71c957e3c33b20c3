#include "transform/geometry/tables.h"

static void generate(const generator *base, int32_t row, coordinate_row to) {
    const tables *const self = (const tables *)base;
    const warp_kernels *const kernel = &kernels_get()->warp;
    const int32_t index = row - base->owner->needed.top;
    kernel->offset(self->of_column[0], self->of_row[0][index], to.count, to.x);
    kernel->offset(self->of_column[1], self->of_row[1][index], to.count, to.y);
}

stoker_status tables_start(tables *self, const step *owner, arena *memory, stoker_error *error) {
    const size_t columns = warp_columns(owner);
    const size_t rows = (size_t)owner->needed.height;
    int32_t *const terms = arena_allocate(memory, 2 * (columns + rows), sizeof *terms);
    if (!terms) {
        return FAIL_NO_MEMORY(error);
    }
    memset(terms, 0, 2 * (columns + rows) * sizeof *terms);
    int32_t *const of_rows = terms + 2 * columns;
    *self = (tables){{generate, owner}, {terms, terms + columns}, {of_rows, of_rows + rows}};
    return STOKER_OK;
}
