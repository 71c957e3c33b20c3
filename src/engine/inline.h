/* Work done on the caller's thread, for an engine without threads. */
#ifndef STOKER_ENGINE_INLINE_H
#define STOKER_ENGINE_INLINE_H

#include "engine/worker.h"

/* Finishes the batch. Any number of threads may be in here, and a hook may come back in. */
stoker_status inline_run(const assignment *work, stoker_batch *batch, stoker_error *error);

#endif
