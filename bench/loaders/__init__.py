"""The loaders under test. Each module has `build(job) -> Epochs`, and only a child imports it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    title: str
    layout: str
    setup: str
    nhwc: bool = False


SUBJECT = "stoker"
BASELINE = "pillow"
# To keep a default run short, val and crop have only the baseline and the fastest peers.
ON_EVERY_RECIPE = (SUBJECT, BASELINE, "dali", "spdl")

LOADERS = {
    "stoker": Entry(
        "Stoker",
        "any",
        "Default settings and NumPy batches, from WebDataset shards or a whole image folder.",
    ),
    "pillow": Entry(
        "DataLoader, Pillow",
        "folder",
        "The usual recipe: ImageFolder with every transform in the workers, one persistent "
        "worker a core, normalising in place.",
    ),
    "torchvision_io": Entry(
        "DataLoader, torchvision.io",
        "folder",
        "ImageFolder with decode_image and v2 transforms, one persistent worker a core. Batches "
        "leave the workers as uint8 and are normalised whole.",
    ),
    "webdataset": Entry(
        "WebDataset",
        "shards",
        "Shuffled shards and a shuffle buffer of 1,000, then as DataLoader with torchvision.io.",
    ),
    "dali": Entry(
        "DALI, CPU",
        "folder",
        "The file reader, decoders that decode only the crop, antialiased resize and "
        "crop_mirror_normalize, one thread a core, on the static executor.",
    ),
    "spdl": Entry(
        "SPDL",
        "folder",
        "A pipeline of one thread a core, each making whole batches with torchvision's decoder "
        "and v2 transforms, which release the GIL.",
    ),
    "tf_data": Entry(
        "tf.data",
        "folder",
        "A parallel map, in any order, on one thread a core: decode_and_crop_jpeg, antialiased "
        "resize and normalising, then batch and prefetch. Its batches stay NHWC, as TensorFlow's "
        "models take them.",
        nhwc=True,
    ),
    "turboloader": Entry(
        "turboloader",
        "tar",
        "Its quick start: the fused path on one tar, with its defaults of no antialiasing and "
        "no cache of decoded images. It gives indices in place of labels.",
    ),
}
