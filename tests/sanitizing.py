"""For tests that a sanitizer changes."""

import os

import pytest

SANITIZED = "san.so" in os.environ.get("LD_PRELOAD", "")
forks = pytest.mark.skipif(
    SANITIZED, reason="after a fork TSan loses new threads, and ASan's allocator may stay locked"
)
