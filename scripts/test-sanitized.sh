#!/usr/bin/env bash
# Usage: test-sanitized.sh asan|tsan PYTHON [PYTEST OPTION...]
# Runs the C tests of build/asan or build/tsan, and the Python tests with the module built there.
set -euo pipefail

sanitizer=$1
python=$2
shift 2
build=$PWD/build/$sanitizer

# Before GCC 14, sanitizers crash at random under the address randomisation of recent kernels.
launch=(setarch --addr-no-randomize)
"${launch[@]}" true 2>/dev/null || launch=()

export UBSAN_OPTIONS=print_stacktrace=1
export ASAN_OPTIONS=allocator_may_return_null=1
export TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1:suppressions="$PWD/scripts/tsan.supp"
# These have one thread, and take minutes under TSan.
left_out=()
[ "$sanitizer" = asan ] || left_out=(--exclude-regex '^(check_kernels|test_jpeg)$')
"${launch[@]}" ctest --output-on-failure --no-tests=error --timeout 600 --parallel 2 \
    --test-dir "$build" "${left_out[@]}"

rm -rf "$build/package"
mkdir "$build/package"
cp -R python/stoker "$build/package"
cp "$build"/module/_core.* "$build/package/stoker"

# Python does not free everything before it exits. The C tests have looked for leaks.
ASAN_OPTIONS+=:detect_leaks=0
# The runtimes guess the size of a loaded module's thread-local block, and now and then wildly.
ASAN_OPTIONS+=:intercept_tls_get_addr=0
TSAN_OPTIONS+=:intercept_tls_get_addr=0
# The sanitizers see neither the blocks nor the atomics of pyarrow's own allocator.
export ARROW_DEFAULT_MEMORY_POOL=system
# At a fork pyarrow takes more locks than TSan can follow. The C tests have looked for deadlocks.
TSAN_OPTIONS+=:detect_deadlocks=0
# The runtime wraps C++'s throw, which it must find at start-up although Python is C.
preload="$(gcc -print-file-name="lib$sanitizer.so") $(gcc -print-file-name=libstdc++.so.6)"
# Capturing descriptors would swallow the report of a sanitizer that ends the process.
"${launch[@]}" env LD_PRELOAD="$preload" PYTHONMALLOC=malloc OPENBLAS_NUM_THREADS=1 \
    "$python" -m pytest -q --capture=sys -o pythonpath="'$build/package' tests tests/cloud" "$@"
