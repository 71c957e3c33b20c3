#include "codec/jpeg/jpeg.h"

#include "base/numbers.h"
#include "codec/jpeg/turbo.h"
#include "codec/orientation.h"

static bool matches(stoker_bytes encoded) {
    return encoded.size >= 3 && memcmp(encoded.data, "\xff\xd8\xff", 3) == 0;
}

static int find_orientation(stoker_bytes file) {
    enum { APP1 = 0xe1, START_OF_SCAN = 0xda };
    for (size_t place = 2; place + 4 <= file.size;) {
        const uint8_t marker = file.data[place + 1];
        if (file.data[place] != 0xff || marker == 0xff || marker == 0) {
            place++;
            continue;
        }
        const size_t length = load_be16(file.data + place + 2);
        if (marker == START_OF_SCAN || length < 2 || place + 2 + length > file.size) {
            break;
        }
        const stoker_bytes segment = {file.data + place + 4, length - 2};
        if (marker == APP1 && segment.size > 6 && memcmp(segment.data, "Exif\0", 6) == 0) {
            const int orientation = orientation_from_exif(segment);
            return MAX(orientation, 1);
        }
        place += 2 + length;
    }
    return 1;
}

static stoker_status open_jpeg(codec_job *job, stoker_error *error) {
    if (!*job->state) {
        *job->state = turbo_create();
    }
    if (!*job->state) {
        return FAIL_NO_MEMORY(error);
    }
    job->orientation = find_orientation(job->encoded);
    return turbo_open(*job->state, job, error);
}

static stoker_status decode(codec_job *job, rectangle region, row_sink *sink, stoker_error *error) {
    return turbo_decode(*job->state, region, sink, error);
}

static void release(void *state) {
    turbo_destroy(state);
}

const codec jpeg_codec = {matches, open_jpeg, decode, release};
