"""Tells whether a framework's array is the very memory that the core wrote."""

import numpy as np

from stoker import _fields


def address(array):
    if hasattr(array, "unsafe_buffer_pointer"):
        return array.unsafe_buffer_pointer()
    return array._numpy().ctypes.data


def record_buffers(monkeypatch):
    """From now on, the core's images are kept in the list, so that no copy can get their place."""
    written, images_of = [], _fields.images_of

    def recording(value, *shape):
        written.append(np.frombuffer(value[0], np.uint8))
        return images_of(value, *shape)

    monkeypatch.setattr(_fields, "images_of", recording)
    return written


def is_among(array, written):
    return address(array) in [buffer.ctypes.data for buffer in written]
