#!/usr/bin/env bash
# Usage: test-sanitized.sh asan|tsan PYTHON [PYTEST OPTION...]
# Runs the C tests of build/asan or build/tsan, and the Python tests with the module built there.
set -euo pipefail

sanitizer=$1
python=$2
shift 2
build=$PWD/build/$sanitizer

# These have one thread, and take minutes under TSan.
left_out=()
[ "$sanitizer" = asan ] || left_out=(--exclude-regex '^(check_kernels|test_jpeg)$')
scripts/sanitized.sh ctest --output-on-failure --no-tests=error --timeout 600 --parallel 2 \
    --test-dir "$build" "${left_out[@]}"

# Python does not free everything before it exits. The C tests have looked for leaks.
export ASAN_OPTIONS=detect_leaks=0
# At a fork pyarrow takes more locks than TSan can follow. The C tests have looked for deadlocks.
export TSAN_OPTIONS=detect_deadlocks=0
# Capturing descriptors would swallow the report of a sanitizer that ends the process.
scripts/sanitized.sh --python "$sanitizer" \
    "$python" -m pytest -q --capture=sys -o pythonpath="'$build/package' tests tests/cloud" "$@"
