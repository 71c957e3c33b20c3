#!/usr/bin/env bash
# Usage: environment.sh PREFIX [GROUP...]
# Gives the Python environment in PREFIX the package's requirements and those of the groups, making
# it first if need be. Checkouts share environments, so this only ever adds to one.
set -euo pipefail

prefix=$1
shift
scripts=$(dirname "$0")
python=$prefix/bin/python

# Prints the real path of PYTHON, or of the first Python on PATH that is new enough.
find_python() {
    local candidate
    for candidate in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
        if "$candidate" -c 'import os, sys
sys.exit(1) if sys.version_info < (3, 11) else print(os.path.realpath(sys.executable))' 2>/dev/null
        then
            return 0
        fi
    done
    return 1
}

make_venv() {
    local base package
    # Ubuntu 22.04's own python3 is too old, but it has a package of 3.11.
    for package in python3 python3.11; do
        find_python >/dev/null || "$scripts/system-packages.sh" $package || true
    done
    if ! base=$(find_python); then
        echo "Stoker needs Python 3.11 or later. Install one, or name it: make PYTHON=path" >&2
        exit 1
    fi
    if [[ $base == /usr/bin/* ]]; then
        "$scripts/system-packages.sh" "${base##*/}-venv" "${base##*/}-dev"
    fi
    "$base" -m venv "$prefix"
}

# An interrupted run can leave a Python without pip.
if [ ! -x "$python" ] || [ ! -x "$prefix/bin/pip" ]; then
    echo "Making a Python environment in $prefix"
    if [[ " $* " == *" frameworks "* ]] && command -v micromamba >/dev/null; then
        # The CPU builds are gigabytes smaller than pip's default, which brings CUDA.
        micromamba create --yes --quiet --prefix "$prefix" --override-channels \
            --channel conda-forge python=3.11 pip 'pytorch=*=cpu*' 'torchvision=*=cpu*'
    elif [[ " $* " == *" wheel "* ]] && command -v micromamba >/dev/null; then
        # An old glibc makes the wheel portable. The kernels were tuned under GCC 12.
        platform=linux-$(uname -m | sed s/x86_64/64/)
        micromamba create --yes --quiet --prefix "$prefix" --override-channels \
            --channel conda-forge python=3.11 pip "gcc_impl_$platform=12" "sysroot_$platform=2.17" \
            'libjpeg-turbo>=3' zlib libdeflate libwebp-base zstd
    else
        make_venv
    fi
fi

requirements=$("$python" "$scripts/requirements.py" project "$@")
stamp=$prefix/.installed-$(cksum <<<"$requirements" | cut -d ' ' -f 1)
if [ ! -e "$stamp" ]; then
    echo "Installing ${requirements//$'\n'/ }"
    mapfile -t wanted <<<"$requirements"
    PIP_ROOT_USER_ACTION=ignore \
        "$python" -m pip install --quiet --disable-pip-version-check "${wanted[@]}"
    touch "$stamp"
fi
