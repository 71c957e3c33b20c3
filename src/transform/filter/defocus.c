/* The mean of a disc whose rim is softened by a Gaussian. */
#include "transform/filter/convolution.h"
#include "transform/filter/separable.h"

#include <stdlib.h>

/* As in Albumentations, a disc up to this radius lies on a square that fits this one, and a
 * narrower Gaussian softens it. */
enum { SMALL_RADIUS = 8 };

/* The weights of a larger disc would be too small for uint8's fixed point. */
enum { LARGEST_RADIUS = 63 };

static float soft_weight(const profile *soft, int32_t distance) {
    return distance ? soft->weights[abs(distance)] : 2 * soft->weights[0];
}

/* The disc is mirrored where it meets the square's edge, at `half` from its middle. */
static float softened(int32_t x, int32_t y, int32_t radius, int32_t half, const profile *soft) {
    float sum = 0;
    for (int32_t down = -soft->radius; down <= soft->radius; down++) {
        for (int32_t across = -soft->radius; across <= soft->radius; across++) {
            const int32_t column = half - abs(half - x - across);
            const int32_t row = half - abs(half - y - down);
            if (column * column + row * row <= radius * radius) {
                sum += soft_weight(soft, across) * soft_weight(soft, down);
            }
        }
    }
    return sum;
}

enum { RADIUS, SIGMA = RADIUS + 2 };

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const int32_t least = operation_integer(operation, RADIUS);
    const int32_t most = operation_integer(operation, RADIUS + 1);
    if (least > most || most > LARGEST_RADIUS) {
        return FAIL(error, STOKER_INVALID, "a disc's radius cannot be from %d to %d", least, most);
    }
    const int32_t radius = random_between(random, least, most);
    const int32_t half = MAX(radius, SMALL_RADIUS);
    profile soft;
    profile_opencv(&soft, operation_uniform(operation, SIGMA, random),
                   radius <= SMALL_RADIUS ? 1 : 2, drawn->shape.dtype);
    convolution disc;
    RETURN_IF_FAILED(convolution_start(&disc, 2 * half + 1, drawn, error));

    int32_t area = 0;
    for (int32_t y = -radius; y <= radius; y++) {
        for (int32_t x = -radius; x <= radius; x++) {
            area += x * x + y * y <= radius * radius;
        }
    }
    /* An eighth is copied to the rest, so that its weights are equal to the bit and share groups.
     */
    float *const middle = disc.weights + disc.side * disc.side / 2;
    for (int32_t y = 0; y <= half; y++) {
        for (int32_t x = 0; x <= y; x++) {
            const float weight = softened(x, y, radius, half, &soft) / (float)area;
            for (int32_t quarter = 0; quarter < 4; quarter++) {
                const int32_t across = quarter % 2 ? x : -x;
                const int32_t down = quarter / 2 ? y : -y;
                middle[down * disc.side + across] = middle[across * disc.side + down] = weight;
            }
        }
    }
    return plan_convolution(drawn, disc, error);
}

/* The least and the most radius, and sigma. */
const operation_type defocus_operation = {"defocus", "ssww", draw};
