/* Conversions among colour spaces, in OpenCV's arithmetic, and to Pillow's grey and to sepia. */
#include "transform/colour/curve.h"
#include "transform/colour/hsv.h"
#include "transform/operation.h"

#include <math.h>

typedef enum colour_space {
    SPACE_RGB,
    SPACE_BGR,
    SPACE_GREY,
    SPACE_YUV,
    SPACE_HSV,
    SPACE_COUNT,
} colour_space;

/* The numbers of a conversion. */
enum { SOURCE, TARGET, HUE_TURN };

/* The sum is rounded, after adding `offset`, which is in 2^-14ths like the weights. */
static level_weights weights_of(int16_t first, int16_t second, int16_t third, int32_t offset) {
    return (level_weights){{first, second, third}, offset + (1 << 13), 14};
}

enum { ONE = 1 << 14, MIDDLE = 128 };

static void swap_planes(strip *pixels) {
    const colour_planes made = pixels->spare;
    pixels->spare = pixels->planes;
    pixels->planes = made;
}

static void strip_to_yuv(strip *pixels) {
    const colour_kernels *const kernel = &kernels_get()->colour;
    uint8_t *const *const to = pixels->spare.levels;
    colour_planes from = pixels->planes;
    kernel->weigh(&from, weights_of(4899, 9617, 1868, 0), to[0]);
    from.levels[1] = to[0];
    kernel->weigh(&from, weights_of(0, -8061, 8061, MIDDLE * ONE), to[1]);
    kernel->weigh(&from, weights_of(14369, -14369, 0, MIDDLE * ONE), to[2]);
    swap_planes(pixels);
}

static void strip_from_yuv(strip *pixels) {
    const colour_kernels *const kernel = &kernels_get()->colour;
    uint8_t *const *const to = pixels->spare.levels;
    colour_planes from = pixels->planes;
    kernel->weigh(&from, weights_of(ONE, 0, 18678, -MIDDLE * 18678), to[0]);
    kernel->weigh(&from, weights_of(ONE, -6472, -9519, MIDDLE * (6472 + 9519)), to[1]);
    /* Blue's weight of U does not fit 16 bits, so U is taken twice. */
    from.levels[2] = from.levels[1];
    kernel->weigh(&from, weights_of(ONE, 16646, 16646, -MIDDLE * 2 * 16646), to[2]);
    swap_planes(pixels);
}

static void reverse_planes(colour_planes *planes) {
    *planes =
        (colour_planes){{planes->levels[2], planes->levels[1], planes->levels[0]}, planes->count};
}

static void convert_strip(const double *numbers, strip *pixels) {
    const colour_kernels *const kernel = &kernels_get()->colour;
    if (numbers[SOURCE] == SPACE_BGR) {
        reverse_planes(&pixels->planes);
    } else if (numbers[SOURCE] == SPACE_YUV) {
        strip_from_yuv(pixels);
    } else if (numbers[SOURCE] == SPACE_HSV) {
        kernel->from_hsv(&pixels->planes, TURN_OPENCV);
    }
    if (numbers[TARGET] == SPACE_BGR) {
        reverse_planes(&pixels->planes);
    } else if (numbers[TARGET] == SPACE_YUV) {
        strip_to_yuv(pixels);
    } else if (numbers[TARGET] == SPACE_HSV) {
        kernel->to_hsv(&pixels->planes, TURN_OPENCV);
    } else if (numbers[TARGET] == SPACE_GREY) {
        const level_weights grey = {{9798, 19235, 3735}, 1 << 14, 15};
        kernel->weigh(&pixels->planes, grey, pixels->spare.levels[0]);
        swap_planes(pixels);
    }
}

static colour colour_to_rgb(const double *numbers, colour given) {
    const float *const levels = given.levels;
    const float u = levels[1] - 0.5F;
    const float v = levels[2] - 0.5F;
    switch ((colour_space)numbers[SOURCE]) {
    case SPACE_BGR:
        return (colour){{levels[2], levels[1], levels[0]}};
    case SPACE_YUV:
        return (colour){
            {levels[0] + 1.14F * v, levels[0] - 0.395F * u - 0.581F * v, levels[0] + 2.032F * u}};
    case SPACE_HSV:
        given.levels[0] /= (float)numbers[HUE_TURN];
        return colour_from_hsv(given);
    default:
        return given;
    }
}

static colour convert_colour(const double *numbers, colour given) {
    colour made = colour_to_rgb(numbers, given);
    const float *const rgb = made.levels;
    const float luma = 0.299F * rgb[0] + 0.587F * rgb[1] + 0.114F * rgb[2];
    switch ((colour_space)numbers[TARGET]) {
    case SPACE_BGR:
        return (colour){{rgb[2], rgb[1], rgb[0]}};
    case SPACE_GREY:
        return (colour){{luma}};
    case SPACE_YUV:
        return (colour){{luma, 0.492F * (rgb[2] - luma) + 0.5F, 0.877F * (rgb[0] - luma) + 0.5F}};
    case SPACE_HSV:
        made = colour_to_hsv(made);
        made.levels[0] *= (float)numbers[HUE_TURN];
        return made;
    default:
        return made;
    }
}

static int32_t channels_of(int32_t space) {
    return space == SPACE_GREY ? 1 : 3;
}

static stoker_status draw_conversion(const stoker_operation *operation, random_stream *random,
                                     plan *drawn, stoker_error *error) {
    (void)random;
    const int32_t source = operation_integer(operation, SOURCE);
    const int32_t target = operation_integer(operation, TARGET);
    if (source >= SPACE_COUNT || target >= SPACE_COUNT) {
        return FAIL(error, STOKER_INVALID, "there is no colour space %d", MAX(source, target));
    }
    if (drawn->shape.channels != channels_of(source)) {
        return FAIL(error, STOKER_INVALID, "ConvertColor's source has %s, but the image has %d",
                    source == SPACE_GREY ? "1 channel" : "3 channels", drawn->shape.channels);
    }
    const double turn = drawn->shape.dtype == STOKER_FLOAT32 ? 360 : 1;
    const recolouring change = {convert_strip, convert_colour, {source, target, turn}};
    return source == target ? STOKER_OK : plan_recolour(drawn, change, channels_of(target), error);
}

/* Arguments: the source and the target colour_space. */
const operation_type convert_colour_operation = {"convert_colour", "zz", draw_conversion};

static void grey_strip(const double *numbers, strip *pixels) {
    (void)numbers;
    uint8_t *const grey = pixels->spare.levels[0];
    kernels_get()->colour.luma(&pixels->planes, grey);
    pixels->planes = (colour_planes){{grey, grey, grey}, pixels->planes.count};
}

/* Numbers: how many channels the image has. */
static colour grey_colour(const double *numbers, colour given) {
    const float grey = numbers[0] == 1 ? given.levels[0] : colour_luma(given);
    return (colour){{grey, grey, grey}};
}

static stoker_status draw_grey(const stoker_operation *operation, random_stream *random,
                               plan *drawn, stoker_error *error) {
    (void)random;
    RETURN_IF_FAILED(require_grey_or_rgb(drawn, "a change to grey", error));
    const int32_t given = drawn->shape.channels;
    const int32_t wanted = operation_integer(operation, 0);
    const int32_t channels = wanted == 0 ? given : wanted == 1 ? 1 : 3;
    if (given == 1 && channels == 1) {
        return STOKER_OK;
    }
    return plan_recolour(drawn, (recolouring){grey_strip, grey_colour, {given}}, channels, error);
}

/* Arguments: the result's channels: 1, 3, or 0 for as many as the image has. */
const operation_type grey_operation = {"grey", "z", draw_grey};

static const float sepia[3][3] = {
    {0.393F, 0.769F, 0.189F}, {0.349F, 0.686F, 0.168F}, {0.272F, 0.534F, 0.131F}};

static void sepia_strip(const double *numbers, strip *pixels) {
    (void)numbers;
    for (int plane = 0; plane < 3; plane++) {
        level_weights weights = weights_of(0, 0, 0, 0);
        for (int from = 0; from < 3; from++) {
            weights.factors[from] = (int16_t)lrintf(sepia[plane][from] * ONE);
        }
        kernels_get()->colour.weigh(&pixels->planes, weights, pixels->spare.levels[plane]);
    }
    swap_planes(pixels);
}

static colour sepia_colour(const double *numbers, colour given) {
    (void)numbers;
    const float *const rgb = given.levels;
    colour made;
    for (int plane = 0; plane < 3; plane++) {
        const float *const row = sepia[plane];
        made.levels[plane] = clamp_to_white(row[0] * rgb[0] + row[1] * rgb[1] + row[2] * rgb[2], 1);
    }
    return made;
}

static stoker_status draw_sepia(const stoker_operation *operation, random_stream *random,
                                plan *drawn, stoker_error *error) {
    (void)operation;
    (void)random;
    RETURN_IF_FAILED(require_grey_or_rgb(drawn, "ToSepia", error));
    if (drawn->shape.channels == 1) {
        return STOKER_OK;
    }
    return plan_recolour(drawn, (recolouring){sepia_strip, sepia_colour, {0}}, 3, error);
}

const operation_type sepia_operation = {"sepia", "", draw_sepia};
