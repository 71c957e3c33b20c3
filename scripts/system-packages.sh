#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing.
set -euo pipefail

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu: if the next step fails, install your system's $*" >&2
    exit 0
fi

missing=()
for package in "$@"; do
    if [[ $(dpkg-query --show --showformat '${db:Status-Status} ' "$package" 2>/dev/null) \
        != installed* ]]; then
        missing+=("$package")
    fi
done
if [ ${#missing[@]} -eq 0 ]; then
    exit 0
fi

as_root=()
if [ "$(id -u)" -ne 0 ]; then
    if ! command -v sudo >/dev/null; then
        echo "There is no sudo. As root, run: apt-get install ${missing[*]}" >&2
        exit 1
    fi
    as_root=(sudo)
fi

echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq
# Before Clang 14.0.6, its runtimes came with the compiler and had no package of their own.
if ! apt-cache show libclang-rt-dev >/dev/null 2>&1; then
    missing=("${missing[@]/#libclang-rt-dev/clang}")
fi
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}" >/dev/null
