#ifndef STOKER_TRANSFORM_POLICY_DIRICHLET_H
#define STOKER_TRANSFORM_POLICY_DIRICHLET_H

#include "base/random.h"

#include <stddef.h>

/* Draws `count` shares that sum to 1, from the symmetric distribution. `alpha` is positive. */
void random_dirichlet(random_stream *random, double alpha, size_t count, double *shares);

#endif
