/* The filters of three by three weights. */
#include "transform/filter/sharpness.h"

#include "transform/filter/convolution.h"

static stoker_status plan_symmetric(plan *drawn, float corner, float beside, float middle,
                                    blending blend, double factor, stoker_error *error) {
    float weights[] = {corner, beside, corner, beside, middle, beside, corner, beside, corner};
    return plan_convolution(drawn, (convolution){weights, 3, blend, factor}, error);
}

/* Pillow's ImageEnhance.Sharpness, which starts from its filter SMOOTH. */
stoker_status plan_sharpness(plan *drawn, double factor, stoker_error *error) {
    if (drawn->shape.width < 3 || drawn->shape.height < 3) {
        return STOKER_OK;
    }
    return plan_symmetric(drawn, 1.0F / 13, 1.0F / 13, 5.0F / 13, BLEND_FROM_FILTERED, factor,
                          error);
}

static stoker_status draw_sharpness(const stoker_operation *operation, random_stream *random,
                                    plan *drawn, stoker_error *error) {
    (void)random;
    return plan_sharpness(drawn, operation->arguments[0], error);
}

/* The factor. */
const operation_type sharpness_operation = {"sharpness", "w", draw_sharpness};

enum { ALPHA, AMOUNT = ALPHA + 2 };

static stoker_status draw_enhance(const stoker_operation *operation, random_stream *random,
                                  plan *drawn, stoker_error *error) {
    const double alpha = operation_uniform(operation, ALPHA, random);
    if (operation_integer(operation, AMOUNT)) {
        return plan_symmetric(drawn, -0.5F, -0.5F, 5, BLEND_TO_FILTERED, alpha, error);
    }
    return plan_symmetric(drawn, 0, -1.0F / 6, 10.0F / 6, BLEND_TO_FILTERED, alpha, error);
}

/* The least and the most alpha, and whether the filter is Pillow's EDGE_ENHANCE or its DETAIL. */
const operation_type enhance_operation = {"enhance", "wwb", draw_enhance};

static stoker_status draw_sharpen(const stoker_operation *operation, random_stream *random,
                                  plan *drawn, stoker_error *error) {
    const float alpha = (float)operation_uniform(operation, ALPHA, random);
    const float lightness = (float)operation_uniform(operation, AMOUNT, random);
    const float middle = 1 - alpha + alpha * (8 + lightness);
    return plan_symmetric(drawn, -alpha, -alpha, middle, BLEND_NONE, 0, error);
}

/* The least and the most alpha, and lightness. */
const operation_type sharpen_operation = {"sharpen", "uuww", draw_sharpen};

static stoker_status draw_emboss(const stoker_operation *operation, random_stream *random,
                                 plan *drawn, stoker_error *error) {
    const float alpha = (float)operation_uniform(operation, ALPHA, random);
    const float beside = alpha * (float)operation_uniform(operation, AMOUNT, random);
    const float corner = alpha + beside;
    float weights[] = {-corner, -beside, 0, -beside, 1, beside, 0, beside, corner};
    return plan_convolution(drawn, (convolution){.weights = weights, .side = 3}, error);
}

/* The least and the most alpha, and strength. */
const operation_type emboss_operation = {"emboss", "uuww", draw_emboss};
