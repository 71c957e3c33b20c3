/* Preloaded into a process, spoils one of its calls that change a disk. */

#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

enum { NO_FAULT, KILL, FULL_ONCE, FULL_FROM_THEN_ON };

static atomic_int fault;
static atomic_int calls_left;

/* The calls' own headers are left out, as they may rename these or name other parameters. */
int arm_fault(int kind, int calls_before);
int open(const char *path, int flags, ...);
int open64(const char *path, int flags, ...);
ssize_t write(int file, const void *data, size_t size);
ssize_t pwrite(int file, const void *data, size_t size, off_t offset);
ssize_t writev(int file, const void *parts, int count);
int fsync(int file);
int mkdir(const char *path, mode_t mode);
int rmdir(const char *path);
int unlink(const char *path);
int rename(const char *old, const char *new);

/* Gives whether the last fault was reached. */
int arm_fault(int kind, int calls_before) {
    fault = kind;
    return atomic_exchange(&calls_left, calls_before) < 0;
}

static bool fails(void) {
    const int left = fault ? atomic_fetch_sub(&calls_left, 1) : 1;
    if (left <= 0 && fault == KILL) {
        (void)raise(SIGKILL);
    }
    if (left == 0 || (left < 0 && fault == FULL_FROM_THEN_ON)) {
        errno = ENOSPC;
        return true;
    }
    return false;
}

#define REAL(name) (__extension__(__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

static int open_with(const char *path, int flags, va_list rest) {
    if (!(flags & O_CREAT)) {
        return REAL(open64)(path, flags);
    }
    return fails() ? -1 : REAL(open64)(path, flags, va_arg(rest, mode_t));
}

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const int file = open_with(path, flags, rest);
    va_end(rest);
    return file;
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

/* Stops halfway, so that the next call finds a torn file. */
ssize_t write(int file, const void *data, size_t size) {
    const size_t part = fault && calls_left == 1 ? (size + 1) / 2 : size;
    return fails() ? -1 : REAL(write)(file, data, part);
}

ssize_t pwrite(int file, const void *data, size_t size, off_t offset) {
    return fails() ? -1 : REAL(pwrite)(file, data, size, offset);
}

ssize_t writev(int file, const void *parts, int count) {
    return fails() ? -1 : REAL(writev)(file, parts, count);
}

/* Syncs nothing: the machine stays up, and the tests need not wait. */
int fsync(int file) {
    (void)file;
    return fails() ? -1 : 0;
}

int mkdir(const char *path, mode_t mode) {
    return fails() ? -1 : REAL(mkdir)(path, mode);
}

int rmdir(const char *path) {
    return fails() ? -1 : REAL(rmdir)(path);
}

int unlink(const char *path) {
    return fails() ? -1 : REAL(unlink)(path);
}

int rename(const char *old, const char *new) {
    return fails() ? -1 : REAL(rename)(old, new);
}
