/* Shards through the C API: written, read on several threads at once, and given to a worker. */
#include "check.h"
#include "source/column.h"
#include "source/zarr/index.h"

#include <time.h>
#include <unistd.h>

enum { ROWS = 3000, SHARD_ROWS = 1500, SHARDS = 2, SIDE = 20, CHUNK_ROWS = 2, READS = 8 };

static const uint64_t extents[] = {ROWS, SIDE, SIDE};
static const uint64_t shard_extents[] = {SHARD_ROWS, SIDE, SIDE};
static const uint64_t chunk_extents[] = {CHUNK_ROWS, SIDE, SIDE};
static const uint8_t order[] = {0, 1, 2};
static const uint8_t codecs[] = {STOKER_CODEC_ZSTD, STOKER_CODEC_CRC32C};
static const uint16_t fill = 0x0102;

static uint16_t pictures[ROWS][SIDE][SIDE];

static stoker_zarr_array array_at(const char *root, bool zstd) {
    return (stoker_zarr_array){.chunk = {3, chunk_extents, order, sizeof fill,
                                         .codecs = {codecs + !zstd, 1 + (size_t)zstd},
                                         .fill = {(const uint8_t *)&fill, sizeof fill},
                                         .dtype = STOKER_UINT16},
                               .extents = extents,
                               .file_extents = shard_extents,
                               .root = root,
                               .separator = '.',
                               .sharded = true,
                               .index_checksums = 1,
                               .complete = true,
                               .mark = 7};
}

static void write_all(const stoker_zarr_array *array, stoker_zarr_shard *shards) {
    const stoker_zarr_writing writing = {.rows = {.count = ROWS},
                                         .dense = (const uint8_t *)pictures,
                                         .shards = shards,
                                         .shard_count = SHARDS};
    stoker_error error;
    CHECK(stoker_zarr_write(array, &writing, 2, &error) == STOKER_OK);
}

static stoker_status read_some(void *array, size_t part, size_t seat, stoker_error *error) {
    (void)seat;
    uint64_t rows[ROWS / 4];
    for (size_t index = 0; index < COUNT_OF(rows); index++) {
        rows[index] = (index * 997 + part) % ROWS;
    }
    uint16_t(*const to)[SIDE][SIDE] = malloc(COUNT_OF(rows) * sizeof *to);
    CHECK(to && stoker_zarr_read(array, (stoker_zarr_rows){rows, 0, COUNT_OF(rows)}, NULL, 3,
                                 (uint8_t *)to, NULL, error) == STOKER_OK);
    for (size_t index = 0; index < COUNT_OF(rows); index++) {
        CHECK(!memcmp(to[index], pictures[rows[index]], sizeof pictures[0]));
    }
    free(to);
    return STOKER_OK;
}

static void test_readers_share_indexes(void) {
    char folder[] = "/tmp/stoker-zarr-XXXXXX";
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    stoker_zarr_array array = array_at("c.", false);
    stoker_zarr_shard shards[SHARDS] = {{0, .path = "c.0.0.0"}, {1, .path = "c.1.0.0"}};
    write_all(&array, shards);
    nanosleep(&(struct timespec){0, 30000000}, NULL); /* The index of a new file is not kept. */
    stoker_error error;
    CHECK(team_run(3, READS, read_some, &array, &error) == STOKER_OK);
    CHECK(unlink(shards[0].path) == 0 && unlink(shards[1].path) == 0 && rmdir(folder) == 0);
}

static void test_a_worker_takes_a_row(bool zstd) {
    const stoker_zarr_array array = array_at(NULL, zstd);
    stoker_zarr_shard shards[SHARDS] = {{.position = 0}, {.position = 1}};
    write_all(&array, shards);
    uint8_t *const shard = stoker_buffer_data(shards[1].made);
    stoker_range ranges[SHARD_ROWS / CHUNK_ROWS];
    stoker_zarr_index index = {1, shards[1].size, {shard, shards[1].size}, .ranges = ranges};
    stoker_error error;
    CHECK(stoker_zarr_parse_index(&array, &index, &error) == STOKER_OK && index.rows == SHARD_ROWS);

    const stoker_column column = {STOKER_COLUMN_FETCHED, ROWS, .chunks = &array.chunk};
    column_reader reader;
    CHECK(column_reader_init(&reader, &column, true, STOKER_DEFAULT_MAX_BYTES, &error) ==
          STOKER_OK);
    const uint64_t sample = SHARD_ROWS + 2 * CHUNK_ROWS + 1;
    stoker_bytes chunk = {shard + ranges[2].offset, ranges[2].size};
    arena memory = {0};
    stored_value value;
    CHECK(column_fetch(&reader, sample, &chunk, NULL, &memory, &value, &error) == STOKER_OK);
    CHECK(value.has_shape && shape_bytes(value.shape) == sizeof pictures[0]);
    CHECK(!memcmp(value.bytes.data, pictures[sample], sizeof pictures[0]));

    shard[ranges[2].offset + 9] ^= 1;
    CHECK(column_fetch(&reader, sample, &chunk, NULL, &memory, &value, &error) ==
          STOKER_BAD_SAMPLE);
    chunk.size = 0;
    CHECK(column_fetch(&reader, sample, &chunk, NULL, &memory, &value, &error) == STOKER_OK);
    CHECK(((const uint16_t *)value.bytes.data)[SIDE * SIDE - 1] == fill);
    arena_release(&memory);
    column_reader_release(&reader);
    stoker_buffer_release(shards[0].made);
    stoker_buffer_release(shards[1].made);
}

int main(void) {
    for (size_t row = 0; row < ROWS; row++) {
        for (size_t across = 0; across < SIDE; across++) {
            pictures[row][row % SIDE][across] = (uint16_t)(row * SIDE + across);
        }
    }
    test_readers_share_indexes();
    test_a_worker_takes_a_row(false);
    test_a_worker_takes_a_row(stoker_has_zstd());
    return 0;
}
