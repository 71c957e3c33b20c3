#include "engine/coordinates.h"

enum { BOX_COLUMNS = 4, SEEN_COLUMN = 2, LEAST_JUDGED_SIDE = 8 };

/* What one unit of the stored coordinates is, in pixels. */
static point unit_of(const stoker_target *options, stoker_shape image) {
    return options->relative ? (point){image.width, image.height} : (point){1, 1};
}

static box box_from(const float *row, stoker_box_format format, point unit) {
    box made = {row[0], row[1], row[2], row[3]};
    if (format == STOKER_BOX_CXCYWH) {
        made.left -= made.right / 2;
        made.top -= made.bottom / 2;
    }
    if (format != STOKER_BOX_XYXY) {
        made.right += made.left;
        made.bottom += made.top;
    }
    return (box){made.left * unit.x, made.top * unit.y, made.right * unit.x, made.bottom * unit.y};
}

static void box_to(box given, stoker_box_format format, point unit, float *row) {
    if (format != STOKER_BOX_XYXY) {
        given.right -= given.left;
        given.bottom -= given.top;
    }
    if (format == STOKER_BOX_CXCYWH) {
        given.left += given.right / 2;
        given.top += given.bottom / 2;
    }
    row[0] = (float)(given.left / unit.x);
    row[1] = (float)(given.top / unit.y);
    row[2] = (float)(given.right / unit.x);
    row[3] = (float)(given.bottom / unit.y);
}

/* Boxes that are all fractions of the first pixel were not meant as pixels. */
static bool seem_relative(annotation given) {
    const float *const numbers = (const float *)given.stored.pixels;
    bool fraction = false;
    for (size_t index = 0; index < (size_t)given.stored.shape.height * BOX_COLUMNS; index++) {
        if (!(fabsf(numbers[index]) <= 1)) {
            return false;
        }
        fraction |= numbers[index] != floorf(numbers[index]);
    }
    return fraction && MIN(given.image.width, given.image.height) >= LEAST_JUDGED_SIDE;
}

stoker_status boxes_read(annotation given, box_list *boxes, arena *memory, stoker_error *error) {
    const stoker_shape shape = given.stored.shape;
    if (shape.dtype != STOKER_FLOAT32 || shape.width != BOX_COLUMNS || shape.channels != 1) {
        return FAIL(error, STOKER_BAD_SAMPLE, "boxes must be rows of 4 float32");
    }
    if (!given.options->relative && seem_relative(given)) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "its boxes all lie within one pixel; if they are shares of the image's sides, "
                    "scale them or say so, as in stoker.Boxes(\"cxcywh\", relative=True)");
    }
    const size_t count = (size_t)shape.height;
    *boxes = (box_list){arena_allocate(memory, count + 1, sizeof(box)), count};
    if (!boxes->boxes) {
        return FAIL_NO_MEMORY(error);
    }
    for (int32_t index = 0; index < shape.height; index++) {
        const float *const row = (const float *)image_row(&given.stored, index);
        const box made = box_from(row, given.options->format, unit_of(given.options, given.image));
        if (!isfinite(made.left + made.top + made.right + made.bottom) || made.right < made.left ||
            made.bottom < made.top) {
            return FAIL(error, STOKER_BAD_SAMPLE,
                        "box %d, (%g, %g, %g, %g), is not finite or has a negative side; if it is "
                        "in another format, name that, as in stoker.Boxes(\"xywh\")",
                        index, row[0], row[1], row[2], row[3]);
        }
        boxes->boxes[index] = box_clip(made, given.image);
    }
    return STOKER_OK;
}

static stoker_status claim_floats(destination where, stoker_shape shape, float **floats,
                                  stoker_error *error) {
    write_target target;
    RETURN_IF_FAILED(destination_claim(where, (stoker_value){.shape = shape}, shape_bytes(shape),
                                       &target, error));
    *floats = (float *)target.start;
    return STOKER_OK;
}

stoker_status boxes_write(box_list given, const stoker_target *options, trail taken,
                          destination where, workspace *space, stoker_error *error) {
    const stoker_shape shape = {(int32_t)given.count, BOX_COLUMNS, 1, STOKER_FLOAT32};
    box_list boxes;
    float *rows = NULL;
    RETURN_IF_FAILED(follow_boxes(taken, given, &boxes, space, error));
    RETURN_IF_FAILED(claim_floats(where, shape, &rows, error));
    for (size_t index = 0; index < boxes.count; index++) {
        box_to(boxes.boxes[index], options->format, unit_of(options, taken.to),
               rows + index * BOX_COLUMNS);
    }
    return STOKER_OK;
}

typedef struct keypoint_rows {
    const float *rows;
    size_t columns;
    size_t a_set;
    size_t count;
} keypoint_rows;

static stoker_status keypoints_read(annotation given, keypoint_rows *read, stoker_error *error) {
    const stoker_shape shape = given.stored.shape;
    const bool one_set = shape.channels == 1;
    const size_t a_set = (size_t)(one_set ? shape.height : shape.width);
    *read = (keypoint_rows){(const float *)given.stored.pixels,
                            (size_t)(one_set ? shape.width : shape.channels), a_set,
                            one_set ? a_set : a_set * (size_t)shape.height};
    if (shape.dtype != STOKER_FLOAT32 || read->columns < 2 || read->columns > 3) {
        return FAIL(error, STOKER_BAD_SAMPLE, "keypoints must be rows of 2 or 3 float32");
    }
    if (given.options->mirrored && read->count > 0 && given.options->mirrored_count != a_set) {
        return FAIL(error, STOKER_BAD_SAMPLE, "it has %zu keypoints a set, but `mirrored` has %zu",
                    a_set, given.options->mirrored_count);
    }
    return STOKER_OK;
}

/* A point that was never marked stays as it is stored. */
static bool is_marked(const float *row, size_t columns) {
    return isfinite(row[0]) && isfinite(row[1]) &&
           (columns == SEEN_COLUMN || row[SEEN_COLUMN] != 0);
}

stoker_status keypoints_write(annotation given, trail taken, destination where, workspace *space,
                              stoker_error *error) {
    keypoint_rows read;
    RETURN_IF_FAILED(keypoints_read(given, &read, error));
    point *const points = arena_allocate(&space->scratch, read.count + 1, sizeof *points);
    bool *const gone = arena_allocate(&space->scratch, read.count + 1, sizeof *gone);
    if (!points || !gone) {
        return FAIL_NO_MEMORY(error);
    }
    /* Shares of a side count from its edge, and pixels from the first centre. */
    const double centre = given.options->relative ? 0 : 0.5;
    const point before = unit_of(given.options, given.image);
    for (size_t index = 0; index < read.count; index++) {
        const float *const row = read.rows + index * read.columns;
        points[index] = is_marked(row, read.columns)
                            ? (point){row[0] * before.x + centre, row[1] * before.y + centre}
                            : (point){0};
        gone[index] = false;
    }
    float *rows = NULL;
    RETURN_IF_FAILED(follow_points(taken, points, gone, read.count, space, error));
    RETURN_IF_FAILED(claim_floats(where, given.stored.shape, &rows, error));
    const int32_t *const mirrored = trail_mirrors(taken) ? given.options->mirrored : NULL;
    const point after = unit_of(given.options, taken.to);
    for (size_t index = 0; index < read.count; index++) {
        const size_t joint = index % read.a_set;
        const size_t place = mirrored ? index - joint + (size_t)mirrored[joint] : index;
        float *const row = rows + place * read.columns;
        memcpy(row, read.rows + index * read.columns, read.columns * sizeof *row);
        if (is_marked(row, read.columns)) {
            row[0] = (float)((points[index].x - centre) / after.x);
            row[1] = (float)((points[index].y - centre) / after.y);
        }
        if (read.columns > SEEN_COLUMN && gone[index]) {
            row[SEEN_COLUMN] = 0;
        }
    }
    return STOKER_OK;
}
