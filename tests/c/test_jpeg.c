/* Our JPEG decoder equals libjpeg-turbo on seeded random files and rectangles, at each level. */
#include "jpeg_reference.h"

#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RUNS = 60, RECTANGLES = 6 };

static int32_t random_side(random_stream *random) {
    return (int32_t)exp(random_uniform(random, 0, log(700)));
}

/* From flat to pure noise, so that blocks have anything from one symbol to sixty-four. */
static void paint_row(random_stream *random, int32_t noise, int32_t y, JSAMPLE *row,
                      int32_t count) {
    for (int32_t x = 0; x < count; x++) {
        const int32_t shape =
            (x / 3 * (x % 3 + 1) + 2 * y) % 256 + 90 * ((x / 50 + y / 13) % 3 - 1);
        const int32_t level = shape + random_between(random, -noise, noise);
        row[x] = (JSAMPLE)CLAMP(level, 0, 255);
    }
}

static void say_nothing(j_common_ptr info) {
    (void)info;
}

/* The caller frees the data. */
static stoker_bytes random_jpeg(random_stream *random) {
    struct jpeg_compress_struct info;
    struct jpeg_error_mgr errors;
    unsigned char *data = NULL;
    unsigned long size = 0;
    info.err = jpeg_std_error(&errors);
    errors.output_message = say_nothing;
    jpeg_create_compress(&info);
    jpeg_mem_dest(&info, &data, &size);
    const int32_t sampling = random_between(random, 0, 3);
    info.image_width = (JDIMENSION)random_side(random);
    info.image_height = (JDIMENSION)random_side(random);
    info.input_components = sampling ? 3 : 1;
    info.in_color_space = sampling ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_set_defaults(&info);
    const int32_t quality = random_between(random, 1, 110);
    jpeg_set_quality(&info, MIN(quality, 100), random_between(random, 0, 1));
    info.comp_info[0].h_samp_factor = sampling >= 2 ? 2 : 1;
    info.comp_info[0].v_samp_factor = sampling == 3 ? 2 : 1;
    info.optimize_coding = random_between(random, 0, 1);
    info.restart_interval =
        random_between(random, 0, 2) ? 0 : (unsigned)random_side(random) / 4 + 1;
    jpeg_start_compress(&info, TRUE);
    const int32_t noise = (1 << random_between(random, 0, 10)) - 1;
    JSAMPLE samples[3 * 700];
    JSAMPROW row = samples;
    while (info.next_scanline < info.image_height) {
        paint_row(random, noise, (int32_t)info.next_scanline, row,
                  (int32_t)info.image_width * info.input_components);
        jpeg_write_scanlines(&info, &row, 1);
    }
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    return (stoker_bytes){data, size};
}

static void check_image(crew *team, scan *image, stoker_bytes file, random_stream *random,
                        arena *memory) {
    stoker_image expected;
    stoker_image result;
    CHECK(image->state == SCAN_READY);
    CHECK(reference_decode(file, memory, &expected));
    for (int index = 0; index < RECTANGLES; index++) {
        const rectangle region =
            index ? random_rectangle(random, expected.shape.width, expected.shape.height)
                  : shape_rectangle(expected.shape);
        CHECK(own_decode(team, image, 1, region, memory, &result));
        CHECK(same_pixels(&result, &expected, region));
    }
    if (image->worth_storing) {
        CHECK((RECORD_OVERHEAD + (size_t)image->entry_count * sizeof(entry_point)) * 100 <=
              file.size * 3);
    }
    /* A part of a scaled image is that part of the whole. */
    const int32_t reduction = 1 << random_between(random, 1, 3);
    const rectangle whole = {0, 0, DIVIDE_UP(expected.shape.width, reduction),
                             DIVIDE_UP(expected.shape.height, reduction)};
    const rectangle part = random_rectangle(random, whole.width, whole.height);
    CHECK(own_decode(team, image, reduction, whole, memory, &expected));
    CHECK(own_decode(team, image, reduction, part, memory, &result));
    CHECK(same_pixels(&result, &expected, part));
}

static void check_run(crew *team, random_stream *random, workspace *space) {
    stoker_bytes files[16];
    scan *images[16];
    size_t count = 0;
    for (int32_t left = random_between(random, 1, 16); left > 0; left--) {
        files[count] = random_jpeg(random);
        images[count] = scan_create(files[count], STOKER_DEFAULT_MAX_PIXELS, &space->scratch);
        CHECK(images[count]);
        if (images[count]->state == SCAN_UNSURVEYED) {
            count++;
        } else {
            CHECK(images[count]->header.width <= 4 && images[count]->header.luma_across == 2);
            free((void *)files[count].data);
        }
    }
    stoker_error error;
    CHECK(survey_run(team, images, count, &space->scratch, space, &error) == STOKER_OK);
    for (size_t index = 0; index < count; index++) {
        check_image(team, images[index], files[index], random, &space->scratch);
        free((void *)files[index].data);
    }
    arena_reset(&space->scratch);
}

/* A process chooses its level once, so each level gets a process. */
static void check_level(simd_level level) {
    CHECK(setenv("STOKER_SIMD", simd_name(level), 1) == 0);
    crew *const team = crew_create();
    workspace space = {0};
    random_stream random = {level, 0};
    CHECK(team);
    for (int run = 0; run < RUNS; run++) {
        check_run(team, &random, &space);
    }
    arena_release(&space.scratch);
    free(team);
}

int main(void) {
    for (int level = 0; level < SIMD_LEVEL_COUNT; level++) {
        if (!simd_available((simd_level)level)) {
            continue;
        }
        const pid_t child = fork();
        if (child == 0) {
            check_level((simd_level)level);
            return 0;
        }
        int status = 0;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    return 0;
}
