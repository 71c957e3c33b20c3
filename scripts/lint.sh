#!/usr/bin/env bash
# Usage: lint.sh VENV [--format]
# Runs every linter, even after one fails. clang-tidy takes its flags from build and build/neon.
set -euo pipefail

tools=$1/bin
mapfile -t sources < <(find include src python tests examples bench -name '*.[ch]' -o -name '*.cu' |
    sort)

if [ "${2:-}" = --format ]; then
    clang-format -i "${sources[@]}"
    "$tools/ruff" check --quiet --select I --fix .
    exec "$tools/ruff" format .
fi

# tidy BUILD GREP_OPTION...: checks the .c files that grep selects. Given several at once,
# clang-tidy 14 carries state over and reports an uninitialised va_list.
tidy() {
    printf '%s\n' "${sources[@]}" | grep '\.c$' | grep "${@:2}" |
        xargs --max-procs "$(nproc)" --max-args 1 clang-tidy --quiet -p "$1" 2>&1 |
        sed '/^[0-9]* warnings* generated\.$/d'
}

# one_way FOLDER: prints the includes of a folder of C that reach a folder of src that it may not.
one_way() {
    local allowed all
    case $1 in
    src/cuda) allowed='engine|transform|codec|source|kernel|base' ;;
    src/engine) allowed='transform|codec|source|kernel|base' ;;
    src/transform | src/codec | src/source) allowed='kernel|base' ;;
    src/kernel | src/order) allowed=base ;;
    *) allowed= ;;
    esac
    all=$(basename --multiple src/* | paste --serial --delimiters '|')
    ! grep -rnP "^\s*#\s*include\s*[<\"]([^>\"]*(\.\.|src)/)?(?!(${1##*/}|$allowed)/)($all)/" "$1"
}

elsewhere=/arm/
[ "$(uname -m)" = x86_64 ] || elsewhere='/arm/\|/x86/'
command -v nvcc >/dev/null || elsewhere+='\|/cuda/'

failed=()
for folder in src/* include python/binding; do
    one_way "$folder" || failed+=("the includes of $folder, which must point one way")
done
clang-format --dry-run --Werror "${sources[@]}" || failed+=(clang-format)
"$tools/ruff" check . || failed+=("ruff check")
"$tools/ruff" format --check . || failed+=("ruff format")
"$tools/mypy" --strict || failed+=(mypy)
tidy build --invert-match "$elsewhere" || failed+=(clang-tidy)
tidy build/neon /arm/ || failed+=("clang-tidy for Arm")

if [ ${#failed[@]} -gt 0 ]; then
    printf 'Failed: %s\n' "${failed[@]}" >&2
    exit 1
fi
echo "Every linter passed"
