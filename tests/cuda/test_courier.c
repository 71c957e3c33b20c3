/* Parcels that the kernels' bodies finish equal what the CPU's kernels write, bit for bit. */
#include "stoker.h"

#include "base/image.h"
#include "base/random.h"
#include "check.h"
#include "host_driver.h"

#include <jpeglib.h>

enum { SAMPLES = 10, SIDE = 45, LEAST = 96, BICUBIC = 2, MOST_BYTES = SIDE * SIDE * 3 * 4 };
/* Of the widths from LEAST on, the stand-in for nvJPEG turns down two. */
enum { DECODED_ON_DEVICE = SAMPLES - 2 };

enum { LASTING_OBJECTS = 1 }; /* the stream that a process keeps */

static stoker_bytes files[SAMPLES];
static stoker_item items[SAMPLES];
static const stoker_column column = {STOKER_COLUMN_VALUES, SAMPLES, .values = {files, NULL}};

#define OPERATION(title, number, ...)                                                              \
    {                                                                                              \
        .name = (title), .arguments = (const double[]){__VA_ARGS__},                               \
        .argument_count = COUNT_OF(((const double[]){__VA_ARGS__})), .place = (number)             \
    }

/* The first FRAMING leave uint8. */
enum { FRAMING = 5 };
static const stoker_operation operations[] = {
    OPERATION("vertical_flip", 0, 0.5),
    OPERATION("random_resized_crop", 1, SIDE, SIDE, 0.1, 1, 0.75, 1.33, BICUBIC),
    OPERATION("horizontal_flip", 2, 0.5),
    OPERATION("vertical_flip", 3, 0.5),
    {.name = "channels_first", .place = 4},
    OPERATION("convert", 5, STOKER_FLOAT32, 2),
    OPERATION("erase", 6, 0.1, 0.3, 0.5, 2, 0, 0.25),
    OPERATION("normalize", 7, 0.4, 0.5, 0.6, 0.2, 0.3, 0.4),
    OPERATION("erase", 8, 0.1, 0.3, 0.5, 2, 1, 0),
};

static const stoker_mix mixes[] = {{false, 0.3, 0, 0}, {true, 0.6, 0.4, 0.7}};

static stoker_bytes noise_jpeg(int sample) {
    uint8_t exif[] = "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0?\0\0\0\0\0";
    exif[25] = (uint8_t)(sample % 8 + 1);
    struct jpeg_compress_struct writer;
    struct jpeg_error_mgr errors;
    unsigned char *file = NULL;
    unsigned long size = 0;
    writer.err = jpeg_std_error(&errors);
    jpeg_create_compress(&writer);
    jpeg_mem_dest(&writer, &file, &size);
    writer.image_width = LEAST + sample;
    writer.image_height = LEAST - 3 * sample;
    writer.input_components = 3;
    writer.in_color_space = JCS_RGB;
    jpeg_set_defaults(&writer);
    writer.restart_interval = sample % 3;
    jpeg_start_compress(&writer, TRUE);
    jpeg_write_marker(&writer, JPEG_APP0 + 1, exif, sizeof exif);
    random_stream random = {(uint64_t)sample, 0};
    while (writer.next_scanline < writer.image_height) {
        uint8_t row[(LEAST + SAMPLES) * 3];
        for (size_t item = 0; item < sizeof row; item++) {
            row[item] = (uint8_t)random_bits(&random);
        }
        jpeg_write_scanlines(&writer, &(JSAMPROW){row}, 1);
    }
    jpeg_finish_compress(&writer);
    jpeg_destroy_compress(&writer);
    return (stoker_bytes){file, size};
}

/* The stack has no buffer if a sample has failed. */
static stoker_value load(stoker_recipe recipe, stoker_courier *courier) {
    const stoker_field field = {.kind = STOKER_FIELD_IMAGE, .stack = true, .recipe = recipe};
    const stoker_engine_options options = {.fields = &field,
                                           .field_count = 1,
                                           .columns = &column,
                                           .source_count = 1,
                                           .threads = 3,
                                           .parcel_memory = courier ? stoker_courier_memory(courier)
                                                                    : (stoker_allocator){0}};
    stoker_engine *engine = NULL;
    stoker_batch *batch = NULL;
    stoker_error error;
    CHECK(stoker_engine_create(&options, &engine, &error) == STOKER_OK);
    CHECK(stoker_engine_submit(engine, items, SAMPLES, false, &batch, &error) == STOKER_OK);
    CHECK(stoker_batch_wait(batch, -1));
    bool sound = true;
    for (size_t slot = 0, which = 0; slot < SAMPLES; slot++) {
        const stoker_status status = stoker_batch_status(batch, slot, &which, &error);
        CHECK(status == STOKER_OK || status == STOKER_NO_MEMORY);
        sound &= status == STOKER_OK;
    }
    const stoker_value value = sound ? stoker_batch_take_stack(batch, 0) : (stoker_value){0};
    stoker_batch_release(batch);
    stoker_engine_destroy(engine);
    return value;
}

typedef struct device_images {
    _Alignas(CACHE_LINE) uint8_t bytes[SAMPLES * MOST_BYTES];
} device_images;

static stoker_status send(stoker_courier *courier, stoker_value packed, size_t mix_count,
                          device_images *to, stoker_delivery **delivery) {
    uint64_t addresses[SAMPLES];
    for (size_t slot = 0; slot < SAMPLES; slot++) {
        addresses[slot] = (uintptr_t)to->bytes + slot * shape_bytes(packed.shape);
    }
    const stoker_stack stack = {to->bytes, packed.shape, packed.planar, 0};
    const stoker_shipment shipment = {.parcels = (stoker_parcel *)stoker_buffer_data(packed.buffer),
                                      .addresses = addresses,
                                      .count = SAMPLES,
                                      .stacks = &stack,
                                      .stack_count = 1,
                                      .images = SAMPLES,
                                      .mixes = {mixes, mix_count}};
    stoker_error error;
    return stoker_courier_send(courier, &shipment, delivery, &error);
}

/* False after a failure. Whatever arrives must be right. */
static bool deliver(stoker_courier *courier, stoker_recipe recipe, size_t mix_count) {
    static device_images arrived;
    memset(&arrived, 0xa5, sizeof arrived);
    stoker_error error;
    const stoker_value packed = load(recipe, courier);
    stoker_delivery *delivery = NULL;
    const bool done =
        packed.buffer && send(courier, packed, mix_count, &arrived, &delivery) == STOKER_OK &&
        stoker_delivery_wait(delivery, -1) && stoker_delivery_status(delivery, &error) == STOKER_OK;
    stoker_delivery_release(delivery);
    stoker_buffer_release(packed.buffer);
    if (done) {
        recipe.packing = STOKER_PACK_NOTHING;
        const stoker_value value = load(recipe, NULL);
        const stoker_stack stack = {stoker_buffer_data(value.buffer), value.shape, value.planar, 0};
        CHECK(stoker_engine_mix(NULL, &stack, 1, SAMPLES, (stoker_mixes){mixes, mix_count},
                                &error) == STOKER_OK);
        CHECK(memcmp(stack.pixels, arrived.bytes, stoker_buffer_size(value.buffer)) == 0);
        stoker_buffer_release(value.buffer);
    }
    return done;
}

static stoker_recipe recipe_for(stoker_packing packing, stoker_dtype dtype, bool channels_last) {
    return (stoker_recipe){.operations = operations,
                           .operation_count =
                               dtype < STOKER_FLOAT32 ? FRAMING : COUNT_OF(operations),
                           .convert = true,
                           .dtype = dtype,
                           .channels_last = channels_last,
                           .packing = packing};
}

static stoker_courier *new_courier(void) {
    stoker_courier *courier = NULL;
    stoker_error error;
    return stoker_courier_create(0, HOST_NVJPEG, &courier, &error) == STOKER_OK ? courier : NULL;
}

static void test_every_form(void) {
    stoker_courier *const courier = new_courier();
    for (stoker_dtype dtype = STOKER_UINT8; dtype <= STOKER_BFLOAT16; dtype++) {
        for (size_t way = 0; way < 4; way++) {
            const stoker_packing packing = way % 2 ? STOKER_PACK_JPEG : STOKER_PACK_PIXELS;
            const uint64_t before = stoker_courier_count(courier).decoded;
            CHECK(deliver(courier, recipe_for(packing, dtype, way / 2), MIN(way, COUNT_OF(mixes))));
            CHECK(stoker_courier_count(courier).decoded - before == way % 2 * DECODED_ON_DEVICE);
        }
    }
    stoker_courier_destroy(courier);
}

/* Parcels may outlive their courier. */
static void test_stopping_with_work_in_hand(void) {
    enum { SENT = 5 };
    static device_images arrived[SENT];
    stoker_courier *const courier = new_courier();
    const stoker_value packed = load(recipe_for(STOKER_PACK_JPEG, STOKER_FLOAT32, false), courier);
    stoker_delivery *deliveries[SENT];
    for (size_t index = 0; index < SENT; index++) {
        CHECK(send(courier, packed, 0, &arrived[index], &deliveries[index]) == STOKER_OK);
    }
    stoker_delivery_release(deliveries[0]);
    stoker_courier_stop(courier);
    CHECK(send(courier, packed, 0, arrived, deliveries) == STOKER_CANCELLED);
    for (size_t index = 1; index < SENT; index++) {
        CHECK(stoker_delivery_wait(deliveries[index], 0));
        stoker_delivery_release(deliveries[index]);
    }
    stoker_courier_destroy(courier);
    CHECK(host_driver_live_objects() > LASTING_OBJECTS);
    stoker_buffer_release(packed.buffer);
}

static void test_each_call_failing(void) {
    int64_t calls = 0;
    for (bool done = false; !done; calls++) {
        host_driver_fail_after(calls);
        stoker_courier *const courier = new_courier();
        done = courier && deliver(courier, recipe_for(STOKER_PACK_JPEG, STOKER_FLOAT32, false), 2);
        stoker_courier_destroy(courier);
        CHECK(host_driver_live_objects() == LASTING_OBJECTS);
    }
    host_driver_fail_after(-1);
    CHECK(calls > SAMPLES);
}

int main(void) {
    for (int sample = 0; sample < SAMPLES; sample++) {
        files[sample] = noise_jpeg(sample);
        items[sample] = stoker_order_item(&(stoker_order){.samples = SAMPLES}, (uint64_t)sample);
    }
    test_every_form();
    test_stopping_with_work_in_hand();
    CHECK(host_driver_live_objects() == LASTING_OBJECTS);
    test_each_call_failing();
    return 0;
}
