"""Warps and rearrangements, against NumPy and Pillow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import stoker
from annotated import assert_targets_follow, scene, transformed
from references import FILTERS, assert_parts_equal_the_whole, draws_of, name_of, ramp, run
from samples import picture, to_pillow
from stoker import transforms as T

SIZES = [(1, 1), (1, 40), (33, 2), (37, 53), (48, 48)]
PADDINGS = {
    "constant": "constant",
    "replicate": "edge",
    "reflect": "symmetric",
    "wrap": "wrap",
    "reflect_101": "reflect",
}


def warps(interpolation="bilinear", border_mode="constant", fill=0):
    ours = {"interpolation": interpolation, "fill": fill}
    theirs = ours | {"border_mode": border_mode, "p": 1}
    return [
        T.RandomRotation(180, expand=True, **ours),
        T.RandomAffine(40, (0.2, 0.2), (0.6, 1.5), (-15, 15, -9, 9), center=(30, 20), **ours),
        T.RandomAffine(0, (0.3, 0.3), (0.6, 1.5), **ours),
        T.RandomPerspective(0.6, 1, **ours),
        T.ElasticTransform(80, 5, **ours),
        T.ElasticTransform((9, 30), (1.2, 9), **ours),
        T.Affine((0.6, 1.4), (-0.2, 0.2), None, (-40, 40), (-9, 9), **theirs),
        T.Affine(rotate=(-90, 90), fit_output=True, **theirs),
        T.OpticalDistortion(0.3, **theirs),
        T.OpticalDistortion(0.5, mode="fisheye", **theirs),
        T.ThinPlateSpline((0.5, 0.5), 2, **theirs),
        T.ThinPlateSpline((0.05, 0.1), **theirs),
        T.GridDistortion(normalized=False, **theirs),
    ]


MOVES = [T.Transpose(1), T.RandomRotate90(), T.D4(), T.RandomGridShuffle((3, 5), 1)]


@pytest.mark.parametrize("interpolation", FILTERS)
@pytest.mark.parametrize("channels", [1, 3])
def test_rotation_is_pillows(interpolation, channels):
    fill = (200, 100, 50)[:channels]
    for index, degrees in enumerate([0, 90, 180, -90, 450, 45, 17.3, -133.1] * len(SIZES)):
        image = picture(*SIZES[index % len(SIZES)], index, channels)
        for expand, center in [(False, None), (True, None), (False, (9.5, 4)), (True, (3, 20))]:
            rotation = T.RandomRotation((degrees, degrees), interpolation, expand, center, fill)
            theirs = to_pillow(image).rotate(
                degrees, FILTERS[interpolation], expand, center, fillcolor=fill
            )
            tolerance = interpolation != "nearest"
            assert_allclose(run(rotation, image) * 1.0, np.atleast_3d(theirs), atol=tolerance)


@pytest.mark.parametrize("scale", [0.3, 1.1, 2, 1e-4])
def test_upright_scaling_is_pillows(scale):
    image = picture(45, 70)
    terms = (1 / scale, 0, 35 - 35 * (1 / scale), 0, 1 / scale, 22.5 - 22.5 * (1 / scale))
    theirs = to_pillow(image).transform((70, 45), Image.Transform.AFFINE, terms)
    assert_array_equal(run(T.RandomAffine(0, scale=(scale, scale)), image), theirs)


@pytest.mark.parametrize("border_mode", PADDINGS)
@pytest.mark.parametrize("interpolation", FILTERS)
def test_borders_are_numpys_paddings(border_mode, interpolation):
    options = {"interpolation": interpolation, "border_mode": border_mode, "p": 1}
    for height, width in [(1, 1), (2, 3), (9, 14)]:
        image = picture(height, width)
        padded = np.pad(image, [(60, 60), (60, 60), (0, 0)], PADDINGS[border_mode])
        warp = T.Affine(0.31, translate_px={"x": 3, "y": -2}, rotate=25, **options)
        assert_allclose(run(warp, image) * 1.0, run(warp, padded)[60:-60, 60:-60], atol=2)


@pytest.mark.parametrize("interpolation", FILTERS)
def test_dtypes_and_channels_agree(interpolation):
    image = picture(29, 35, channels=7)
    # torchvision's edges depend on the dtype, and whole levels are clipped before they fade.
    for warp in warps(interpolation, "reflect", 77)[6 if interpolation == "bicubic" else 4 :]:
        exact = run(warp, image.astype(np.float32))
        assert np.quantile(abs(run(warp, image.astype(np.uint16)) - exact.clip(0)), 0.97) < 0.51
        whole = run(warp, image)
        assert np.quantile(abs(whole - exact.clip(0, 255)), 0.97) < 1
        for channels in (1, 2, 3, 4):
            assert_array_equal(run(warp, image[..., :channels]), whole[..., :channels])


@pytest.mark.parametrize("interpolation", FILTERS)
@pytest.mark.parametrize("border_mode", PADDINGS)
def test_parts_equal_the_whole(interpolation, border_mode):
    for warp in warps(interpolation, border_mode, (5, 6, 7))[6 * (border_mode != "constant") :]:
        assert_parts_equal_the_whole(warp, picture(41, 58), seeds=4)
        assert_parts_equal_the_whole(warp, picture(30, 21).astype(np.float32), seeds=1)


@pytest.mark.parametrize("move", MOVES, ids=name_of)
def test_parts_of_moves_equal_the_whole(move):
    assert_parts_equal_the_whole(move, picture(41, 58), seeds=16)


@pytest.mark.parametrize("interpolation", FILTERS)
def test_flat_slivers_stay_flat(interpolation):
    for transform in warps(interpolation, fill=90) + MOVES:
        faded = isinstance(transform, T.ElasticTransform)
        for size in SIZES[:3]:
            result = run(transform, np.full((*size, 3), 90, np.uint8))
            assert result.size and (faded or (result == 90).all()), transform


def test_extreme_arguments_are_harmless():
    image = picture(9, 20)
    for border_mode in PADDINGS:
        options = {"border_mode": border_mode, "interpolation": "bicubic", "p": 1}
        for warp in [
            T.Affine(1e-300, **options),
            T.Affine(shear=45, translate_percent=1e300, **options),
            T.OpticalDistortion(1e300, **options),
            T.GridDistortion(256, (-1, -1), **options),
            T.ThinPlateSpline((1, 1), 10, **options),
        ]:
            assert transformed(warp, **scene(9, 20))[0]["image"].shape == image.shape
    for warp in [
        T.RandomAffine(1e300, scale=(1e300, 1e300), shear=(90, 90, 90, 90), center=(1e300, 0)),
        T.RandomPerspective(1, 1),
        T.ElasticTransform(1e300, (0, 1000)),
    ]:
        assert transformed(warp, 8, **scene(9, 20))[0]["image"].shape == image.shape


def test_the_longest_side():
    image = picture(2, 32000)
    assert_array_equal(run(T.RandomRotation((180, 180), "bilinear"), image), image[::-1, ::-1])
    mirrored = T.Affine(translate_px={"x": 500}, border_mode="reflect", p=1)
    assert_array_equal(run(mirrored, image)[:, :500], image[:, 499::-1])
    with pytest.raises(ValueError, match="longest side is 32000"):
        run(T.RandomRotation(5), np.zeros((1, 32001, 1), np.uint8))


@pytest.mark.parametrize("transform", warps() + MOVES, ids=name_of)
def test_targets_follow(transform):
    # A box's corner may leave the image, or be too sharp to cover a pixel's centre.
    tight = transform in MOVES or isinstance(transform, T.GridDistortion)
    assert_targets_follow(transform, draws=8, slack=1.5, tight=tight)


@pytest.mark.parametrize("transform", warps() + MOVES, ids=name_of)
def test_a_keypoint_lands_where_its_pixel_shows(transform):
    points = np.random.default_rng(0).integers(15, 45, (12, 2))
    results = transformed(
        transform,
        4,
        image=picture(60, 64),
        mask=ramp(60, 64)[..., :2],
        keypoints=np.column_stack([points, np.ones(12)]),
    )
    misses = [
        abs(result["mask"][round(y), round(x)] - point).max()
        for result in results
        for (x, y, seen), point in zip(result["keypoints"].tolist(), points, strict=True)
        if seen
    ]
    assert len(misses) > 30
    assert max(misses) <= 2
    assert np.mean(misses) < 0.5


@pytest.mark.parametrize(
    "warp", [T.ThinPlateSpline(p=1), T.OpticalDistortion((-0.9, -0.9), mode="fisheye", p=1)]
)
def test_boxes_cover_every_fold(warp):
    assert_targets_follow(warp, draws=10, slack=4, tight=False)


def test_keypoints_survive_a_folded_field():
    points = np.column_stack([np.random.default_rng(0).integers(20, 44, (100, 2)), np.ones(100)])
    results = transformed(T.ElasticTransform(250), 4, image=picture(64, 64), keypoints=points)
    assert np.mean([result["keypoints"][:, 2] for result in results]) > 0.99


def test_masks_keep_their_numbers_and_fill():
    mask = np.arange(20 * 30, dtype=np.int32).reshape(20, 30) * 100_003
    for warp in [
        T.RandomRotation((30, 30), "bicubic", fill={"image": 9, "mask": -1}),
        T.Affine(0.5, fill=9, fill_mask=-1, p=1),
    ]:
        [result] = transformed(warp, image=picture(20, 30), mask=mask)
        assert (result["image"][0, 0] == 9).all()
        assert set(np.unique(result["mask"])) - set(mask.flat) == {-1}


def test_mirroring_swaps_joints():
    targets = {"keypoints": stoker.Keypoints(mirrored=[1, 0])}
    sample = {"image": picture(20, 20), "keypoints": np.array([[9.0, 9, 1], [10, 10, 2]])}
    for transform, first in [
        (T.Transpose(1), 2),
        (T.Affine(shear=50, p=1), 2),
        (T.RandomRotate90(), 1),
        (T.RandomPerspective(p=1), 1),
    ]:
        for result in transformed(transform, 8, targets=targets, **sample):
            assert result["keypoints"][0, 2] == first


@pytest.mark.parametrize(
    "shape", [(5, 7, 1), (300, 19, 3), (16, 40, 3), (35, 20, 1), (9, 3, 4), (4, 6, 5)]
)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_transpose(shape, dtype):
    image = picture(*shape[:2], channels=shape[2]).astype(dtype)
    assert_array_equal(run(T.Transpose(1), image), image.swapaxes(0, 1))


@pytest.mark.parametrize(("transform", "count"), [(T.RandomRotate90(), 4), (T.SquareSymmetry(), 8)])
def test_symmetries_are_equally_likely(transform, count):
    image = picture(3, 4)
    options = [np.rot90(side, turns) for side in (image, image[::-1]) for turns in range(4)]
    found = [
        next(index for index, option in enumerate(options) if np.array_equal(option, result))
        for result in draws_of(transform, image, 100 * count)
    ]
    assert_allclose(np.bincount(found), [100] * count, atol=35)


def test_turned_squares_are_one_array():
    for move in (T.Transpose(), T.RandomRotate90()):
        assert draws_of(T.Compose([T.CenterCrop(6), move]), picture(8, 9), 20).shape[:2] == (20, 6)
        oblong = draws_of(T.Compose([T.CenterCrop((4, 6)), move]), picture(8, 9), 20)
        assert {image.shape[:2] for image in oblong} == {(4, 6), (6, 4)}


def test_tiles_are_shuffled_evenly():
    image = np.arange(4, dtype=np.uint8).reshape(2, 2, 1).repeat(3, 0).repeat(5, 1).repeat(3, 2)
    results = draws_of(T.RandomGridShuffle((2, 2), 1), image, 1200)
    orders = results[:, ::3, ::5]
    assert_array_equal(results, orders.repeat(3, 1).repeat(5, 2))
    assert_allclose(np.unique(orders, axis=0, return_counts=True)[1], [50] * 24, atol=26)


def test_uneven_tiles_lose_no_pixel():
    image = np.arange(11 * 14, dtype=np.uint8).reshape(11, 14, 1)
    for grid in [(3, 4), (20, 3)]:
        result = run(T.RandomGridShuffle(grid, 1), image)
        assert (result != image).any()
        assert_array_equal(np.sort(result, None), image.ravel())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: T.RandomRotation(-5), "degrees.*-5"),
        (lambda: T.RandomRotation(5, "lanczos"), "interpolation.*lanczos"),
        (lambda: T.RandomRotation(5, center=(1,)), "center"),
        (lambda: T.RandomAffine(0, translate=(2, 0)), "translate.*2"),
        (lambda: T.RandomAffine(0, scale=(0, 1)), "scale"),
        (lambda: T.RandomAffine(0, shear=(1, 2, 3)), "shear"),
        (lambda: T.RandomPerspective(1.5), "distortion_scale.*1.5"),
        (lambda: T.ElasticTransform(sigma=-1), "sigma.*-1"),
        (lambda: T.Affine(translate_px=1, translate_percent=0.1), "not both"),
        (lambda: T.Affine(translate_px=0.5), "translate_px.*0.5"),
        (lambda: T.Affine(scale={"z": 1}), "keys of scale"),
        (lambda: T.Affine(scale={"x": 2}, keep_ratio=True), "keep_ratio"),
        (lambda: T.Affine(rotate_method="ellipse"), "ellipse"),
        (lambda: T.Affine(border_mode=5), "border_mode.*5"),
        (lambda: T.Affine(mask_interpolation=1), "mask_interpolation"),
        (lambda: T.OpticalDistortion(mode="prism"), "prism"),
        (lambda: T.ThinPlateSpline(num_control_points=1), "num_control_points.*1"),
        (lambda: T.GridDistortion(distort_limit=2), "distort_limit.*2"),
        (lambda: T.RandomGridShuffle((3,)), "grid"),
        (lambda: T.RandomRotation(5, fill=(1, 2))(picture(9, 9)), "fill has 2 values"),
    ],
)
def test_impossible_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()
