/* Carries one sample's image into the batch, with its views and their targets. */
#ifndef STOKER_ENGINE_FAMILY_H
#define STOKER_ENGINE_FAMILY_H

#include "engine/errand.h"

/* After a failure, the slot's outcome names the field. */
stoker_status family_run(const errand *task, size_t slot, picture_input input, stoker_error *error);

#endif
