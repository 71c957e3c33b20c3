"""Byte ranges of objects on S3, GCS, Azure and HTTP. obstore is imported on the first request."""

from stoker._remote.bucket import Bucket, RemoteObject, locate
from stoker._remote.failures import ChangedError, MissingError, RefusedError, StoppedError
from stoker._remote.urls import is_url, shown

__all__ = [
    "Bucket",
    "ChangedError",
    "MissingError",
    "RefusedError",
    "RemoteObject",
    "StoppedError",
    "is_url",
    "locate",
    "shown",
]
