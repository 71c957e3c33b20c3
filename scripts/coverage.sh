#!/usr/bin/env bash
# Usage: coverage.sh PYTHON [PYTEST OPTION...]
# Runs the C and Python tests on the build in build/coverage, and lists the lines that none reached.
set -euo pipefail

python=$1
shift
build=$PWD/build/coverage
export COVERAGE_FILE=$build/data/python

rm -rf "$build/data"
find "$build" -name '*.gcda' -delete
mkdir "$build/data"

# A failure is reported after the figures.
status=0
ctest --output-on-failure --no-tests=error --parallel 2 --test-dir "$build" || status=$?
"$python" -m coverage run -m pytest -q -m "" \
    -o pythonpath="'$build/package' tests tests/cloud" "$@" || status=$?

"$python" -m coverage combine --quiet
"$python" -m coverage report --show-missing --skip-covered >"$build/python.txt"
"$python" -m gcovr --filter src/ --filter python/binding/ --gcov-ignore-parse-errors all \
    --merge-mode-functions separate --txt "$build/c.txt" "$build"
grep TOTAL "$build/python.txt" "$build/c.txt"
exit $status
