/* Whatever our decoder accepts, libjpeg-turbo accepts too, and decodes to the same pixels. The
 * whole codec also runs, so that what goes to libjpeg-turbo has one verdict wherever the crop
 * falls. */
#include "../c/jpeg_reference.h"
#include "codec/decoder.h"
#include "codec/jpeg/plain.h"

enum { MOST_PIXELS = 1 << 18 };

/* Below this sum of a block's dequantised sizes, no path of libjpeg-turbo overflows: the first pass
 * gains under 6, and its SIMD adds two such results in 16 bits. Its C code wraps at 4 * 128 levels,
 * which is a sum of 2,048. */
enum { SAFE_BLOCK_SUM = 2000 };

static bool may_overflow(const crew *team, const scan *image) {
    const frame *const header = &image->header;
    const lane_work *const work = &team->work[0];
    const stretch_codes codes = {team->state.codes[work->sets[0]], team->state.codes[work->sets[1]],
                                 header->luma_across * header->luma_down, frame_mcu_blocks(header)};
    int64_t predictors[MOST_COMPONENTS] = {0};
    uint64_t position = 0;
    bool overflows = false;
    for (int32_t mcu = 0; mcu < frame_mcus(header); mcu++) {
        if (header->restart_interval && mcu % header->restart_interval == 0) {
            position = ROUND_UP(position, 8);
            memset(predictors, 0, sizeof predictors);
        }
        int16_t blocks[MOST_MCU_BLOCKS][BLOCK_SLOTS] = {{0}};
        CHECK(huffman_decode_stretch(codes, image->stream, &position, 1, &blocks[0][0]) ==
              STRETCH_DECODED);
        for (int32_t block = 0; block < codes.mcu_blocks; block++) {
            const int32_t component = frame_block_component(header, block);
            const frame_component *const part = &header->components[component];
            predictors[component] += blocks[block][0];
            int64_t sum = 0;
            for (size_t slot = 0; slot < BLOCK_SLOTS; slot++) {
                const int64_t step = part->wide_quantizers ? load_be16(part->quantizers + 2 * slot)
                                                           : part->quantizers[slot];
                sum += step * llabs(slot ? blocks[block][slot] : predictors[component]);
            }
            overflows |= sum > SAFE_BLOCK_SUM;
        }
    }
    return overflows;
}

/* What a GPU is given in the file's place has the file's pixels. */
static void check_plain_copy(const frame *header, const stoker_image *expected, arena *memory) {
    const plain_jpeg plain = plain_jpeg_of(header);
    const size_t size = plain_jpeg_size(&plain);
    uint8_t *const copy = arena_allocate(memory, size, 1);
    CHECK(copy);
    plain_jpeg_write(&plain, copy);
    stoker_image decoded;
    CHECK(reference_decode((stoker_bytes){copy, size}, memory, &decoded));
    CHECK(shape_equal(decoded.shape, expected->shape));
    CHECK(same_pixels(&decoded, expected, shape_rectangle(expected->shape)));
}

static void compare(crew *team, stoker_bytes file, random_stream *random, workspace *space) {
    arena *const memory = &space->scratch;
    scan *const image = scan_create(file, MOST_PIXELS, memory);
    stoker_error error;
    if (image->state == SCAN_UNSURVEYED) {
        CHECK(survey_run(team, &image, 1, memory, space, &error) == STOKER_OK);
    }
    if (image->state != SCAN_READY) {
        return;
    }
    stoker_image expected;
    stoker_image whole;
    stoker_image part;
    CHECK(reference_decode(file, memory, &expected));
    if (plain_jpeg_possible(&image->header)) {
        check_plain_copy(&image->header, &expected, memory);
    }
    const rectangle all = shape_rectangle(expected.shape);
    const rectangle region = random_rectangle(random, all.width, all.height);
    CHECK(own_decode(team, image, 1, all, memory, &whole));
    CHECK(own_decode(team, image, 1, region, memory, &part));
    CHECK(same_pixels(&part, &whole, region));
    CHECK(crew_load_tables(team, 0, image));
    CHECK(may_overflow(team, image) || same_pixels(&whole, &expected, all));
    crew_dismiss(team);
    const int32_t reduction = 2 << random_below(random, 3);
    const rectangle small =
        random_rectangle(random, DIVIDE_UP(all.width, reduction), DIVIDE_UP(all.height, reduction));
    CHECK(own_decode(team, image, reduction, small, memory, &part));
}

static stoker_status decode_part(stoker_bytes file, random_stream *random, workspace *space,
                                 rectangle *region, stoker_image *result) {
    static decoder codecs;
    const stoker_decode_options options = {.max_pixels = MOST_PIXELS, .max_scans = 12};
    opened_image image;
    stoker_error error;
    RETURN_IF_FAILED(decoder_open(&codecs, file, NULL, options, space, &image, &error));
    *region = random ? random_rectangle(random, image.shape.width, image.shape.height)
                     : shape_rectangle(image.shape);
    collector sink = {.sink = {collect}};
    RETURN_IF_FAILED(image_allocate(&space->scratch,
                                    shape_resized(image.shape, region->width, region->height),
                                    &sink.image, &error));
    *result = sink.image;
    return decoder_read(&image, *region, &sink.sink, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static crew *team;
    static workspace space;
    const stoker_bytes file = {data, size};
    if (!jpeg_codec.matches(file)) {
        return 0;
    }
    team = team ? team : crew_create();
    random_stream random = {stoker_checksum(file, 0), 0};
    compare(team, file, &random, &space);

    rectangle region;
    stoker_image whole;
    stoker_image part;
    const stoker_status status = decode_part(file, NULL, &space, &region, &whole);
    CHECK(decode_part(file, &random, &space, &region, &part) == status);
    CHECK(status != STOKER_OK || same_pixels(&part, &whole, region));
    arena_reset(&space.scratch);
    return 0;
}
