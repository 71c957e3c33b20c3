/* Carries the frames that the hook takes from a video through one recipe, with the same draws. */
#ifndef STOKER_ENGINE_CLIP_H
#define STOKER_ENGINE_CLIP_H

#include "engine/errand.h"

/* Makes the errand's field, and the views that it leads. */
stoker_status clip_run(const errand *task, size_t slot, picture_input video, stoker_error *error);

#endif
