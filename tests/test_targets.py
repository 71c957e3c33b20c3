"""Masks, boxes, keypoints and second pictures follow the image."""

import contextlib
import io
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import stoker
from annotated import assert_targets_follow, scene, transformed
from loading import first_batch
from samples import MEAN, STD, encode, npy, oriented, picture, pillow_decode, write_shard
from stoker import transforms as T

FLIP = T.RandomHorizontalFlip(1)


def palette_png(mask):
    image = Image.fromarray(mask, "P")
    image.putpalette(np.random.default_rng(0).integers(0, 256, 768, np.uint8).tobytes())
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    "transform",
    [
        T.RandomResizedCrop(80, scale=(0.3, 1)),
        T.Resize((50, 200), "bicubic"),
        T.RandomCrop(70, padding=9),
        T.CenterCrop((120, 90)),
        T.Pad((3, -20, 5, 7)),
        T.Compose([T.RandomHorizontalFlip(), T.RandomVerticalFlip()]),
        T.RandomResize(60, 150),
        T.RandomShortestSize([60, 90], 110),
        T.ScaleJitter((128, 128), (0.5, 2)),
        T.LongestMaxSize([64, 200]),
        T.LetterBox((100, 60), position="random"),
        T.RandomZoomOut(),
        T.RandomOrder([T.RandomCrop(70), T.Resize(90), T.RandomApply([T.Pad(4)])]),
        T.Compose([T.Resize(70), T.Lambda(np.copy, geometric=False), T.RandomCrop(60)]),
    ],
    ids=repr,
)
def test_targets_follow(transform):
    assert_targets_follow(transform)


def test_a_palette_mask_keeps_its_numbers_and_gets_its_own_fill(tmp_path):
    mask = np.random.default_rng(0).integers(0, 21, (40, 60), np.uint8)
    members = {"jpg": encode(picture(40, 60)), "seg.png": palette_png(mask)}
    data = stoker.open(write_shard(tmp_path / "a.tar", {"a": members, "b": members}))
    steps = [T.Resize((33, 47), "lanczos"), T.Pad(2, {"image": 124, "mask": 255}), T.Pad(1, 7)]
    transform = T.Compose([*steps, T.ToTensor(), T.Normalize(MEAN, STD)])
    options = {"fields": ("jpg", "seg.png"), "targets": {"seg.png": "mask"}, "dtype": "float16"}
    images, masks = first_batch(data, 2, transform=transform, **options)
    resized = np.asarray(Image.fromarray(mask).resize((47, 33), Image.Resampling.NEAREST))
    assert masks.dtype == np.uint8
    assert_array_equal(masks, [np.pad(np.pad(resized, 2, constant_values=255), 1)] * 2)
    assert_array_equal(images[0], transform(pillow_decode(members["jpg"])).astype(np.float16))


@pytest.mark.parametrize(
    ("stored", "given"),
    [(bool, "uint8"), ("uint16", "uint16"), ("int8", "int32"), ("int64", "int32"), ("f8", "f4")],
)
@pytest.mark.parametrize("storage", ["array", "list", "npy"])
def test_masks_of_any_dtype(tmp_path, storage, stored, given):
    masks = np.random.default_rng(1).integers(-3, 70000, (2, 9, 12)).astype(stored)
    images = np.stack([picture(9, 12)] * 2)
    if storage == "npy":
        samples = {f"{i}": {"png": encode(images[i], "PNG"), "npy": npy(masks[i])} for i in (0, 1)}
        data, name = stoker.open(write_shard(tmp_path / "a.tar", samples)), "npy"
    elif storage == "list":
        columns = {"image": [*images, picture(3, 3)], "mask": [*masks, masks[0, :3, :3]]}
        data, name = stoker.open(columns), "mask"
    else:
        data, name = stoker.open({"image": images, "mask": masks}), "mask"
    fill = -100 if given == "int32" else 1
    transform = T.Compose([T.Resize((18, 24)), FLIP, T.Pad(1, {"mask": fill})])
    (result,) = first_batch(data, 2, fields=(name,), transform=transform, targets={name: "mask"})
    doubled = masks.astype(given).repeat(2, 1).repeat(2, 2)[:, :, ::-1]
    assert result.dtype == given
    assert_array_equal(result, np.pad(doubled, ((0, 0), (1, 1), (1, 1)), constant_values=fill))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32", "float32"])
def test_the_masks_of_boxes_are_counted_and_filled_with_zeros(dtype):
    planes = np.arange(1, 61, dtype=dtype).reshape(3, 4, 5)
    boxes = [[0, 0, 5, 4], [9, 9, 10, 10], [1, 1, 2, 2]]
    options = {"targets": {"planes": "masks"}, "image": picture(4, 5), "boxes": boxes}
    (result,) = transformed(T.Pad(1, {"mask": 255}), planes=planes, **options)
    assert_array_equal(result["planes"], np.pad(planes[::2], [(0, 0), (1, 1), (1, 1)]), strict=True)
    with pytest.raises(stoker.BadSampleError, match="2 masks for 3 boxes"):
        transformed(FLIP, planes=planes[:2], **options)
    with pytest.raises(stoker.BadSampleError, match="0 masks for 1 boxes"):
        transformed(FLIP, planes=planes[:0], **options | {"boxes": boxes[:1]})
    (result,) = transformed(T.Pad(1), planes=[], **options | {"boxes": []})
    assert result["planes"].shape == (0, 6, 7)


def test_a_mask_with_its_channels_first_is_told_so():
    with pytest.raises(stoker.BadSampleError, match="move them last"):
        transformed(FLIP, image=picture(8, 10), mask=np.ones((1, 8, 10), np.uint8))


def test_a_fill_that_a_mask_cannot_hold_is_an_error():
    with pytest.raises(ValueError, match="from 0 to 255, not -1"):
        transformed(T.Pad(1, {"mask": -1}), **scene())


def test_a_mask_describes_the_upright_image(tmp_path):
    turned = oriented(picture(20, 30), 6)
    mask = picture(30, 20, channels=1)
    samples = {
        "good": {"jpg": turned, "seg.png": encode(mask, "PNG")},
        "bad": {"jpg": turned, "seg.png": encode(mask.transpose(1, 0, 2), "PNG")},
    }
    data = stoker.open(write_shard(tmp_path / "a.tar", samples))
    options = {"fields": ("seg.png",), "targets": {"seg.png": "mask"}, "transform": FLIP}
    with pytest.raises(stoker.BadSampleError, match=r"'seg.png' of sample 'bad'.*20x30.*30x20"):
        first_batch(data, 2, **options)
    ((kept,),) = first_batch(data, 2, on_error="skip", **options)
    assert_array_equal(kept, mask[:, ::-1, 0])


def test_boxes_that_leave_are_dropped_with_all_that_is_theirs():
    boxes = [[[0, 0, 4, 4], [8, 8, 14, 30], [12, 12, 12, 15]], [], [[11, 11, 13, 13]]]
    columns = {
        "image": [picture(30, 30)] * 3,
        "boxes": boxes,
        "labels": [[7, 8, 9], [], [5]],
        "names": [["a", "b", "c"], [], ["d"]],
        "joints": [np.full((len(each), 2, 3), 11) for each in boxes],
        "planes": [np.arange(len(each))[:, None, None] + np.ones((30, 30), int) for each in boxes],
    }
    targets = {"boxes": "boxes", "names": "labels", "joints": "keypoints", "planes": "masks"}
    batch = first_batch(stoker.open(columns), 3, transform=T.CenterCrop(10), targets=targets)
    assert [each.tolist() for each in batch["boxes"]] == [[[0, 0, 4, 10]], [], [[1, 1, 3, 3]]]
    assert [each.tolist() for each in batch["labels"]] == [[8], [], [5]]
    assert {each.dtype.name for each in batch["labels"]} == {"int64"}
    assert [list(each) for each in batch["names"]] == [["b"], [], ["d"]]
    assert [each.shape for each in batch["joints"]] == [(1, 2, 3), (0, 2, 3), (1, 2, 3)]
    assert [each.shape for each in batch["planes"]] == [(1, 10, 10), (0, 10, 10), (1, 10, 10)]
    assert (batch["planes"][0] == 2).all()

    options = {"transform": T.CenterCrop(10), "targets": targets}
    (labels,) = first_batch(stoker.open(columns), 3, fields=("labels",), **options)
    assert [each.tolist() for each in labels] == [[8], [], [5]]
    del targets["names"]
    with pytest.raises(ValueError, match="'names' has an item for each box"):
        first_batch(stoker.open(columns), 3, **options)


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        (stoker.Boxes(), [10, 4, 20, 12], [40, 8, 60, 24]),
        (stoker.Boxes("xywh"), [10, 4, 10, 8], [40, 8, 20, 16]),
        (stoker.Boxes("cxcywh"), [15, 8, 10, 8], [50, 16, 20, 16]),
        (stoker.Boxes("cxcywh", relative=True), [0.375, 0.4, 0.25, 0.4], [0.625, 0.4, 0.25, 0.4]),
    ],
)
def test_box_formats(kind, given, expected):
    transform = T.Compose([T.Resize((40, 80)), FLIP])
    (result,) = transformed(
        transform, targets={"boxes": kind}, image=picture(20, 40), boxes=[given]
    )
    assert_allclose(result["boxes"], [expected], rtol=1e-6)


def test_targets_in_a_tar_and_bad_ones(tmp_path, caplog):
    def sample(boxes, labels):
        text = boxes if isinstance(boxes, bytes) else json.dumps(boxes).encode()
        return {"jpg": encode(picture(20, 40)), "boxes.json": text, "labels.npy": npy(labels)}

    samples = {
        "good": sample([[1, 2, 3, 4]], [5]),
        "none": sample([], np.zeros(0, int)),
        "torn": sample(b"[[1, 2", [5]),
        "sizes": sample([[10, 10, 3, 4]], [5]),
        "shares": sample([[0.1, 0.2, 0.5, 1]], [5]),
        "short": sample([[1, 2, 3]], [5]),
        "uneven": sample([[1, 2, 3, 4]], [5, 6]),
    }
    data = stoker.open(write_shard(tmp_path / "a.tar", samples))
    options = {"targets": {"boxes.json": "boxes"}, "transform": FLIP, "on_error": "skip"}
    boxes, labels = first_batch(data, 7, fields=("boxes.json", "labels.npy"), **options)
    assert [each.tolist() for each in boxes] == [[[37, 2, 39, 4]], []]
    assert [each.tolist() for each in labels] == [[5], []]
    for words in ("'torn'", 'Boxes("xywh")', "relative=True", "(count, 4)", "2 items for 1 boxes"):
        assert words in caplog.text


def test_keypoints_swap_in_a_mirror_and_lose_visibility_outside():
    points = [[12, 11, 2], [17, 13, 1], [2, 12, 2], [0, 0, 0]]
    targets = {"keypoints": stoker.Keypoints(mirrored=[1, 0, 2, 3])}
    sample = {"image": picture(30, 30), "keypoints": points}
    (result,) = transformed(T.Compose([T.CenterCrop(10), FLIP]), targets=targets, **sample)
    assert result["keypoints"].tolist() == [[2, 3, 1], [7, 1, 2], [17, 2, 0], [0, 0, 0]]
    twice = T.Compose([FLIP, T.RandomVerticalFlip(1)])
    (result,) = transformed(twice, targets=targets, **sample)
    assert result["keypoints"][0].tolist() == [17, 18, 2]


def test_a_second_picture_takes_the_same_draws(tmp_path):
    samples = {
        f"{i}": dict.fromkeys(("left.jpg", "right.jpg"), encode(picture(200, 260, i), quality=95))
        for i in range(20)
    }
    data = stoker.open(write_shard(tmp_path / "a.tar", samples))
    transform = T.Compose([T.RandomResizedCrop(32), T.RandomHorizontalFlip(), T.ToTensor()])
    options = {"fields": ("left.jpg", "right.jpg"), "targets": {"right.jpg": "image"}}
    with stoker.Loader(data, 20, transform=transform, **options) as loader:
        for _ in range(2):
            ((left, right),) = loader
            assert_array_equal(left, right)
            assert loader.stats()["surveyed"] == 40


def test_a_draft_leaves_targets_as_they_are():
    sample = scene(640, 800)
    sample["image"] = encode(sample["image"])
    data = stoker.open({name: [value] * 4 for name, value in sample.items()})
    targets = {"mask": "mask", "boxes": "boxes", "keypoints": "keypoints"}
    options = {"transform": T.RandomResizedCrop(32, (0.5, 1)), "targets": targets}
    plain, drafted = (first_batch(data, 4, draft=draft, **options) for draft in (False, True))
    assert (plain["image"] != drafted["image"]).any()
    for name in targets:
        np.testing.assert_equal(list(plain[name]), list(drafted[name]))


def test_iou_crop_keeps_the_boxes_whose_centres_it_holds():
    sample = scene()
    sample["keypoints"][:, 2] = 1
    crop = T.Compose([FLIP, T.RandomIoUCrop(sampler_options=[0.3])])
    results = transformed(crop, 100, **sample)
    for result in results:
        height, width, _ = result["image"].shape
        assert 0.5 <= width / height <= 2
        assert result["labels"].tolist() == (np.flatnonzero(result["keypoints"][:, 2]) + 1).tolist()
        shared = (result["boxes"][:, 2:] - result["boxes"][:, :2]).prod(1)
        whole = (sample["boxes"][:, 2:] - sample["boxes"][:, :2]).prod(1)[result["labels"] - 1]
        assert (shared / (width * height + whole - shared)).max() >= 0.3
    assert len({result["image"].shape for result in results}) > 50
    (bare,) = transformed(crop, image=sample["image"], boxes=np.zeros((0, 4)))
    assert bare["image"].shape == sample["image"].shape


def test_small_boxes_can_be_dropped():
    boxes = [[0, 0, 8, 8], [0, 0, 3, 20], [0, 0, 20, 20]]
    transform = T.Compose([T.Resize(15), T.SanitizeBoundingBoxes(2, 20)])
    (result,) = transformed(transform, image=picture(30, 30), boxes=boxes, labels=[1, 2, 3])
    assert result["labels"].tolist() == [3]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fields": ("image", "boxes"), "transform": FLIP}, "'boxes' would no longer match"),
        ({"fields": ("image", "keypoints"), "transform": FLIP}, "'keypoints': 'keypoints'"),
        ({"transform": np.fliplr, "targets": {"mask": "mask"}}, "geometric=False"),
        ({"fields": ("image",), "transform": T.RandomIoUCrop()}, "needs boxes"),
        ({"targets": {"labels": "labels"}}, "no target is the boxes"),
        ({"targets": {"mask": "segmentation"}}, "not 'segmentation'"),
        ({"targets": {"depth": "mask"}}, "no field 'depth'"),
        ({"targets": {"keypoints": "boxes"}}, r"row 0 of column 'keypoints'.*\(count, 4\)"),
        (
            {"targets": {"mask": "mask"}, "transform": T.Lambda(lambda x: x[1:], geometric=False)},
            "changed the image's size",
        ),
    ],
)
def test_misalignment_is_refused(options, words):
    data = stoker.open({name: [value] for name, value in scene().items()})
    with pytest.raises(ValueError, match=words):
        first_batch(data, 1, **options)


@pytest.mark.parametrize("stored", ["stacked", "listed", "members"])
def test_an_undeclared_array_of_the_images_size_is_refused_however_it_is_stored(tmp_path, stored):
    def open_with(depth):
        file = encode(picture(6, 8))
        if stored == "members":
            members = {"a": {"jpg": file, "depth.npy": npy(depth)}}
            return stoker.open(write_shard(tmp_path / f"{len(depth)}.tar", members))
        depths = depth[None] if stored == "stacked" else [depth, depth[1:]]
        return stoker.open({"image": [file] * len(depths), "depth": depths})

    with pytest.raises(ValueError, match=r"depth.*no longer match"):
        stoker.Loader(open_with(np.zeros((6, 8))), 1, transform=FLIP)
    assert first_batch(open_with(np.zeros((5, 8))), 1, transform=FLIP)


@pytest.mark.parametrize(
    ("name", "refused"), [("gt_boxes", True), ("bounding_box", True), ("box_scores", False)]
)
def test_more_names_of_boxes(name, refused):
    data = stoker.open({"image": picture(6, 8)[None], name: [[1, 1, 2, 2]]})
    with pytest.raises(ValueError, match="no longer") if refused else contextlib.nullcontext():
        stoker.Loader(data, 1, transform=FLIP)


def test_boxes_may_lie_by_columns_as_pandas_gives_them():
    boxes = [np.asfortranarray([[1, 1, 3, 3], [2, 2, 5, 4]]), np.asfortranarray([[0, 0, 2, 2]])]
    data = stoker.open({"image": [picture(6, 8)] * 2, "boxes": boxes})
    assert_array_equal(first_batch(data, 2, targets={"boxes": "boxes"})["boxes"][0], boxes[0])


def test_loose_labels_are_noticed_after_many_empty_images():
    counts = [0] * 300 + [2, 1]
    boxes, classes = ([[item] * count for count in counts] for item in ([1, 1, 2, 2], 7))
    data = stoker.open({"image": [picture(6, 8)] * 302, "boxes": boxes, "classes": classes})
    with pytest.raises(ValueError, match="'classes' has an item for each box"):
        stoker.Loader(data, 1, targets={"boxes": "boxes"})


@pytest.mark.parametrize(
    ("image", "mask", "message"),
    [
        (["a.png", np.nan], ["a.png"] * 2, "item 1 is nan"),
        (["a.png"] * 2, ["a.png", np.nan], "row 1 is nan"),
        (["a.png"] * 2, ["gone.png", "a.png"], "'gone.png' does not exist"),
        (["a.png"] * 2, ["grey.png", "a.png"], "save them all alike"),
    ],
)
def test_a_gap_in_a_list_of_paths_is_named(tmp_path, monkeypatch, image, mask, message):
    monkeypatch.chdir(tmp_path)
    for name, channels in (("a.png", 3), ("grey.png", 1)):
        (tmp_path / name).write_bytes(encode(picture(6, 8, channels=channels), "PNG"))
    data = stoker.open({"image": image, "mask": mask})
    with pytest.raises(ValueError, match=message):
        first_batch(data, 2, targets={"mask": "mask"}, transform=T.Resize((4, 4)))
