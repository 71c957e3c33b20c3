#!/usr/bin/env bash
# Usage: test-levels.sh PYTHON [PYTEST OPTION...]
# Runs pytest at each SIMD level that the CPU has, except the best, which every other run uses.
set -euo pipefail

python=$1
shift
best=$(STOKER_SIMD='' PYTHONPATH=python "$python" -c \
    'from stoker import _core; print(_core.simd_level())')
case $best in
avx512) lower=(avx2 c) ;;
avx2 | neon) lower=(c) ;;
c) lower=() ;;
*)
    echo "$0 does not know which levels lie below $best" >&2
    exit 1
    ;;
esac

for level in "${lower[@]}"; do
    echo "STOKER_SIMD=$level"
    STOKER_SIMD=$level "$python" -m pytest -q "$@"
done
