#!/usr/bin/env bash
# Usage: test-servers.sh PREFIX
# Puts minio and nginx in PREFIX/bin, for the tests and benchmarks to start on loopback.
set -euo pipefail

prefix=$1
mkdir -p "$(dirname "$prefix")"
exec 9>"$prefix.lock"
flock 9

if [ ! -x "$prefix/bin/minio" ]; then
    if command -v micromamba >/dev/null; then
        verb=create
        if [ -d "$prefix/conda-meta" ]; then
            verb=install
        fi
        micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels \
            --channel conda-forge minio-server
    elif minio=$(command -v minio); then
        mkdir -p "$prefix/bin"
        ln -sf "$minio" "$prefix/bin/minio"
    else
        echo "The cloud tests need minio on PATH, or micromamba to install it with." >&2
        exit 1
    fi
fi

if [ ! -x "$prefix/bin/nginx" ]; then
    if nginx=$(PATH=$PATH:/usr/sbin command -v nginx); then
        ln -sf "$nginx" "$prefix/bin/nginx"
    else
        # Unpacked rather than installed, since installing starts a service on port 80.
        scratch=$(mktemp -d)
        trap 'rm -rf "$scratch"' EXIT
        lists=(-qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch/cache"
            -o "APT::Sandbox::User=$(id -un)")
        mkdir -p "$scratch/lists/partial" "$scratch/cache"
        apt-get "${lists[@]}" update
        (cd "$scratch" && apt-get "${lists[@]}" download nginx)
        dpkg-deb --extract "$scratch"/nginx_*.deb "$scratch/files"
        install "$scratch/files/usr/sbin/nginx" "$prefix/bin/nginx"
    fi
fi
