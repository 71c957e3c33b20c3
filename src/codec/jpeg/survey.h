/* The first pass over a JPEG: checks its scan to the very end, and notes its entry points. */
#ifndef STOKER_CODEC_JPEG_SURVEY_H
#define STOKER_CODEC_JPEG_SURVEY_H

#include "base/workspace.h"
#include "codec/jpeg/crew.h"

/* Gives each lane an image of its own, in the order given. Unless it fails, none of them is left
 * unsurveyed. Their streams go into `memory`. */
stoker_status survey_run(crew *team, scan *const *images, size_t count, arena *memory,
                         const workspace *space, stoker_error *error);

#endif
