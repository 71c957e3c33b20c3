"""Stoker: a fast data loader for machine learning."""

from stoker import transforms
from stoker._arrow import Padded, collate
from stoker._dataset import Dataset
from stoker._decode import decode
from stoker._encode import encode
from stoker._errors import BadSampleError, StorageError, StoreLockedError
from stoker._loader import Loader
from stoker._mix import mix
from stoker._open import open
from stoker._runs import RunShuffle
from stoker._store.copying import store
from stoker._store.field import StoreField
from stoker._store.schema import Bytes, ClassLabel, Image, Tensor, Text
from stoker._store.store import Store, create
from stoker._target_kinds import Boxes, Keypoints
from stoker._video.clip import Clip

__all__ = [
    "BadSampleError",
    "Boxes",
    "Bytes",
    "ClassLabel",
    "Clip",
    "Dataset",
    "Image",
    "Keypoints",
    "Loader",
    "Padded",
    "RunShuffle",
    "StorageError",
    "Store",
    "StoreField",
    "StoreLockedError",
    "Tensor",
    "Text",
    "collate",
    "create",
    "decode",
    "encode",
    "mix",
    "open",
    "store",
    "transforms",
]
