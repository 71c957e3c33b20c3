#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(stoker_error *error, int32_t code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error->code = code;
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}
