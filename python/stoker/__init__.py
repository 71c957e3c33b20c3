"""Stoker: a fast data loader for machine learning."""

from stoker import transforms
from stoker._arrow import Padded, collate
from stoker._dataset import Dataset, open
from stoker._decode import decode
from stoker._encode import encode
from stoker._errors import BadSampleError, StorageError
from stoker._loader import Loader
from stoker._mix import mix
from stoker._runs import RunShuffle
from stoker._target_kinds import Boxes, Keypoints

__all__ = [
    "BadSampleError",
    "Boxes",
    "Dataset",
    "Keypoints",
    "Loader",
    "Padded",
    "RunShuffle",
    "StorageError",
    "collate",
    "decode",
    "encode",
    "mix",
    "open",
    "transforms",
]
