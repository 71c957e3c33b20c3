"""The paths under test: a library, and where it runs."""

from dataclasses import dataclass

FIRST = "stoker_first"
LATER = "stoker_entry_points"
SUBJECTS = (FIRST, LATER)
BASELINE = "albumentationsx_cpu"


@dataclass(frozen=True)
class Entry:
    title: str
    library: str
    variant: str
    setup: str

    @property
    def module(self) -> str:
        return f"bench.recipes.pipelines.{self.library}"


PATHS = {
    FIRST: Entry(
        "Stoker, first epoch",
        "stoker",
        "first",
        "Default settings and a list of files, none of which has been seen. Finding and storing "
        "entry points is on the clock. Every step is native, as `explain()` must confirm. With a "
        'GPU, it has `device="cuda"`.',
    ),
    LATER: Entry(
        "Stoker, entry points",
        "stoker",
        "later",
        "The same, after one untimed epoch over the same files has stored their entry points. "
        "No pixels are kept.",
    ),
    BASELINE: Entry(
        "AlbumentationsX",
        "albumentationsx",
        "cpu",
        "OpenCV decodes straight to RGB, and images stay uint8.",
    ),
    "pillow_cpu": Entry(
        "Pillow", "pillow", "cpu", "Pillow's decoder and operations, with no needless conversion."
    ),
    "torchvision_cpu": Entry(
        "torchvision, CPU",
        "torchvision",
        "cpu",
        "`decode_image` and v2 transforms on uint8 tensors.",
    ),
    "torchvision_gpu": Entry(
        "torchvision, GPU",
        "torchvision",
        "gpu",
        "Workers decode and crop or resize. The rest runs on the GPU: on the whole batch, or on "
        "each image where it has its own random draws.",
    ),
    "kornia_cpu": Entry(
        "Kornia, CPU",
        "kornia",
        "cpu",
        "`kornia.io` decodes, the crop is a slice of the uint8 photo, and the augmentation takes "
        "a few float images at a time.",
    ),
    "kornia_gpu": Entry(
        "Kornia, GPU",
        "kornia",
        "gpu",
        "Workers decode and crop or resize. The augmentation takes the whole batch on the GPU.",
    ),
    "dali_gpu": Entry(
        "DALI, GPU",
        "dali",
        "gpu",
        "Mixed decoders that decode only the crop, GPU operators, and one thread a core.",
    ),
    "dali_cpu": Entry(
        "DALI, CPU operators",
        "dali",
        "cpu",
        "The GPU path's graph on DALI's CPU operators, with decoders that decode only the crop, "
        "one thread a core and the static executor. The paper has no such path.",
    ),
}

# Whose versions a library's cells depend on, beside Python's, NumPy's and torch's.
PACKAGES = {
    "stoker": ("pillow",),
    "albumentationsx": ("albumentationsx", "albucore", "opencv-python-headless"),
    "pillow": ("pillow",),
    "torchvision": ("torchvision",),
    "kornia": ("kornia", "kornia_rs"),
    "dali": ("nvidia-dali-cuda120", "nvidia-nvimgcodec-cu12"),
}


def available(device: str) -> list[str]:
    if device == "cuda":
        return [name for name in PATHS if name != "dali_cpu"]
    return [name for name, path in PATHS.items() if path.variant != "gpu"]
