#!/usr/bin/env bash
# Usage: test-install.sh PYTHON
# Installs the package and the C library as their users would, and uses each from elsewhere.
set -euo pipefail

repository=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

"$1" -m venv venv
install=(venv/bin/python -m pip install --disable-pip-version-check "$repository")

echo "Without libjpeg, the build names the packages to install"
if CMAKE_ARGS=-DCMAKE_DISABLE_FIND_PACKAGE_JPEG=ON "${install[@]}" >refusal.log 2>&1 ||
    ! grep 'apt-get install libjpeg-dev' refusal.log; then
    cat refusal.log
    exit 1
fi

echo "The package installs and loads pictures"
"${install[@]}" --quiet
STOKER_CACHE_DIR=$scratch/cache venv/bin/python "$repository/tests/smoke.py" pictures

echo "The command is installed, and reads those pictures"
export STOKER_CACHE_DIR=$scratch/cache
venv/bin/stoker --version | grep '^stoker [0-9]'
venv/bin/stoker info
venv/bin/stoker check pictures | grep '^2 samples checked: 0 bad$'
venv/bin/python -m stoker preview pictures --output sheet.png
test -s sheet.png

echo "The C library installs, and the example builds against it"
cmake --install "$repository/build" --prefix prefix >/dev/null
cmake -S "$repository/examples/c" -B example -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" \
    >/dev/null
cmake --build example
example/load_batch pictures/red/0.jpg pictures/blue/0.png | tee example.log
grep --quiet 'red/0.jpg: mean colour 1.00 0.00 0.00' example.log
grep --quiet 'blue/0.png: mean colour 0.00 0.00 1.00' example.log
