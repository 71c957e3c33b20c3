/* One file of the disk cache of remote data: a table of checksums, then the pages.
 *
 * A page counts only if it matches its checksum, so these files need no lock and no order of
 * writing: whatever a crash, a full disk or another process leaves there is right or absent. */
#include "binding.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* As in _remote/pages.py. */
enum { PAGE = 4096, PAGES_A_FILE = 8192, TABLE_BYTES = PAGES_A_FILE * sizeof(uint64_t) };

/* Pages are checked in groups that stay in the CPU's cache after they are read. */
enum { PAGES_A_READ = 64 };

/* Neighbouring pages, of which the last may be short. */
typedef struct stretch {
    const char *path;
    size_t place;  /* the first one's, in the file */
    uint64_t seed; /* likewise; each page's is one more than the last one's */
    uint8_t *data;
    size_t size;
} stretch;

static size_t least(size_t one, size_t other) {
    return one < other ? one : other;
}

static size_t count_pages(stretch pages) {
    return (pages.size + PAGE - 1) / PAGE;
}

static stretch part_of(stretch pages, size_t first, size_t count) {
    return (stretch){pages.path, pages.place + first, pages.seed + first, pages.data + first * PAGE,
                     least(count * PAGE, pages.size - first * PAGE)};
}

/* Never 0, which is what the table holds for a page that has not been written. */
static uint64_t sum_of(stretch pages, size_t index) {
    const stretch page = part_of(pages, index, 1);
    return stoker_checksum((stoker_bytes){page.data, page.size}, page.seed) | 1;
}

static off_t sums_offset(stretch pages) {
    return (off_t)(pages.place * sizeof(uint64_t));
}

static off_t data_offset(stretch pages) {
    return (off_t)(TABLE_BYTES + pages.place * PAGE);
}

/* Negative on failure. Another user's file is neither trusted nor written to. */
static int open_own(const char *path, int flags) {
    const int descriptor = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    struct stat status;
    if (descriptor >= 0 && (fstat(descriptor, &status) != 0 || status.st_uid != geteuid())) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

static void read_written(int descriptor, stretch pages, const uint64_t *sums, uint8_t *found) {
    if (pread(descriptor, pages.data, pages.size, data_offset(pages)) == (ssize_t)pages.size) {
        for (size_t index = 0; index < count_pages(pages); index++) {
            found[index] = sum_of(pages, index) == sums[index];
        }
    }
}

static void load(stretch pages, uint8_t *found) {
    const int descriptor = open_own(pages.path, O_RDONLY);
    if (descriptor < 0) {
        return;
    }
    uint64_t sums[PAGES_A_FILE];
    const ssize_t size =
        pread(descriptor, sums, count_pages(pages) * sizeof *sums, sums_offset(pages));
    const size_t listed = size > 0 ? (size_t)size / sizeof *sums : 0;
    for (size_t first = 0; first < listed;) {
        size_t count = 0;
        while (first + count < listed && count < PAGES_A_READ && sums[first + count]) {
            count++;
        }
        if (count > 0) {
            read_written(descriptor, part_of(pages, first, count), sums + first, found + first);
        }
        first += count > 0 ? count : 1;
    }
    (void)futimens(descriptor, NULL);
    close(descriptor);
}

static bool save(stretch pages) {
    const int descriptor = open_own(pages.path, O_WRONLY | O_CREAT);
    if (descriptor < 0) {
        return false;
    }
    bool saved =
        pwrite(descriptor, pages.data, pages.size, data_offset(pages)) == (ssize_t)pages.size;
    uint64_t sums[PAGES_A_FILE];
    for (size_t index = 0; saved && index < count_pages(pages); index++) {
        sums[index] = sum_of(pages, index);
    }
    const size_t size = count_pages(pages) * sizeof *sums;
    saved = saved && pwrite(descriptor, sums, size, sums_offset(pages)) == (ssize_t)size;
    close(descriptor);
    return saved;
}

static bool place_in_file(stretch *pages, const Py_buffer *data) {
    pages->data = data->buf;
    pages->size = (size_t)data->len;
    if (pages->place > PAGES_A_FILE || count_pages(*pages) > PAGES_A_FILE - pages->place) {
        PyErr_SetString(PyExc_ValueError, "the pages do not lie in one file");
        return false;
    }
    return true;
}

static PyObject *load_pages(PyObject *module, PyObject *arguments) {
    (void)module;
    stretch pages;
    Py_buffer data;
    if (!PyArg_ParseTuple(arguments, "ynKw*", &pages.path, &pages.place, &pages.seed, &data)) {
        return NULL;
    }
    PyObject *result = NULL;
    if (place_in_file(&pages, &data)) {
        uint8_t found[PAGES_A_FILE];
        memset(found, 0, count_pages(pages));
        PyThreadState *const state = PyEval_SaveThread();
        load(pages, found);
        PyEval_RestoreThread(state);
        result = PyBytes_FromStringAndSize((const char *)found, (Py_ssize_t)count_pages(pages));
    }
    PyBuffer_Release(&data);
    return result;
}

static PyObject *save_pages(PyObject *module, PyObject *arguments) {
    (void)module;
    stretch pages;
    Py_buffer data;
    if (!PyArg_ParseTuple(arguments, "ynKy*", &pages.path, &pages.place, &pages.seed, &data)) {
        return NULL;
    }
    PyObject *result = NULL;
    if (place_in_file(&pages, &data)) {
        PyThreadState *const state = PyEval_SaveThread();
        const bool saved = save(pages);
        PyEval_RestoreThread(state);
        result = PyBool_FromLong(saved);
    }
    PyBuffer_Release(&data);
    return result;
}

PyMethodDef pages_functions[] = {
    {"load_pages", load_pages, METH_VARARGS, NULL},
    {"save_pages", save_pages, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
