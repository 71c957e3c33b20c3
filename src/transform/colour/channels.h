/* Orders of channels. */
#ifndef STOKER_TRANSFORM_COLOUR_CHANNELS_H
#define STOKER_TRANSFORM_COLOUR_CHANNELS_H

#include "transform/plan.h"

/* The numbers below `count`, with every order as likely. */
void random_order(random_stream *random, int32_t count, int32_t *order);

/* Each of `count` channels is that pick of the image's. The picks must outlive the plan. */
void plan_pick_channels(plan *drawn, const int32_t *picks, int32_t count);

stoker_status plan_shuffled_channels(plan *drawn, random_stream *random, stoker_error *error);

#endif
