/* What planning saves: pixels that are never decoded, and passes that merge. */
#include "transform/canvas.h"
#include "transform/tree.h"

#include "check.h"

#define OPERATION(title, ...)                                                                      \
    {                                                                                              \
        .name = (title), .arguments = (const double[]){__VA_ARGS__},                               \
        .argument_count = sizeof((const double[]){__VA_ARGS__}) / sizeof(double)                   \
    }

enum { SIDE = 1000, KEPT = 100, START = (SIDE - KEPT) / 2, SEEDS = 8 };

static const stoker_shape photo = {SIDE, SIDE, 3, STOKER_UINT8};
static const stoker_operation crop = OPERATION("center_crop", KEPT, KEPT);

/* An operation, and how far from a pixel it may read. */
typedef struct local_operation {
    stoker_operation operation;
    int32_t reach;
} local_operation;

static const local_operation local_operations[] = {
    {OPERATION("horizontal_flip", 1), 0},
    {OPERATION("colour_jitter", 0.5, 2, 1, 1, 0.5, 2, -0.2, 0.2), 0},
    {OPERATION("shift_hsv", -9, 9, -9, 9, -9, 9), 0},
    {OPERATION("gamma", 0.5, 2), 0},
    {OPERATION("solarize", 100), 0},
    {OPERATION("grey", 3), 0},
    {OPERATION("gaussian_noise", 0, 0.1, 1), 0},
    {OPERATION("salt_and_pepper", 0.1, 0.2, 0.4, 0.6), 0},
    {OPERATION("erase", 0.1, 0.3, 1, 2, 0, 0), 0},
    {OPERATION("plasma_shadow", 3, 0.3, 0.7), 0},
    {OPERATION("rain", -10, 10, 20, 1, 4, 3, 0.7, 200), 0},
    {OPERATION("gaussian_blur", 7, 7, 2, 2), 3},
    {OPERATION("median_blur", 3, 7), 3},
    {OPERATION("sharpness", 2), 1},
    {OPERATION("jpeg_round_trip", 20, 80), 16},
    {OPERATION("random_rotation", -30, 30, 0, 0, 0, 1, 0, 0), 21},
    {OPERATION("random_perspective", 0.1, 1, 0), 40},
    {OPERATION("elastic", 50, 50, 5, 5, 1, 0), 7},
    {OPERATION("grid_distortion", 5, -0.1, 0.1, 1, 1, 0, 0), 60},
};

static plan draw(const stoker_operation *operations, size_t count, uint64_t key, workspace *space) {
    stoker_error error;
    route chosen;
    plan drawn;
    CHECK(tree_check(operations, count, &error) == STOKER_OK);
    CHECK(tree_choose(operations, count, key, &space->scratch, &chosen, &error) == STOKER_OK);
    CHECK(plan_start(&drawn, photo, count, space, &error) == STOKER_OK);
    CHECK(route_draw(&chosen, &drawn, &error) == STOKER_OK);
    plan_narrow(&drawn, shape_rectangle(drawn.shape));
    return drawn;
}

static bool is_near_the_crop(rectangle region, int32_t reach) {
    return MIN(region.left, region.top) >= START - reach &&
           MAX(region.left + region.width, region.top + region.height) <= START + KEPT + reach;
}

static void test_a_later_crop_narrows_the_decode(workspace *space) {
    for (size_t index = 0; index < COUNT_OF(local_operations); index++) {
        const local_operation each = local_operations[index];
        for (uint64_t key = 0; key < SEEDS; key++) {
            const plan drawn = draw((stoker_operation[]){each.operation, crop}, 2, key, space);
            const bool narrowed = is_near_the_crop(drawn.region, each.reach);
            if (!narrowed) {
                (void)fprintf(stderr, "%s needs too much\n", each.operation.name);
            }
            CHECK(narrowed);
        }
    }
}

static void test_a_histogram_needs_all_that_it_is_given(workspace *space) {
    const stoker_operation equalize = {.name = "equalize"};
    CHECK(draw((stoker_operation[]){equalize, crop}, 2, 0, space).region.width == SIDE);
    CHECK(is_near_the_crop(draw((stoker_operation[]){crop, equalize}, 2, 0, space).region, 0));
}

static canvas run(const plan *drawn, const uint8_t *pixels) {
    stoker_error error;
    canvas made = {.image = image_dense(pixels, photo)};
    CHECK(canvas_run(&made, drawn, 0, drawn->count, &error) == STOKER_OK);
    return made;
}

static void test_neighbouring_tables_make_no_pass(const uint8_t *pixels, workspace *space) {
    const stoker_operation tables[] = {
        OPERATION("gamma", 0.5, 2), {.name = "invert"}, OPERATION("posterize", 4)};
    const plan drawn = draw(tables, COUNT_OF(tables), 0, space);
    const canvas made = run(&drawn, pixels);
    CHECK(made.image.pixels == pixels && made.maps);
}

int main(void) {
    static uint8_t pixels[SIDE * SIDE * 3];
    workspace space = {0};
    test_a_later_crop_narrows_the_decode(&space);
    test_a_histogram_needs_all_that_it_is_given(&space);
    test_neighbouring_tables_make_no_pass(pixels, &space);
    arena_release(&space.scratch);
    return 0;
}
