/* Gets the pixels of a round's JPEGs into the device's memory, by nvJPEG or else from the CPU. */
#ifndef STOKER_CUDA_DECODING_H
#define STOKER_CUDA_DECODING_H

#include "cuda/conveyor.h"
#include "cuda/unpack.h"

/* At most MOST_DECODED_AT_ONCE of the parcels are JPEGs. Each has a task that says where to. */
stoker_status decode_parcels(conveyor *self, const addressed_parcel *parcels,
                             const unpack_task *tasks, size_t count, stoker_error *error);

#endif
