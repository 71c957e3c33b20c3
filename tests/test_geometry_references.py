"""Warps against torchvision and Albumentations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from annotated import scene, transformed
from references import FILTERS, assert_same_distribution, draws_of, ramp, run, runs_natively
from samples import picture, to_pillow
from stoker import transforms as T

pytestmark = pytest.mark.full

IMAGE = picture(61, 84)
AFFINES = [
    {"degrees": (25, 25), "scale": (2, 2), "shear": (10, 10, 15, 15)},
    {"degrees": (-70, -70), "scale": (0.7, 0.7), "center": (20, 31), "fill": (9, 80, 200)},
    {"degrees": 0, "shear": (16.7, 16.7), "center": (0, 0), "fill": 128},
    {"degrees": 0, "scale": (1.37, 1.37)},
]


def seeded(transform):
    transform.set_random_seed(0)
    return transform


def drawn(transform, shape, name):
    transform(image=np.zeros(shape, np.uint8))
    return transform.params[name]


def their_map(transform, shape):
    return np.dstack([drawn(transform, shape, "map_x"), transform.params["map_y"]])


def our_maps(transform, shape, count):
    return draws_of(transform, ramp(*shape), count)[..., :2]


def moved(transform, shape, points, count):
    """Where each draw takes points that count from the image's corner."""
    sample = {"image": np.zeros((*shape, 3), np.uint8), "keypoints": np.array(points) - 0.5}
    return np.array([each["keypoints"] for each in transformed(transform, count, **sample)]) + 0.5


def on_tensor(torch, transform, image):
    return transform(torch.from_numpy(image).permute(2, 0, 1)).permute(1, 2, 0).numpy()


@pytest.mark.parametrize("interpolation", FILTERS)
@pytest.mark.parametrize("options", AFFINES)
def test_affine_pixels(torch, v2, interpolation, options):
    ours = T.RandomAffine(interpolation=interpolation, **options)
    theirs = v2.RandomAffine(interpolation=v2.InterpolationMode(interpolation), **options)
    tolerance = interpolation != "nearest"
    assert_allclose(run(ours, IMAGE) * 1.0, theirs(to_pillow(IMAGE)), atol=tolerance)
    floats = IMAGE.astype(np.float32)
    if interpolation == "bicubic":  # which torchvision refuses for tensors
        assert_allclose(run(ours, floats).clip(0, 255), run(ours, IMAGE) + 0.5, atol=0.7)
        return
    gaps = abs(run(ours, floats) - on_tensor(torch, theirs, floats))
    assert gaps.max() < 0.03 if tolerance else (gaps > 0).mean() < 0.02


@pytest.mark.parametrize("interpolation", FILTERS)
def test_perspective_pixels(torch, v2, interpolation):
    corners = [[0, 0], [83, 0], [83, 60], [0, 60]]
    ours = T.RandomPerspective(0.6, 1, interpolation, fill=50)
    mode = v2.InterpolationMode(interpolation)
    for image in [IMAGE] + [IMAGE.astype(np.float32)] * (interpolation != "bicubic"):
        for result in transformed(ours, 4, image=image, keypoints=np.array(corners) - 0.5):
            ends = (result["keypoints"] + 0.5).round().tolist()

            def theirs(given, ends=ends):
                return v2.functional.perspective(given, corners, ends, mode, fill=50)

            if image is IMAGE:
                expected, tolerance = np.array(theirs(to_pillow(image))), 1
            else:
                expected, tolerance = on_tensor(torch, theirs, image), 0.03
            assert (abs(result["image"] * 1.0 - expected) > tolerance).mean() < 0.002


@pytest.mark.parametrize(
    ("name", "options"),
    [("RandomAffine", options | {"fill": 0}) for options in AFFINES]
    + [("RandomRotation", {"degrees": (33, 33), "expand": expand}) for expand in (False, True)],
)
def test_targets_are_torchvisions(torch, v2, name, options):
    from torchvision import tv_tensors

    sample = scene()
    [ours] = transformed(getattr(T, name)(**options), **sample)
    size = {"canvas_size": sample["mask"].shape}
    _, mask, boxes, points = getattr(v2, name)(**options)(
        to_pillow(sample["image"]),
        tv_tensors.Mask(sample["mask"]),
        tv_tensors.BoundingBoxes(sample["boxes"], format="XYXY", **size),
        tv_tensors.KeyPoints(sample["keypoints"][:, :2] + 0.5, **size),
    )
    assert (ours["mask"] != mask.numpy()).mean() < 0.002
    tolerance = 1 if options.get("expand") else 1e-3
    assert_allclose(ours["boxes"], boxes.numpy()[ours["labels"] - 1], atol=tolerance)
    assert_allclose(ours["keypoints"][:, :2] + 0.5, points.numpy(), atol=tolerance)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RandomRotation", (40,)),
        ("RandomAffine", (20, (0.1, 0.3), (0.5, 1.5), (-5, 20, -10, 0))),
        ("RandomAffine", (0, (0.04, 0.04))),
        ("RandomPerspective", (0.5, 0.7)),
    ],
)
def test_torchvisions_distributions(torch, v2, name, arguments):
    from torchvision import tv_tensors

    points = [[0.0, 0], [40, 0], [40, 29], [0, 29]]
    theirs = getattr(v2, name)(*arguments)
    given = tv_tensors.KeyPoints(points, canvas_size=(30, 41))
    expected = np.array([theirs(given).numpy() for _ in range(400)])
    ours = moved(getattr(T, name)(*arguments), (30, 41), points, 1000)
    assert_same_distribution(ours.round(2), expected.round(2))


def test_torchvisions_instances_are_translated(v2):
    from torchvision import transforms as v1

    for module in (v1, v2):
        for name, arguments in [
            ("RandomRotation", (30, module.InterpolationMode.BILINEAR, True, (3, 4), 7)),
            (
                "RandomAffine",
                (9, (0.1, 0.2), (1, 2), 5, module.InterpolationMode.NEAREST, 7, (3, 4)),
            ),
            ("RandomPerspective", (0.3, 1)),
            ("ElasticTransform", (30.0, 4.0)),
        ]:
            theirs = T.Compose([getattr(module, name)(*arguments)])
            assert runs_natively(theirs)
            ours = T.Compose([getattr(T, name)(*arguments)])
            assert_array_equal(run(theirs, IMAGE), run(ours, IMAGE))


def field_statistics(fields, lags):
    """The deviation of x and of y, the correlations across and down, and the gain at the edge."""
    inner = fields[:, 24:-24, 24:-24]
    power = (inner**2).mean((0, 1, 2))
    across = (inner[:, :, lags[0] :] * inner[:, :, : -lags[0]] / power).mean()
    down = (inner[:, lags[1] :] * inner[:, : -lags[1]] / power).mean()
    return [*power**0.5, across, down, (fields[:, 24:-24, 3] ** 2 / power).mean() ** 0.5]


@pytest.mark.parametrize(
    ("alpha", "sigma"), [((50, 50), (5, 5)), ((9, 4), (1.4, 1.4)), ((20, 30), (2, 3))]
)
def test_elastic_field(torch, v2, alpha, sigma):
    shape, count = (120, 150), round(sigma[0] * sigma[1]) + 4
    theirs = v2.ElasticTransform(alpha, sigma)
    given = [torch.zeros(1, *shape)]
    expected = np.concatenate([theirs.make_params(given)["displacement"] for _ in range(count)])
    expected *= [shape[1] / 2, shape[0] / 2]
    ours = our_maps(T.ElasticTransform(alpha, sigma), shape, 200) - ramp(*shape)[..., :2]
    lags = [round(1.5 * each) for each in sigma]
    assert_allclose(field_statistics(ours, lags), field_statistics(expected, lags), rtol=0.07)


def test_elastic_pixels(torch, v2):
    """A ramp shows the field, but not where it leaves the image; there a flat image shows it."""
    ours = T.ElasticTransform(fill=(60, 70, 80))
    seen = run(T.ElasticTransform(), ramp(61, 84))
    covered = np.sqrt(seen[..., 2:]).clip(1e-9)
    sources = seen[..., :2] / covered**2
    for axis, side in enumerate((84, 61)):
        edge = np.where(sources[..., axis] < 1e-3, covered[..., 0] - 1, 0)
        edge += np.where(sources[..., axis] > side - 1 - 1e-3, 1 - covered[..., 0], 0)
        sources[..., axis] += edge
    field = torch.from_numpy((sources - ramp(61, 84)[..., :2]) / [42, 30.5]).float()[None]
    theirs = v2.functional.elastic(to_pillow(IMAGE), field, fill=[60, 70, 80])
    known = covered[..., 0] > 0.1
    known[np.ix_([0, 1, 2, -3, -2, -1], [0, 1, 2, -3, -2, -1])] = False
    assert (covered[known] < 0.9).sum() > 50
    assert abs(run(ours, IMAGE) * 1.0 - theirs)[known].max() <= 1


@pytest.mark.parametrize("border_mode", range(5))
@pytest.mark.parametrize("interpolation", range(3))
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Affine", {"scale": {"x": 0.7, "y": 1.2}, "rotate": 25, "shear": 10, "translate_px": 7}),
        ("Affine", {"rotate": -30, "translate_percent": 0.119, "fit_output": True}),
        ("OpticalDistortion", {"distort_limit": (0.3, 0.3)}),
        ("OpticalDistortion", {"distort_limit": (0.5, 0.5), "mode": "fisheye"}),
        ("GridDistortion", {"distort_limit": (0.23, 0.23), "normalized": False}),
        ("GridDistortion", {"num_steps": 10, "distort_limit": (0.2, 0.2)}),
    ],
)
def test_albumentations_pixels(albumentations, name, options, interpolation, border_mode):
    options = options | {"interpolation": interpolation, "border_mode": border_mode, "p": 1}
    options["fill"] = (10, 120, 250)
    theirs = getattr(albumentations, name)(**options)(image=IMAGE)["image"]
    gaps = abs(run(getattr(T, name)(**options), IMAGE) * 1.0 - theirs)
    # Halfway between two pixels, OpenCV's nearest is the even one.
    assert (gaps > 0).mean() < 0.02 if interpolation == 0 else gaps.max() <= 1


@pytest.mark.parametrize(
    "options",
    [
        {"scale": (0.5, 2), "rotate": (-20, 40), "shear": (-10, 20), "translate_px": (-1, 2)},
        {"scale": (0.5, 3), "balanced_scale": True, "keep_ratio": True},
        {"translate_percent": {"x": (-0.1, 0.1), "y": (0, 0.2)}},
    ],
)
def test_affine_distribution(albumentations, options):
    points = np.array([[0.0, 0], [40, 0], [40, 29], [7, 7]])
    theirs = seeded(albumentations.Affine(p=1, **options))
    matrices = np.array([drawn(theirs, (30, 41), "matrix") for _ in range(500)])
    expected = (np.c_[points, np.ones(4)] @ matrices.swapaxes(1, 2))[..., :2]
    ours = moved(T.Affine(p=1, **options), (30, 41), points + 0.5, 1000) - 0.5
    assert_same_distribution(
        *(np.c_[each, each[..., :1] - each[..., 1:]] for each in (ours, expected))
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("OpticalDistortion", {"distort_limit": 0.5, "mode": "fisheye"}),
        ("ThinPlateSpline", {}),
        ("ThinPlateSpline", {"scale_range": (0.5, 0.5), "num_control_points": 2}),
        ("GridDistortion", {}),
    ],
)
def test_distributions_of_maps(albumentations, name, options):
    shape = (30, 41)
    theirs = seeded(getattr(albumentations, name)(p=1, **options))
    expected = np.array([their_map(theirs, shape) for _ in range(300)]).clip(0, [40, 29])
    ours = our_maps(getattr(T, name)(p=1, border_mode="replicate", **options), shape, 1000)
    assert_same_distribution(ours[:, 4::10, 5::14], expected[:, 4::10, 5::14])


@pytest.mark.parametrize("count", [2, 4])
def test_spline_maps_are_of_albumentations_family(albumentations, count):
    """Their maps are linear in the moves of the control points, so enough of them span ours."""
    shape = (120, 160)
    theirs = seeded(albumentations.ThinPlateSpline((0.3, 0.3), count, p=1))
    basis = np.dstack([their_map(theirs, shape) - ramp(*shape)[..., :2] for _ in range(12)])
    for ours in draws_of(T.ThinPlateSpline((0.3, 0.3), count, p=1), ramp(*shape), 3):
        inside = ours[..., 2] > 1 - 1e-6
        field = (ours - ramp(*shape))[inside][:, :2]
        fitted = basis[inside] @ np.linalg.lstsq(basis[inside] * np.float64(1), field, 1e-5)[0]
        assert abs(field).max() > 2
        assert abs(fitted - field).max() < 0.002 * max(shape)


def test_grid_shuffle_distribution(albumentations):
    image = np.arange(11 * 14, dtype=np.uint8).reshape(11, 14, 1).repeat(3, 2)
    theirs = seeded(albumentations.RandomGridShuffle((3, 4), p=1))
    expected = np.array([theirs(image=image)["image"] for _ in range(500)])
    ours = draws_of(T.RandomGridShuffle((3, 4), 1), image, 1000)
    assert_same_distribution(ours[:, ::3, ::3, 0], expected[:, ::3, ::3, 0])
