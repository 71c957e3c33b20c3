/* Reporting and passing on failures. */
#ifndef STOKER_BASE_STATUS_H
#define STOKER_BASE_STATUS_H

#include "stoker.h"

#define RETURN_IF_FAILED(call)                                                                     \
    do {                                                                                           \
        const stoker_status failed_status = (call);                                                \
        if (failed_status != STOKER_OK) {                                                          \
            return failed_status;                                                                  \
        }                                                                                          \
    } while (0)

__attribute__((format(printf, 3, 4), cold)) void error_set(stoker_error *error, int32_t code,
                                                           const char *format, ...);

/* Writes the message and yields the status: `return FAIL(error, STOKER_INVALID, "...")`. */
#define FAIL(error, status, ...) (error_set((error), 0, __VA_ARGS__), (status))
#define FAIL_NO_MEMORY(error) FAIL((error), STOKER_NO_MEMORY, "out of memory")

#endif
