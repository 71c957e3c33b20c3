/* The input chooses a layout. Its other bytes are tried as a chunk and as a shard, and then as
 * changes to a sound chunk and a sound shard, with their checksums repaired. Shards are also put
 * into a file, read as the reader and as an engine's worker read them, and rewritten. */
#include "../c/check.h"
#include "source/zarr/compression.h"
#include "source/zarr/index.h"
#include "source/zarr/lookup.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

enum { HEADER = 8, AXES = 3, MOST_SIDE = 4, MOST_ROWS = 2 * MOST_SIDE, ROOM = 1 << 14 };

typedef struct layout {
    uint64_t chunk[AXES];
    uint64_t file[AXES];
    uint64_t extents[AXES];
    stoker_zarr_array array;
} layout;

static void choose_layout(layout *self, const uint8_t *header) {
    static const uint8_t orders[][AXES] = {{0, 1, 2}, {2, 1, 0}, {1, 2, 0}};
    static const size_t item_sizes[] = {0, 1, 2, 8, 0};
    static const uint8_t chains[][3] = {{0},
                                        {1, STOKER_CODEC_CRC32C},
                                        {1, STOKER_CODEC_ZLIB},
                                        {1, STOKER_CODEC_ZSTD},
                                        {2, STOKER_CODEC_ZSTD, STOKER_CODEC_CRC32C},
                                        {2, STOKER_CODEC_CRC32C, STOKER_CODEC_GZIP}};
    const size_t item_size = item_sizes[header[0] % COUNT_OF(item_sizes)];
    const uint8_t *const chain = chains[header[1] % COUNT_OF(chains)];
    for (size_t axis = 0; axis < AXES; axis++) {
        const uint8_t drawn = header[3 + axis];
        self->chunk[axis] = 1 + drawn % MOST_SIDE;
        self->file[axis] = self->chunk[axis] * (1 + drawn / MOST_SIDE % 2);
        self->extents[axis] = self->file[axis] - drawn / MOST_ROWS % self->file[axis];
    }
    self->array =
        (stoker_zarr_array){.chunk = {AXES, self->chunk, orders[header[6] % COUNT_OF(orders)],
                                      item_size, .swapped = header[7] & 1 ? item_size : 0,
                                      .codecs = {chain + 1, chain[0]}, .fill = {header, item_size}},
                            .extents = self->extents,
                            .file_extents = self->file,
                            .sharded = true,
                            .index_first = header[2] & 1,
                            .index_checksums = header[2] >> 1 & 1,
                            .index_big_endian = header[2] >> 2 & 1,
                            .mark = header[2] >> 3 & 1};
}

/* In memory of its exact size, so that a read past its end is caught. */
static stoker_bytes copy_of(stoker_bytes bytes) {
    uint8_t *const copy = malloc(MAX(bytes.size, 1));
    CHECK(copy);
    return (stoker_bytes){memcpy(copy, bytes.data, bytes.size), bytes.size};
}

/* The chunk stands at every place of the grid. A worker and the reader must agree about it. */
static stoker_status try_chunk(const grid *array, stoker_bytes given) {
    const stoker_bytes stored = copy_of(given);
    const uint64_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    const stoker_bytes chunks[] = {stored, stored, stored, stored, stored, stored, stored, stored};
    const stoker_zarr_fetched fetched = {numbers, chunks, COUNT_OF(chunks)};
    const uint64_t *const extents = array->array->extents;
    const uint64_t rows[] = {extents[0] - 1, 0, 0};
    const size_t item_size = array->chunk.variable ? sizeof(uint64_t) : array->chunk.item_size;
    uint8_t *const to = malloc(COUNT_OF(rows) * extents[1] * extents[2] * item_size);
    stoker_buffer *items = NULL;
    stoker_error error;
    const stoker_status status = stoker_zarr_read(
        array->array, (stoker_zarr_rows){rows, 0, COUNT_OF(rows)}, &fetched, 1, to, &items, &error);
    arena memory = {0};
    stoker_bytes row;
    if (stored.size > 0) {
        CHECK(chunk_row(&array->chunk, stored, array->chunk_rows - 1, &memory, &row, &error) ==
              status);
    }
    arena_release(&memory);
    stoker_buffer_release(items);
    free(to);
    free((void *)stored.data);
    return status;
}

static void try_shard(const grid *array, stoker_bytes given) {
    const stoker_bytes shard = copy_of(given);
    stoker_range ranges[1 << AXES];
    stoker_zarr_index index = {.file_size = shard.size, .bytes = shard, .ranges = ranges};
    stoker_error error;
    if (stoker_zarr_parse_index(array->array, &index, &error) == STOKER_OK) {
        for (size_t chunk = 0; chunk < array->chunks_in_file; chunk++) {
            const stoker_range range = ranges[chunk];
            CHECK(range.offset <= shard.size && range.size <= shard.size - range.offset);
            (void)try_chunk(array, (stoker_bytes){shard.data + range.offset, range.size});
        }
    }
    free((void *)shard.data);
}

/* Each three bytes of the changes are a place and what to put there. */
static void change(uint8_t *data, size_t size, stoker_bytes changes) {
    for (size_t next = 0; next + 3 <= changes.size; next += 3) {
        const size_t place = load_be16(changes.data + next) % (4 * size);
        if (place < size) {
            data[place] = changes.data[next + 2];
        }
    }
}

static size_t append_sum(uint8_t *data, size_t size) {
    const uint32_t sum = stoker_crc32c((stoker_bytes){data, size});
    memcpy(data + size, &sum, sizeof sum);
    return size + sizeof sum;
}

static size_t encode(stoker_codec codec, uint8_t *data, size_t size) {
    if (codec == STOKER_CODEC_CRC32C) {
        return append_sum(data, size);
    }
    const stoker_bytes plain = copy_of((stoker_bytes){data, size});
    arena memory = {0};
    stoker_bytes packed;
    stoker_error error;
    z_stream stream = {(Bytef *)plain.data, (uInt)size, .next_out = data, .avail_out = ROOM / 2};
    if (codec != STOKER_CODEC_ZSTD) {
        const int window = 9 + (codec == STOKER_CODEC_GZIP ? 16 : 0);
        CHECK(deflateInit2(&stream, 1, Z_DEFLATED, window, 1, Z_DEFAULT_STRATEGY) == Z_OK);
        CHECK(deflate(&stream, Z_FINISH) == Z_STREAM_END && deflateEnd(&stream) == Z_OK);
        size = stream.total_out;
    } else if (compress_zstd(plain, 1, &memory, &packed, &error) == STOKER_OK) {
        size = packed.size;
        memcpy(data, packed.data, size);
    }
    arena_release(&memory);
    free((void *)plain.data);
    return size;
}

/* The changes come after so many of its codecs. */
static size_t make_chunk(const grid *array, size_t after, stoker_bytes changes, uint8_t *data) {
    const chunk_layout *const chunk = &array->chunk;
    size_t size = chunk->variable ? 0 : chunk->items * chunk->item_size;
    memset(data, 0, ROOM / 2);
    for (size_t item = 0; chunk->variable && item <= chunk->items; item++) {
        data[size] = (uint8_t)(item == 0 ? chunk->items : item % 3);
        size += VLEN_NUMBER_BYTES + item % 3;
    }
    for (size_t index = 0;; index++) {
        if (index == after) {
            change(data, size, changes);
        }
        if (index == chunk->format->codecs.size) {
            return size;
        }
        size = encode(chunk->format->codecs.data[index], data, size);
    }
}

/* Its one chunk is listed at every place. */
static size_t lay_out_shard(const grid *array, stoker_bytes changes, uint8_t *data) {
    const bool first = array->array->index_first;
    const size_t start = first ? array->index_bytes : 0;
    const size_t size = make_chunk(array, SIZE_MAX, changes, data + start);
    const shard_mark mark = {SHARD_MAGIC, 1, 0, array->file_rows, 0};
    memcpy(data + start + size, &mark, sizeof mark);
    uint8_t *const index = first ? data : data + size + sizeof mark;
    const size_t listed = array->chunks_in_file * sizeof(stoker_range);
    for (size_t word = 0; word < 2 * array->chunks_in_file; word++) {
        const uint64_t plain = word % 2 ? size : start;
        const uint64_t number = array->array->index_big_endian ? __builtin_bswap64(plain) : plain;
        memcpy(index + word * sizeof number, &number, sizeof number);
    }
    change(first ? index : index - sizeof mark, listed + (first ? 0 : sizeof mark), changes);
    if (array->array->index_checksums) {
        append_sum(index, listed);
    }
    return size + sizeof mark + array->index_bytes;
}

static char root[] = "/tmp/fuzz_zarr.XXXXXX";
static char shard_path[sizeof root + sizeof "0.0.0"];

static void remove_files(void) {
    unlink(shard_path);
    unlink(root);
}

/* The root is a prefix of the path, which an empty file keeps for this process. */
static void put_shard(stoker_bytes shard) {
    static int descriptor = -1;
    if (descriptor < 0) {
        CHECK(close(mkstemp(root)) == 0 && atexit(remove_files) == 0);
        stpcpy(stpcpy(shard_path, root), "0.0.0");
        descriptor = open(shard_path, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    }
    CHECK(pwrite(descriptor, shard.data, shard.size, 0) == (ssize_t)shard.size);
    CHECK(ftruncate(descriptor, (off_t)shard.size) == 0);
}

/* Gives the checksum of all the array's items, or 0 after a failure. */
static uint64_t read_all(const grid *array, const stoker_zarr_fetched *fetched) {
    const uint64_t *const extents = array->array->extents;
    const size_t item_size = array->chunk.variable ? sizeof(uint64_t) : array->chunk.item_size;
    const size_t size = extents[0] * extents[1] * extents[2] * item_size;
    const stoker_zarr_rows rows = {.count = extents[0]};
    uint8_t *const to = malloc(MAX(size, 1));
    stoker_buffer *items = NULL;
    stoker_error error;
    uint64_t sum = 0;
    if (stoker_zarr_read(array->array, rows, fetched, 1, to, &items, &error) == STOKER_OK) {
        sum = stoker_checksum((stoker_bytes){to, size}, 0);
    }
    if (items) {
        sum = stoker_checksum((stoker_bytes){stoker_buffer_data(items), stoker_buffer_size(items)},
                              sum);
    }
    stoker_buffer_release(items);
    free(to);
    return sum;
}

/* What is read from a shard's file is what its chunks give when they are fetched. */
static void try_reader(const grid *array, stoker_bytes shard) {
    stoker_range ranges[1 << AXES];
    stoker_zarr_index index = {.file_size = shard.size, .bytes = shard, .ranges = ranges};
    stoker_error error;
    put_shard(shard);
    const uint64_t sum = read_all(array, NULL);
    if (sum == 0) {
        return;
    }
    CHECK(stoker_zarr_parse_index(array->array, &index, &error) == STOKER_OK);
    uint64_t numbers[2];
    stoker_bytes chunks[2];
    stoker_zarr_fetched fetched = {numbers, chunks, 0};
    for (uint64_t number = 0; number < array->chunks[0]; number++) {
        const stoker_range range = ranges[number * array->chunks_in_file / array->in_file[0]];
        numbers[fetched.count] = number;
        chunks[fetched.count] = (stoker_bytes){shard.data + range.offset, range.size};
        fetched.count += range.size > 0;
    }
    CHECK(read_all(array, &fetched) == sum);
}

/* Replacing the first row keeps the shard's others, if it is sound and laid out as a store's. */
static void try_writer(const grid *array, stoker_bytes given) {
    static const uint8_t zeros[sizeof(uint64_t) * MOST_SIDE * MOST_SIDE];
    stoker_zarr_shard shard = {.old = copy_of(given)};
    const stoker_zarr_writing writing = {.rows = {.count = 1},
                                         .dense = zeros,
                                         .kept = array->array->extents[0],
                                         .shards = &shard,
                                         .shard_count = 1};
    stoker_error error;
    if (stoker_zarr_write(array->array, &writing, 1, &error) == STOKER_OK) {
        stoker_range ranges[1 << AXES];
        const stoker_bytes made = {stoker_buffer_data(shard.made), shard.size};
        stoker_zarr_index index = {.file_size = made.size, .bytes = made, .ranges = ranges};
        CHECK(stoker_zarr_parse_index(array->array, &index, &error) == STOKER_OK);
        CHECK(index.rows >= writing.kept);
        stoker_buffer_release(shard.made);
    }
    free((void *)shard.old.data);
}

/* Each row's chunk must be the one that the index lists. Then the file changes under a worker
 * that has checked it, which sees that only in its next round. */
static void try_lookup(const grid *array, stoker_bytes shard, stoker_bytes later) {
    stoker_range ranges[1 << AXES];
    stoker_zarr_index index = {.file_size = shard.size, .bytes = shard, .ranges = ranges};
    stoker_error error;
    const bool is_sound = stoker_zarr_parse_index(array->array, &index, &error) == STOKER_OK;
    chunk_lookup *lookup = NULL;
    CHECK(chunk_lookup_create(array->array, &lookup, &error) == STOKER_OK);
    open_blocks open = {0};
    arena memory = {0};
    stoker_bytes stored;
    put_shard(shard);
    for (uint64_t row = 0; row < array->array->extents[0]; row++) {
        if (chunk_lookup_read(lookup, row, &open, &memory, &stored, &error) == STOKER_OK) {
            CHECK(is_sound);
            const size_t across = array->chunks_in_file / array->in_file[0];
            const stoker_range range = ranges[row / array->chunk_rows * across];
            CHECK(stored.size == range.size && (stored.size > 0 || !array->array->complete));
            CHECK(!stored.size || memcmp(stored.data, shard.data + range.offset, stored.size) == 0);
        }
    }
    put_shard(later);
    for (; open.round < 2; open.round++) {
        if (chunk_lookup_read(lookup, 0, &open, &memory, &stored, &error) == STOKER_OK) {
            CHECK(stored.size <= later.size);
        }
    }
    open_blocks_close(&open);
    arena_release(&memory);
    chunk_lookup_destroy(lookup);
}

/* A worker's chunks hold whole rows, and a store's shards are cut along the first axis only. */
static void try_as_worker(layout *chosen, bool is_store, stoker_bytes changes) {
    for (size_t axis = 1; axis < AXES; axis++) {
        chosen->extents[axis] = chosen->chunk[axis];
        chosen->file[axis] = is_store ? chosen->chunk[axis] : chosen->file[axis];
    }
    chosen->array.root = root;
    chosen->array.separator = '.';
    chosen->array.complete = is_store;
    grid array;
    stoker_error error;
    CHECK(grid_init(&array, &chosen->array, &error) == STOKER_OK);
    static uint8_t made[2][ROOM];
    const stoker_bytes sound = {made[0], lay_out_shard(&array, (stoker_bytes){NULL, 0}, made[0])};
    const stoker_bytes changed = {made[1], lay_out_shard(&array, changes, made[1])};
    try_lookup(&array, sound, changed);
    try_lookup(&array, changed, changes);
    try_reader(&array, changed);
    try_writer(&array, changed);
    try_writer(&array, changes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < HEADER) {
        return 0;
    }
    layout chosen;
    choose_layout(&chosen, data);
    grid array;
    stoker_error error;
    CHECK(grid_init(&array, &chosen.array, &error) == STOKER_OK);
    const stoker_bytes rest = {data + HEADER, size - HEADER};
    (void)try_chunk(&array, rest);
    try_shard(&array, rest);

    static uint8_t made[ROOM];
    const stoker_status sound =
        try_chunk(&array, (stoker_bytes){made, make_chunk(&array, SIZE_MAX, rest, made)});
    CHECK(sound == STOKER_OK || !stoker_has_zstd());
    for (size_t after = 0; after <= chosen.array.chunk.codecs.size; after++) {
        (void)try_chunk(&array, (stoker_bytes){made, make_chunk(&array, after, rest, made)});
    }
    try_shard(&array, (stoker_bytes){made, lay_out_shard(&array, rest, made)});
    try_as_worker(&chosen, data[7] >> 1 & 1, rest);
    return 0;
}
