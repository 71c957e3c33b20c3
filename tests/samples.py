"""Generated data, and references that do not use Stoker."""

import io
import subprocess
import sys
import tarfile
import textwrap
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

REPOSITORY = Path(__file__).resolve().parent.parent
MEAN = [0.485, 0.456, 0.406]
STD = [0.229, 0.224, 0.225]


def picture(height, width, seed=0, channels=3):
    """Smooth shapes, hard edges and noise, so that both filters and codecs have work to do."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width][..., None]
    across, down = rng.uniform(0.02, 0.3, (2, channels))
    waves = 128 + 90 * np.sin(x * across + seed) * np.cos(y * down)
    edges = 110 * (((x + seed) // 11 + y // 7) % 3 - 1) * (x + y > (height + width) // 2)
    noise = rng.normal(0, 12, (height, width, channels))
    return np.clip(waves + edges + noise, 0, 255).astype(np.uint8)


def to_pillow(array):
    return Image.fromarray(array[:, :, 0] if array.ndim == 3 and array.shape[2] == 1 else array)


def encode(array, format="JPEG", **options):
    file = io.BytesIO()
    to_pillow(array).save(file, format, **options)
    return file.getvalue()


def oriented(array, orientation, format="JPEG", **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return encode(array, format, exif=exif, **options)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def pillow_decode(data, mode="RGB"):
    return np.atleast_3d(np.asarray(Image.open(io.BytesIO(data)).convert(mode)))


def pillow_resize(array, height, width, resample=Image.Resampling.BILINEAR):
    """Channel by channel, and the horizontal pass first, which Pillow 13 does not always take."""
    planes = [Image.fromarray(np.ascontiguousarray(plane)) for plane in np.moveaxis(array, 2, 0)]
    narrowed = [plane.resize((width, plane.height), resample) for plane in planes]
    return np.stack([np.asarray(plane.resize((width, height), resample)) for plane in narrowed], 2)


def photos(count, least=40, most=90, **options):
    """JPEGs of differing sizes."""
    sizes = np.random.default_rng(count).integers(least, most, (count, 2))
    return [encode(picture(*size, seed), **options) for seed, size in enumerate(sizes)]


def write_shard(path, samples):
    """`samples` maps each key to its members, by extension."""
    with tarfile.open(path, "w") as tar:
        for key, members in samples.items():
            for extension, data in members.items():
                info = tarfile.TarInfo(f"{key}.{extension}")
                info.size = len(data)
                tar.addfile(info, io.BytesIO(data))
    return path


def write_hollow_shard(path, sizes):
    """Members of these sizes, which are holes in the file and so take no time to write."""
    with open(path, "wb") as file:
        for number, size in enumerate(sizes):
            info = tarfile.TarInfo(f"{number:05}.bin")
            info.size = size
            file.write(info.tobuf(tarfile.USTAR_FORMAT))
            file.seek(-(-size // tarfile.BLOCKSIZE) * tarfile.BLOCKSIZE, io.SEEK_CUR)
        file.write(bytes(2 * tarfile.BLOCKSIZE))
    return path


def labelled_shard(path, images):
    samples = {f"{i:04}": {"jpg": data, "cls": b"%d" % i} for i, data in enumerate(images)}
    return write_shard(path, samples)


def run_python(code, *arguments, timeout=120, **options):
    """Runs a program in a new process, and returns what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout
