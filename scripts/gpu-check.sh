#!/usr/bin/env bash
# Usage: gpu-check.sh PYTHON OUT [PART...]
# Everything that needs a card, without the network. Each part runs even after one has failed.
set -uo pipefail

python=$1
out=$2
shift 2
export PYTHONPATH=$PWD/python${PYTHONPATH:+:$PYTHONPATH} STOKER_REQUIRE_GPU=1
pytest=("$python" -m pytest -q -m "" -p no:cacheprovider)

parity() {
    "${pytest[@]}" tests/cuda tests/frameworks/test_dropin_cuda.py
}

# Without its cache, torch gives each tensor an allocation of its own, whose bounds are checked.
sanitizer() {
    PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool memcheck --error-exitcode 1 \
        --report-api-errors no --kernel-name kns=stoker_ "${pytest[@]}" \
        tests/cuda/test_device_batches.py tests/cuda/test_device_decoding.py -k "not real_files"
}

benchmark() {
    "$python" -m bench gpu --images 32768 --out "$out"
}

recipes() {
    local paths=(stoker_first stoker_entry_points torchvision_cpu torchvision_gpu)
    "$python" -c 'import nvidia.dali' 2>/dev/null && paths+=(dali_gpu)
    rm -rf "$out/cells"
    "$python" -m bench recipes --quick --recipes common --paths "${paths[@]}" \
        --name gpu-recipes --cells "$out/cells" --out "$out"
}

parts=("$@")
[ $# -gt 0 ] || parts=(parity sanitizer benchmark recipes)
failed=()
for part in "${parts[@]}"; do
    start=$SECONDS
    "$part" || failed+=("$part")
    echo "$part took $((SECONDS - start)) s"
done
if [ ${#failed[@]} -gt 0 ]; then
    printf 'Failed: %s\n' "${failed[@]}" >&2
    exit 1
fi
echo "Every part passed, in $SECONDS s"
