"""These tests use a GPU if torch has one, and otherwise the stand-ins that run on the host."""

import contextlib
import ctypes
import os
import shutil

import pytest

from samples import REPOSITORY

STAND_INS = REPOSITORY / "build" / "tests" / "cuda"


class HostCard:
    device = "cpu"

    def __init__(self, index, stream):
        pass

    def settle(self):
        pass

    def allocating(self):
        return contextlib.nullcontext()

    def hand_over(self, tensors):
        return lambda: True


@pytest.fixture
def gpu(monkeypatch):
    """Whether the device is real."""
    import torch

    from stoker._cuda import card

    if torch.cuda.is_available():
        return True
    assert not os.environ.get("STOKER_REQUIRE_GPU"), "torch sees no GPU"
    if not shutil.which("nvcc"):
        pytest.skip("there is no nvcc")
    # A later dlopen of that name finds the library that is already loaded.
    ctypes.CDLL(STAND_INS / "libcuda.so.1")
    monkeypatch.setattr(card, "count_cards", lambda: 2)
    monkeypatch.setattr(card, "own_index", lambda: 0)
    monkeypatch.setattr(card, "Card", HostCard)
    monkeypatch.setattr(card, "find_nvjpeg", lambda: str(STAND_INS / "libhost_nvjpeg.so"))
    return False


@pytest.fixture
def real_gpu(gpu):
    if not gpu:
        pytest.skip("it needs a GPU")
