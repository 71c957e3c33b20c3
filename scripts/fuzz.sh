#!/usr/bin/env bash
# Usage: fuzz.sh PYTHON CORPUS [LIBFUZZER OPTION...]
# Runs each fuzzer of build/fuzz, or those named in TARGETS, adding to the corpus in CORPUS/fuzz_*.
set -euo pipefail

python=$1
corpus=$2
shift 2
build=build/fuzz

rm -rf $build/seeds
mkdir -p $build/seeds $build/findings
if [ -e tests/fuzz/seeds.py ]; then
    PYTHONPATH=tests "$python" tests/fuzz/seeds.py $build/seeds
fi
for folder in $(ls $build/seeds); do
    if [ ! -e "tests/fuzz/$folder.c" ]; then
        echo "seeds.py wrote seeds for $folder, but there is no tests/fuzz/$folder.c" >&2
        exit 1
    fi
done

for target in ${TARGETS:-$(basename --suffix .c tests/fuzz/fuzz_*.c)}; do
    log=$build/$target.log
    mkdir -p "$corpus/$target" "$build/seeds/$target"
    if ! scripts/sanitized.sh "$build/tests/fuzz/$target" -timeout=25 \
        -artifact_prefix="$build/findings/$target-" "$@" "$corpus/$target" "$build/seeds/$target" \
        >"$log" 2>&1; then
        tail -n 80 "$log"
        echo "$target failed; its whole log is $log" >&2
        exit 1
    fi
    echo "$target: $(grep DONE "$log" | tail -n 1)"
done
