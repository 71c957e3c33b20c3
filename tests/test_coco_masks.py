"""COCO's polygons and run-length codes become masks."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import stoker
from coco_files import HEIGHT, WIDTH, write_coco, write_segmentations
from loading import first_batch
from stoker import transforms as T


def runs_of(mask):
    flat = np.concatenate([[0], mask.T.ravel()])
    counts = [len(list(run)) for _, run in itertools.groupby(flat.tolist())]
    return [counts[0] - 1, *counts[1:]]


def compressed(counts):
    text = ""
    for index, count in enumerate(counts):
        rest = count - (counts[index - 2] if index > 2 else 0)
        while not -16 <= rest < 16:
            text += chr(48 + 32 + rest % 32)
            rest //= 32
        text += chr(48 + rest % 32)
    return text


def blobs(height, width):
    rng = np.random.default_rng(height)
    masks = [rng.random((height, width)) < share for share in (0, 0.002, 0.5, 0.99, 1)]
    corner = np.zeros((height, width), bool)
    corner[height // 2 : -1, width // 3 :] = True
    return np.array([*masks, corner], np.uint8)


def polygons(rng, height, width):
    """Of any shape, partly outside, and on the coarse grids at which roundings tie."""
    corners = rng.uniform(-0.3, 1.3, (rng.integers(1, 4), rng.integers(3, 12), 2))
    corners = corners * rng.choice([0.2, 1, 1, 30]) * [width, height]
    return corners.round(rng.integers(0, 3)).reshape(len(corners), -1).tolist()


def test_planes_and_classes(tmp_path):
    planes = np.zeros((2, HEIGHT, WIDTH), np.uint8)
    planes[0, 3:5, 4:8] = planes[1, 1:10, 2:10] = planes[1, 1:10, 24:26] = 1
    # The small dog, whose label is 1, lies on top although it comes first.
    classes = np.where(planes[0], np.uint8(2), planes[1])
    data = stoker.open(write_coco(tmp_path))
    assert_array_equal(data[0]["masks"], planes, strict=True)
    assert_array_equal(data[0]["mask"], classes, strict=True)

    steps = [T.Resize((40, 60)), T.RandomHorizontalFlip(1), T.CenterCrop((40, 24)), T.ToTensor()]
    options = {"fields": ("masks", "mask"), "transform": T.Compose(steps), "cache": "1MB"}
    masks, mask = first_batch(data, 3, **options)
    assert [each.shape for each in masks] == [(1, 40, 24), (0, 40, 24), (0, 40, 24)]
    assert_array_equal(masks[0], planes[1:].repeat(2, 1).repeat(2, 2)[..., 41:17:-1])
    assert_array_equal(mask[0], classes.repeat(2, 0).repeat(2, 1)[:, 41:17:-1])


def test_many_classes_take_16_bits(tmp_path):
    data = stoker.open(write_segmentations(tmp_path, 2, 3, [[[0, 0, 2, 0, 2, 1, 0, 1]]], 300))
    assert_array_equal(data[0]["mask"], np.uint16([[300, 300, 0], [0, 0, 0]]), strict=True)


@pytest.mark.parametrize("size", [(1, 1), (1, 40), (37, 1), (45, 70)])
@pytest.mark.parametrize("spell", [list, compressed])
def test_run_lengths(tmp_path, size, spell):
    masks = blobs(*size)
    codes = [{"size": size, "counts": spell(runs_of(mask))} for mask in masks]
    assert_array_equal(stoker.open(write_segmentations(tmp_path, *size, codes))[0]["masks"], masks)


def test_a_polygon_covers_the_centres_inside_it(tmp_path):
    corners = np.array([[-9.3, 11.2], [40.7, -3.1], [55.5, 52.4], [20.2, 33.3]])
    data = stoker.open(write_segmentations(tmp_path, 45, 50, [[corners.ravel().tolist()]]))
    centres = np.dstack(np.meshgrid(np.arange(50), np.arange(45)))[:, :, None] + 0.5
    edges = np.roll(corners, -1, 0) - corners
    inwards = edges[:, ::-1] * [-1, 1] / np.hypot(*edges.T)[:, None]
    depth = ((centres - corners) * inwards).sum(3).min(2)
    clear = abs(depth) > 0.3
    assert_array_equal(data[0]["mask"][clear], depth[clear] > 0)


@pytest.mark.parametrize("count", [2, 3, 14])
def test_a_crop_is_that_part_of_the_whole(tmp_path, count):
    rng = np.random.default_rng(0)
    codes = [{"size": (45, 70), "counts": runs_of(mask)} for mask in blobs(45, 70)[::-1]]
    shapes = [*codes, *(polygons(rng, 45, 70) for _ in range(count))]
    data = stoker.open(write_segmentations(tmp_path, 45, 70, shapes))
    whole = data[0]
    stored = stoker.open({name: [whole[name]] * 20 for name in ("image", "boxes", "masks", "mask")})
    options = {"fields": ("masks", "mask"), "transform": T.RandomCrop((19, 23))}
    targets = {name: name for name in ("boxes", "masks", "mask")}
    np.testing.assert_equal(
        first_batch(data.subset([0] * 20), 20, **options),
        first_batch(stored, 20, targets=targets, **options),
    )


@pytest.mark.parametrize(
    ("segmentation", "words"),
    [
        ([[1, 2, 3, 4, 5]], "odd count"),
        ([[1, 2, 3, 4, 5, None]], "not finite"),
        ({"size": [6, 4], "counts": [24]}, "6x4.*4x6"),
        ({"size": [4, 6], "counts": [20, 3]}, "do not add up"),
        ({"size": [4, 6], "counts": [20, 2**32 - 1, 5]}, "do not add up"),
        ({"size": [4, 6], "counts": "b'h0'"}, "not text that pycocotools wrote"),
        ({"size": [4, 6], "counts": "h"}, "not text that pycocotools wrote"),
    ],
)
def test_a_damaged_shape_is_a_bad_sample(tmp_path, segmentation, words):
    data = stoker.open(write_segmentations(tmp_path, 4, 6, [segmentation]))
    assert len(first_batch(data, 1)["boxes"][0]) == 1
    with pytest.raises(stoker.BadSampleError, match=f"'masks'.*{words}"):
        first_batch(data, 1, fields=("masks",), transform=T.CenterCrop(1))


def test_limits(tmp_path):
    everything = [[-1e300, -1e300, 1e300, -1e300, 1e300, 1e300, -1e300, 1e300]]
    data = stoker.open(write_segmentations(tmp_path, 4, 6, [everything] * 17))
    assert data[0]["masks"].all()
    for field in ("masks", "mask"):
        with pytest.raises(stoker.BadSampleError, match="16 times max_pixels"):
            first_batch(data, 1, fields=(field,), max_pixels=24)


def test_no_file_is_taken_for_packed_shapes(tmp_path):
    data = stoker.open(write_coco(tmp_path))
    packed = data._source.columns["mask"].storage[0].tobytes()
    columns = stoker.open({"image": [data[0]["image"]], "mask": [packed]})
    with pytest.raises(stoker.BadSampleError, match="not an image"):
        first_batch(columns, 1, targets={"mask": "mask"})


@pytest.mark.full
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("size", [(1, 1), (7, 90), (64, 48), (427, 640)])
def test_as_pycocotools(tmp_path, size):
    from pycocotools import mask as reference

    rng = np.random.default_rng(size)
    shapes = [polygons(rng, *size) for _ in range(30 if size[0] > 100 else 400)]
    codes = [reference.merge(reference.frPyObjects(each, *size)) for each in shapes]
    expected = reference.decode(codes).transpose(2, 0, 1)
    as_text = [{"size": size, "counts": code["counts"].decode()} for code in codes]
    for given in (shapes, as_text):
        data = stoker.open(write_segmentations(tmp_path, *size, given))
        assert_array_equal(data[0]["masks"], expected)
