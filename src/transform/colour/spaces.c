/* Conversions among colour spaces, in OpenCV's arithmetic, and to Pillow's grey and to sepia. */
#include "transform/colour/channels.h"
#include "transform/colour/curve.h"
#include "transform/colour/hsv.h"
#include "transform/operation.h"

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

/* Weights are in 2^-14ths unless they would not fit, or OpenCV has more. */
enum { BITS = 14, ONE = 1 << BITS, ROUNDING = ONE / 2, MIDDLE = 128 };

/* Replaces the first `count` planes. */
static void weigh_strip(strip *pixels, const level_weights *sums, int count) {
    const colour_planes made = pixels->spare;
    kernels_get()->colour.weigh(&pixels->planes, sums, count, made.levels);
    pixels->spare = pixels->planes;
    pixels->planes = made;
}

static void strip_to_yuv(strip *pixels) {
    static const level_weights luma = {{4899, 9617, 1868}, ROUNDING, BITS};
    /* From red, luma and blue. */
    static const level_weights chroma[2] = {{{0, -8061, 8061}, MIDDLE * ONE + ROUNDING, BITS},
                                            {{14369, -14369, 0}, MIDDLE * ONE + ROUNDING, BITS}};
    colour_planes from = pixels->planes;
    weigh_strip(pixels, &luma, 1);
    from.levels[1] = pixels->planes.levels[0];
    kernels_get()->colour.weigh(&from, chroma, 2, pixels->planes.levels + 1);
}

static const level_weights from_yuv[3] = {
    {{ONE, 0, 18678}, ROUNDING - MIDDLE * 18678, BITS},
    {{ONE, -6472, -9519}, ROUNDING + MIDDLE *(6472 + 9519), BITS},
    {{ONE / 2, 16646, 0}, ROUNDING / 2 - MIDDLE * 16646, BITS - 1}};

static const level_weights to_grey = {{9798, 19235, 3735}, 2 * ROUNDING, BITS + 1};

static void reverse_planes(colour_planes *planes) {
    *planes =
        (colour_planes){{planes->levels[2], planes->levels[1], planes->levels[0]}, planes->count};
}

static void convert_strip(const double *numbers, strip *pixels) {
    const colour_kernels *const kernel = &kernels_get()->colour;
    if (numbers[SOURCE] == SPACE_BGR) {
        reverse_planes(&pixels->planes);
    } else if (numbers[SOURCE] == SPACE_YUV) {
        weigh_strip(pixels, from_yuv, 3);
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
        weigh_strip(pixels, &to_grey, 1);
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
    if (source != target && MAX(source, target) == SPACE_BGR) {
        static const int32_t reversed[] = {2, 1, 0};
        plan_pick_channels(drawn, reversed, 3);
        return STOKER_OK;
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
    level_weights sums[3];
    for (int plane = 0; plane < 3; plane++) {
        sums[plane] = (level_weights){.offset = ROUNDING, .shift = BITS};
        for (int from = 0; from < 3; from++) {
            sums[plane].factors[from] = (int16_t)round_to_even(sepia[plane][from] * ONE);
        }
    }
    weigh_strip(pixels, sums, 3);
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
