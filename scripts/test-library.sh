#!/usr/bin/env bash
# Usage: test-library.sh PYTHON
# Installs the C library of build/ as its users would, and uses it from elsewhere.
set -euo pipefail

repository=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

echo "Without libjpeg, the build names the packages to install"
if cmake -S "$repository" -B refused -G Ninja -DCMAKE_DISABLE_FIND_PACKAGE_JPEG=ON \
    >refusal.log 2>&1 || ! grep 'apt-get install libjpeg-dev' refusal.log; then
    cat refusal.log
    exit 1
fi

echo "The C library installs, and the example builds against it"
cmake --install "$repository/build" --prefix prefix >/dev/null
cmake -S "$repository/examples/c" -B example -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" \
    >/dev/null
cmake --build example
"$1" -c 'from PIL import Image
Image.new("RGB", (320, 240), "red").save("red.jpg")
Image.new("RGB", (320, 240), "blue").save("blue.png")'
example/load_batch red.jpg blue.png | tee example.log
grep --quiet 'red.jpg: mean colour 1.00 0.00 0.00' example.log
grep --quiet 'blue.png: mean colour 0.00 0.00 1.00' example.log
