/* A batch's second phase, in which its images are mixed. */
#ifndef STOKER_ENGINE_MIXING_H
#define STOKER_ENGINE_MIXING_H

#include "engine/assignment.h"
#include "engine/batch.h"

/* Has a new batch mix these of its fields. */
stoker_status mixing_of_fields(stoker_batch *batch, const assignment *work,
                               const stoker_mixing *mixing, stoker_error *error);

/* Opens the phase, once every sample has finished. False if there is nothing to mix, or if some
 * sample is not in its stack. */
bool mixing_begin(stoker_batch *batch);

/* Mixes stripes until none is left to claim. True for the thread that finishes the last. */
bool mixing_work(stoker_batch *batch);

#endif
