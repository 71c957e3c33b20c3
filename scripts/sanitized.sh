#!/usr/bin/env bash
# Usage: sanitized.sh [--python asan|tsan] COMMAND...
# Runs a program that was built with a sanitizer, or a Python that is to load such a module.
# Options in ASAN_OPTIONS and TSAN_OPTIONS override the ones here.
set -euo pipefail

asan=allocator_may_return_null=1
tsan=allocator_may_return_null=1:halt_on_error=1:suppressions=$(realpath "$(dirname "$0")/tsan.supp")
variables=(UBSAN_OPTIONS=print_stacktrace=1)

if [ "$1" = --python ]; then
    # The runtime wraps C++'s throw, which it must find at start-up although Python is C.
    preload="$(gcc -print-file-name="lib$2.so") $(gcc -print-file-name=libstdc++.so.6)"
    shift 2
    variables+=(LD_PRELOAD="$preload" PYTHONMALLOC=malloc OPENBLAS_NUM_THREADS=1)
    # The sanitizers see neither the blocks nor the atomics of pyarrow's own allocator.
    variables+=(ARROW_DEFAULT_MEMORY_POOL=system)
    # The runtimes guess the size of a loaded module's thread-local block, and now and then wildly.
    asan+=:intercept_tls_get_addr=0
    tsan+=:intercept_tls_get_addr=0
fi

# Before GCC 14 and Clang 18, sanitizers crash at random under the address randomisation of recent
# kernels.
launch=(setarch --addr-no-randomize)
"${launch[@]}" true 2>/dev/null || launch=()

exec "${launch[@]}" env "${variables[@]}" ASAN_OPTIONS="$asan:${ASAN_OPTIONS:-}" \
    TSAN_OPTIONS="$tsan:${TSAN_OPTIONS:-}" "$@"
