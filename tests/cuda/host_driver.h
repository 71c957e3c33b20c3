/* What the stand-in for the driver offers besides CUDA's own functions. */
#ifndef STOKER_TESTS_HOST_DRIVER_H
#define STOKER_TESTS_HOST_DRIVER_H

#include <cuda.h>
#include <stdint.h>

/* Runs the function in the stream's order, and then frees the argument. */
void host_driver_queue(CUstream stream, void (*run)(void *argument), void *argument);

/* Pinned blocks, device blocks, streams and events that have not been freed. */
int64_t host_driver_live_objects(void);

/* Makes one of the calls that can fail do so, after that many others. Negative is none. */
void host_driver_fail_after(int64_t calls);

#endif
