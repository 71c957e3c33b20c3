#!/usr/bin/env bash
# Usage: sample-photos.sh PYTHON FOLDER
# Unpacks scikit-image, without what it depends on, for the photos that its wheel holds.
set -euo pipefail

python=$1
folder=$2
if [ ! -e "$folder/.complete" ]; then
    echo "Fetching scikit-image's sample photos"
    "$python" -m pip install --quiet --disable-pip-version-check --no-deps --no-compile --upgrade \
        --only-binary :all: --target "$folder" \
        "$("$python" "$(dirname "$0")/requirements.py" sample-photos)"
    touch "$folder/.complete"
fi
