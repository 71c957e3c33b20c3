#!/bin/sh
# Makes the benchmark's Python environment in PREFIX. Safe to run again.
set -eu

prefix=${1:?usage: bench/environment.sh PREFIX}
here=$(dirname "$0")
python=$prefix/bin/python
stamp=$prefix/.bench-environment
wanted=$(cat "$0" "$here/requirements.txt" | cksum)

if [ -x "$python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then
    exit 0
fi

if [ ! -x "$python" ]; then
    if command -v micromamba >/dev/null && ! command -v nvidia-smi >/dev/null; then
        # The CPU builds are gigabytes smaller than pip's default, which brings CUDA.
        micromamba create --yes --quiet --prefix "$prefix" --override-channels \
            --channel conda-forge python=3.11 pip 'pytorch=*=cpu*' 'torchvision=*=cpu*'
    else
        python3 -m venv "$prefix"
    fi
fi

"$python" -m pip install --quiet --requirement "$here/requirements.txt"

# One at a time, so that a peer with no build for this platform costs only its own row.
complete=yes
for peer in nvidia-dali-cuda120 spdl turboloader albumentationsx kornia nvidia-ml-py \
    tensorflow-cpu jax litdata decord 'torchcodec<0.13' zarr tensorstore tiledb datasets; do
    if ! "$python" -m pip install --quiet "$peer"; then
        echo "$peer did not install; the benchmark will say that it does not run" >&2
        complete=no
    fi
done

# torchcodec brings no FFmpeg, and its newer wheels need a PyTorch with CUDA.
if command -v micromamba >/dev/null && [ ! -d "$prefix/ffmpeg" ]; then
    micromamba create --yes --quiet --prefix "$prefix/ffmpeg" --override-channels \
        --channel conda-forge 'ffmpeg=8.*=lgpl*'
fi

# For the suite `store`, which otherwise asks for --fashion.
"$here/../scripts/system-packages.sh" dataset-fashion-mnist || true

# Against a plain libjpeg the PyTorch peers would be several times slower than users find them.
"$python" "$here/check_jpeg.py"

if [ $complete = yes ]; then
    echo "$wanted" >"$stamp"
fi
