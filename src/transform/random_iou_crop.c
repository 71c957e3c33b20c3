/* SSD's crop: one that overlaps a box by at least a share that is drawn first. */
#include "transform/follow.h"
#include "transform/operation.h"

enum { LEAST_SCALE, MOST_SCALE, LEAST_RATIO, MOST_RATIO, TRIALS, OVERLAPS };

/* torchvision goes on for ever where no crop can do. */
enum { MOST_ROUNDS = 100, MOST_TRIALS = 10000 };

static bool holds_centre(box part, box given) {
    const point centre = {(given.left + given.right) / 2, (given.top + given.bottom) / 2};
    return part.left < centre.x && centre.x < part.right && part.top < centre.y &&
           centre.y < part.bottom;
}

static double area_of(box given) {
    return (given.right - given.left) * (given.bottom - given.top);
}

static bool suits(rectangle kept, box_list boxes, double least_overlap) {
    const box part = {kept.left, kept.top, kept.left + kept.width, kept.top + kept.height};
    for (size_t index = 0; index < boxes.count; index++) {
        const box given = boxes.boxes[index];
        if (holds_centre(part, given)) {
            const double shared =
                area_of((box){MAX(part.left, given.left), MAX(part.top, given.top),
                              MIN(part.right, given.right), MIN(part.bottom, given.bottom)});
            if (shared / (area_of(part) + area_of(given) - shared) >= least_overlap) {
                return true;
            }
        }
    }
    return false;
}

/* False if the sides that were drawn will not do. */
static bool try_rectangle(const double *arguments, stoker_shape shape, random_stream *random,
                          rectangle *kept) {
    const double least = arguments[LEAST_SCALE];
    const double most = arguments[MOST_SCALE];
    kept->width = (int32_t)(shape.width * random_uniform(random, least, most));
    kept->height = (int32_t)(shape.height * random_uniform(random, least, most));
    kept->left = (int32_t)random_uniform(random, 0, shape.width - kept->width);
    kept->top = (int32_t)random_uniform(random, 0, shape.height - kept->height);
    return kept->width > 0 && kept->height > 0 &&
           kept->width >= arguments[LEAST_RATIO] * kept->height &&
           kept->width <= arguments[MOST_RATIO] * kept->height;
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    if (!drawn->boxes.boxes) {
        return FAIL(error, STOKER_INVALID, "RandomIoUCrop needs boxes among the targets");
    }
    box_list boxes;
    RETURN_IF_FAILED(follow_boxes(plan_trail(drawn), drawn->boxes, &boxes, drawn->space, error));
    const channel_numbers overlaps = operation_rest(operation, OVERLAPS);
    const int32_t trials = MIN(operation_integer(operation, TRIALS), MOST_TRIALS);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        const double least_overlap = overlaps.numbers[random_below(random, overlaps.count)];
        if (least_overlap >= 1) {
            break;
        }
        RETURN_IF_FAILED(workspace_check(drawn->space, error));
        for (int32_t trial = 0; trial < trials; trial++) {
            rectangle kept;
            if (try_rectangle(operation->arguments, drawn->shape, random, &kept) &&
                suits(kept, boxes, least_overlap)) {
                plan_crop(drawn, kept);
                plan_last(drawn)->crop.by_centres = true;
                return STOKER_OK;
            }
        }
    }
    return STOKER_OK;
}

const operation_type random_iou_crop_operation = {"random_iou_crop", "uuppsw+", draw};
