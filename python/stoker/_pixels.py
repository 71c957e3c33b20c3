"""Moving images between NumPy and the core."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stoker._arguments import one_of

if TYPE_CHECKING:
    from stoker._core import Value

# In the order of stoker_dtype. The first three are what transforms work on.
DTYPES = ("uint8", "uint16", "float32", "float16", "bfloat16")
ALL_DTYPES = (*DTYPES, "int32")
WORKING_DTYPES = tuple(np.dtype(name) for name in DTYPES[:3])
# NumPy has no bfloat16, so it travels as its bits until it is handed over.
CARRIERS = (*WORKING_DTYPES, np.dtype("float16"), np.dtype("uint16"), np.dtype("int32"))
# What the core takes, with its numbers for them. Only a mask may be int32.
CORE_DTYPES = {dtype: CARRIERS.index(dtype) for dtype in (*WORKING_DTYPES, CARRIERS[-1])}


def dtype_name(dtype: object, choices: tuple[str, ...] = DTYPES) -> str:
    """Takes a name, or NumPy's or torch's dtype."""
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    return one_of("dtype", name, choices)


def as_bfloat16(bits: NDArray[Any]) -> NDArray[Any]:
    try:
        import ml_dtypes
    except ImportError as error:
        raise ImportError(
            "NumPy needs the ml_dtypes package for bfloat16 (Stoker's `bfloat16` extra); "
            'output="torch" does not'
        ) from error
    floats: NDArray[Any] = bits.view(ml_dtypes.bfloat16)
    return floats


def images_of(value: Value, count: int, frames: tuple[int, ...] = ()) -> NDArray[Any]:
    """Views the core's memory as `count` images, or as clips with these axes of frames."""
    memory, height, width, channels, dtype, channels_first, planar = value
    flat = np.frombuffer(memory, CARRIERS[dtype])
    if planar:
        return flat.reshape(count, *frames, channels, height, width)
    images = flat.reshape(count, *frames, height, width, channels)
    return np.moveaxis(images, -1, -3) if channels_first else images


def is_tensor(image: object) -> bool:
    return "torch" in sys.modules and isinstance(image, sys.modules["torch"].Tensor)


def is_pillow(image: object) -> bool:
    return "PIL.Image" in sys.modules and isinstance(image, sys.modules["PIL.Image"].Image)


def looks_channels_first(shape: Sequence[int]) -> bool:
    """Whether an array's shape is like that of ToTensor's result."""
    if len(shape) == 3 and shape[0] in (2, 4) and min(shape[1:]) > 4:
        warnings.warn(
            f"an array of the shape {tuple(shape)} is taken as HWC, with {shape[2]} channels; say "
            "which it is with channels_first=True or False",
            stacklevel=3,
        )
    return len(shape) == 3 and shape[0] in (1, 3) and shape[2] > 4


def interleaved(image: Any, channels_first: bool) -> tuple[NDArray[Any], bool]:
    """An array, tensor or Pillow image as an HWC array, and whether its axes were CHW.

    A tensor is CHW and a Pillow image is not; an array is as the caller says.
    """
    if isinstance(image, np.ndarray):
        array = image
    elif is_tensor(image):
        image = image.detach().cpu()
        array = (image.float() if image.is_floating_point() else image).numpy()
        channels_first = True
    elif is_pillow(image):
        plain = {"1": "L", "P": "RGB", "PA": "RGBA"}.get(image.mode)
        array, channels_first = np.asarray(image.convert(plain) if plain else image), False
    else:
        remedy = "; for several views, give a loader a list of transforms"
        raise TypeError(
            f"an image must be an array, a tensor or a Pillow image, not a {type(image).__name__}"
            + remedy * isinstance(image, list | tuple)
        )
    if array.ndim not in (2, 3) or array.size == 0:
        raise ValueError(f"an image must have 2 or 3 axes, and pixels, not the shape {array.shape}")
    if array.dtype not in WORKING_DTYPES:
        dtype = np.dtype("float32") if array.dtype.kind == "f" else array.dtype.newbyteorder("=")
        if dtype not in WORKING_DTYPES:
            raise TypeError(f"an image must be uint8, uint16 or float, not {array.dtype}")
        array = array.astype(dtype)
    if array.ndim == 2:
        return array[:, :, None], channels_first
    return (array.transpose(1, 2, 0) if channels_first else array), channels_first
