"""The libraries that store a dataset. Each module has

write(url, data, layout, batch)    creates a store and fills it, so many samples at a time
open_reader(url) -> Reader
"""

import importlib
import os
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from bench.store.data import Pair, Rows

Reader = Callable[[Rows], Pair]

SUBJECT = "Stoker"
# Each side's package, after which its module here is named.
PACKAGES = {
    SUBJECT: "stoker",
    "zarr-python": "zarr",
    "tensorstore": "tensorstore",
    "TileDB": "tiledb",
}
REQUESTS_AT_ONCE = 64


def module(side: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{PACKAGES[side]}")


def fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def is_remote(url: str) -> bool:
    return url.startswith("s3://")


def s3_options() -> dict[str, str]:
    """Every client is given all of these, so that none has anything to look for."""
    return {
        "endpoint": os.environ["AWS_ENDPOINT_URL"],
        "access_key_id": os.environ["AWS_ACCESS_KEY_ID"],
        "secret_access_key": os.environ["AWS_SECRET_ACCESS_KEY"],
        "region": os.environ["AWS_DEFAULT_REGION"],
    }
