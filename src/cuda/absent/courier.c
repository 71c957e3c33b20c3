/* In place of src/cuda, for a build without CUDA. As there is no courier, only two are called. */
#include "base/status.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

stoker_status stoker_cuda_built(bool with_nvjpeg, stoker_error *error) {
    return FAIL(error, STOKER_DEVICE,
                "this Stoker was built without CUDA; put the CUDA toolkit's nvcc on PATH, and "
                "install Stoker again");
}

stoker_status stoker_courier_create(int32_t device, const char *nvjpeg, stoker_courier **courier,
                                    stoker_error *error) {
    *courier = NULL;
    return stoker_cuda_built(false, error);
}

stoker_allocator stoker_courier_memory(stoker_courier *courier) {
    return (stoker_allocator){0};
}

void *stoker_courier_stream(const stoker_courier *courier) {
    return NULL;
}

void stoker_courier_stop(stoker_courier *courier) {
}

void stoker_courier_destroy(stoker_courier *courier) {
}

stoker_courier_stats stoker_courier_count(stoker_courier *courier) {
    return (stoker_courier_stats){0};
}

stoker_status stoker_courier_send(stoker_courier *courier, const stoker_shipment *shipment,
                                  stoker_delivery **delivery, stoker_error *error) {
    return stoker_cuda_built(false, error);
}

bool stoker_delivery_wait(stoker_delivery *delivery, int32_t timeout_ms) {
    return true;
}

stoker_status stoker_delivery_status(const stoker_delivery *delivery, stoker_error *error) {
    return stoker_cuda_built(false, error);
}

void stoker_delivery_release(stoker_delivery *delivery) {
}

/* NOLINTEND(misc-unused-parameters) */
