"""Every real image in the shared data, in every mode."""

import io

import numpy as np
import pytest
from PIL import Image

import stoker
from image_files import MODES, assert_crops_match, assert_same, by_pillow

pytestmark = pytest.mark.full

FOLDERS = ("exif", "jpeg", "png", "bmp", "webp", "tiff", "gif")
ENDS_EARLY = "pixel-motion-photo-shortened.jpg"
REFUSED = {ENDS_EARLY: "ends early", "monkey12.jpg": "12", "rgb32bf.bmp": "bitfields"}


def check_wide_colour(actual, expected):
    """Pillow has only the high bytes, and makes RGBA of grey and alpha."""
    high = (actual >> 8).astype(np.uint8)
    assert_same(high[:, :, [0, 0, 0, 1]] if actual.shape[2] == 2 else high, expected)


def check_floats(encoded, mode):
    with pytest.warns(UserWarning, match="unchanged"):
        assert_same(stoker.decode(encoded, mode), by_pillow(encoded, mode))


def check(encoded, mode):
    stored = Image.open(io.BytesIO(encoded)).mode
    if stored == "F" and mode != "unchanged":
        check_floats(encoded, mode)
        return
    actual = stoker.decode(encoded, mode)
    if stored.startswith("I;16"):
        values = by_pillow(encoded, "unchanged").astype(np.uint16)
        high = (values >> 8).astype(np.uint8).repeat(3 if mode == "RGB" else 1, axis=2)
        assert_same(actual, values if mode == "unchanged" else high)
    elif actual.dtype == np.uint16 and mode == "unchanged":
        check_wide_colour(actual, by_pillow(encoded, mode))
    else:
        assert_same(actual, by_pillow(encoded, mode))
    if mode == "RGB":
        assert_crops_match(encoded, mode, draws=2)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("folder", FOLDERS)
def test_real_files_equal_pillow(shared_data, folder, mode):
    paths = sorted((shared_data / "formats" / folder).iterdir())
    assert paths
    for path in paths:
        if path.name not in REFUSED:
            try:
                check(path.read_bytes(), mode)
            except Exception as failure:
                failure.add_note(f"in {path.name}")
                raise


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", REFUSED)
def test_the_rest_are_refused_with_their_cause(shared_data, name, mode):
    (path,) = (shared_data / "formats").glob(f"*/{name}")
    with pytest.raises(stoker.BadSampleError, match=f"{name}: .*{REFUSED[name]}"):
        stoker.decode(path, mode)
