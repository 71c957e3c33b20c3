"""Fails unless Pillow and torchvision decode with libjpeg-turbo's SIMD code.

A library's name does not show how it was built, so this switches SIMD off through
libjpeg-turbo's environment variable and looks for the slowdown.
"""

import io
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

from PIL import Image

LEAST_SPEEDUP = 1.3


def decoder(library: str, encoded: bytes) -> Callable[[], object]:
    if library == "Pillow":
        return lambda: Image.open(io.BytesIO(encoded)).load()
    import torch
    from torchvision.io import decode_jpeg

    return partial(decode_jpeg, torch.frombuffer(bytearray(encoded), dtype=torch.uint8))


def decode_seconds(library: str) -> float:
    # A smooth picture spends its time in the stages that have SIMD code, not in Huffman decoding.
    file = io.BytesIO()
    Image.radial_gradient("L").resize((512, 512)).convert("RGB").save(file, "JPEG")
    decode = decoder(library, file.getvalue())
    times = []
    for _ in range(100):
        start = time.process_time()
        decode()
        times.append(time.process_time() - start)
    return min(times)


def seconds_in_child(library: str, **variables: str) -> float:
    command = [sys.executable, __file__, library]
    return float(subprocess.check_output(command, env=os.environ | variables))


def main() -> None:
    for library in ("Pillow", "torchvision"):
        speedup = seconds_in_child(library, JSIMD_FORCENONE="1") / seconds_in_child(library)
        if speedup < LEAST_SPEEDUP:
            sys.exit(f"{library} does not use libjpeg-turbo with SIMD; install a build that does")
        print(f"{library} decodes {speedup:.1f}x faster with libjpeg-turbo's SIMD than without")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(decode_seconds(sys.argv[1]))
    else:
        main()
