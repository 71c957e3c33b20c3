/* What each native image format implements. */
#ifndef STOKER_CODEC_CODEC_H
#define STOKER_CODEC_CODEC_H

#include "base/image.h"
#include "base/workspace.h"

/* One encoded image on its way through a codec. */
typedef struct codec_job {
    stoker_bytes encoded;          /* may be a mapped file: never read past its end */
    stoker_decode_options options; /* with the defaults filled in */
    workspace *space;
    void **state; /* the codec's own, NULL at first, and kept for the worker's next image */
    struct scan *prepared; /* of a JPEG that went through jpeg_prepare, or NULL */
    int32_t reduction;     /* a JPEG is decoded smaller by this factor: 1, 2, 4 or 8 */

    /* Set by `open`. The shape is that of the strips, as stored and not yet upright. Outside
     * STOKER_MODE_UNCHANGED their channels mean grey, grey and alpha, RGB or RGBA, as uint8 or
     * uint16; the decoder brings those to the mode, so a codec does so only where it is faster. */
    stoker_shape shape;
    int orientation; /* EXIF's 1 to 8; starts as 1 */
} codec_job;

typedef struct codec {
    bool (*matches)(stoker_bytes encoded);

    /* Reads the headers, allocating nothing in proportion to the pixels. `decode` may never
     * follow. STOKER_UNSUPPORTED hands the image to the hook. */
    stoker_status (*open)(codec_job *job, stoker_error *error);

    /* Pushes exactly the region. Damage is reported wherever in the image it lies. */
    stoker_status (*decode)(codec_job *job, rectangle region, row_sink *sink, stoker_error *error);

    /* Frees a state that is not NULL. */
    void (*release)(void *state);
} codec;

#endif
