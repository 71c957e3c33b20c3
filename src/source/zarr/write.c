/* Makes many shards at once, each on one thread. */
#include "base/status.h"
#include "source/zarr/maker.h"

static stoker_status write_shard(void *context, size_t part, size_t seat, stoker_error *error) {
    (void)seat;
    const writing *const job = context;
    return make_shard(job, &job->given->shards[part], error);
}

static bool can_write(const grid *array) {
    const stoker_zarr_array *const told = array->array;
    const stoker_bytes codecs = told->chunk.codecs;
    const bool summed = codecs.size > 0 && codecs.data[codecs.size - 1] == STOKER_CODEC_CRC32C;
    const bool compressed = codecs.size == 2 && (codecs.data[0] == STOKER_CODEC_ZSTD ||
                                                 codecs.data[0] == STOKER_CODEC_HOOK);
    const bool chunks_fit = array->chunk.variable
                                ? array->axes == 1 && array->chunk_rows == 1 && codecs.size == 1
                                : array->whole_rows && (codecs.size == 1 || compressed);
    return summed && chunks_fit && told->sharded && array->chunks_in_file == array->in_file[0] &&
           !told->index_first && !told->index_big_endian && told->index_checksums == 1;
}

stoker_status stoker_zarr_write(const stoker_zarr_array *array, const stoker_zarr_writing *given,
                                size_t threads, stoker_error *error) {
    stoker_zarr_array complete = *array;
    complete.complete = true;
    writing job = {.given = given};
    RETURN_IF_FAILED(grid_init(&job.array, &complete, error));
    if (!can_write(&job.array)) {
        return FAIL(error, STOKER_INVALID,
                    "only arrays that are laid out as a store's are written");
    }
    for (size_t index = 0; index < given->shard_count; index++) {
        given->shards[index].made = NULL;
    }
    stoker_status status = picks_init(&job.rows, given->rows, MOST_ITEMS, error);
    if (status == STOKER_OK) {
        status = grid_run(&job.array, threads, given->shard_count, write_shard, &job, error);
    }
    for (size_t index = 0; status != STOKER_OK && index < given->shard_count; index++) {
        stoker_buffer_release(given->shards[index].made);
        given->shards[index].made = NULL;
    }
    picks_release(&job.rows);
    return status;
}
