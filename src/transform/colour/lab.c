#include "transform/colour/lab.h"

#include <math.h>
#include <pthread.h>

static pthread_once_t made_once = PTHREAD_ONCE_INIT;
static lab_tables made;

static void make(void) {
    for (int level = 0; level <= UINT8_MAX; level++) {
        const double share = level / (double)UINT8_MAX;
        const double light = share <= 0.04045 ? share / 12.92 : pow((share + 0.055) / 1.055, 2.4);
        made.linear[level] = (int16_t)lrint(light * LAB_LINEAR_WHITE);
    }
    for (int level = 0; level <= LAB_LINEAR_WHITE; level++) {
        const double light = level / (double)LAB_LINEAR_WHITE;
        const double root = light < 216.0 / 24389 ? light * 841 / 108 + 4.0 / 29 : cbrt(light);
        made.root[level] = (int16_t)lrint((root - 0.5) * (1 << LAB_ROOT_BITS));
    }
    for (int level = 0; level <= LAB_ENCODED_WHITE; level++) {
        const double light = level / (double)LAB_ENCODED_WHITE;
        const double share =
            light <= 0.0031308 ? light * 12.92 : 1.055 * pow(light, 1 / 2.4) - 0.055;
        made.encoded[level] = (uint8_t)lrint(share * UINT8_MAX);
    }
}

const lab_tables *lab_tables_get(void) {
    pthread_once(&made_once, make);
    return &made;
}
