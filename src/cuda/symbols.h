/* NVIDIA's libraries are opened at run time, so that Stoker loads where they are absent. */
#ifndef STOKER_CUDA_SYMBOLS_H
#define STOKER_CUDA_SYMBOLS_H

#include "base/status.h"

#include <dlfcn.h>
#include <string.h>

/* For a list of functions. The headers rename some, as in cuMemAlloc_v2. */
#define DECLARE_SYMBOL(name) __typeof__(name) *(name);
#define NAME_SYMBOL(name) QUOTE_SYMBOL(name),
#define QUOTE_SYMBOL(name) #name

/* Fills a struct of function pointers, in the order of the names. The library stays open. */
static inline stoker_status symbols_load(const char *library, const char *const *names,
                                         size_t count, void *table, stoker_error *error) {
    void *const opened = dlopen(library, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    bool found = opened != NULL;
    for (size_t index = 0; found && index < count; index++) {
        void *const address = dlsym(opened, names[index]);
        memcpy((uint8_t *)table + index * sizeof address, &address, sizeof address);
        found = address != NULL;
    }
    return found ? STOKER_OK : FAIL(error, STOKER_DEVICE, "%s", dlerror());
}

#endif
