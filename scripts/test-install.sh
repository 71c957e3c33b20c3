#!/usr/bin/env bash
# Usage: test-install.sh PYTHON PACKAGE...
# Installs each package, a file or a URL, into a fresh environment and uses it from elsewhere.
# PYTHON must have pip and torch, which it lends.
set -euo pipefail

python=$1
shift
repository=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
lent=$("$python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')

try_package() {
    echo "It loads pictures with its own requirements alone"
    venv/bin/python "$repository/tests/smoke.py" pictures

    echo "The command is installed, and reads those pictures"
    venv/bin/stoker --version | grep '^stoker [0-9]'
    venv/bin/stoker info
    venv/bin/stoker check pictures | grep '^2 samples checked: 0 bad$'
    venv/bin/python -m stoker preview pictures --output sheet.png
    test -s sheet.png

    echo "The README's example runs"
    # A path file puts the lent packages after the environment's own.
    echo "$lent" >"$(echo venv/lib/python*/site-packages)/lent.pth"
    venv/bin/python "$repository/tests/readme_example.py"
}

for package in "$@"; do
    echo "Installing $package"
    place=$(mktemp -d -p "$scratch")
    "$python" -m venv --without-pip "$place/venv"
    "$python" -m pip --python "$place/venv" install --quiet --disable-pip-version-check \
        --no-compile "$package"
    (
        cd "$place"
        STOKER_CACHE_DIR=$place/cache try_package
    )
done
