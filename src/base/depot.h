/* The process's own pool, behind stoker_buffer_lend. Unlike an engine's, it serves any mix of
 * sizes and has no owner to close it, so it frees what has lain unused for some seconds. */
#ifndef STOKER_BASE_DEPOT_H
#define STOKER_BASE_DEPOT_H

#include "stoker.h"

void depot_take_back(stoker_buffer *buffer);

/* Frees the spares that nobody has borrowed since the sweep before. A thread of the depot's does
 * so every few seconds, for as long as there are any. */
void depot_sweep(void);

size_t depot_spare_bytes(void);

#endif
