"""COCO files, as its makers and other tools write them."""

import contextlib
import json
import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

import stoker
from coco_files import DOCUMENT, HEIGHT, WIDTH, document, write_coco, write_images, write_json
from loading import first_batch
from samples import encode, oriented, picture, pillow_decode
from stoker import transforms as T

FLIP = T.RandomHorizontalFlip(1)
NAMES = ("b.jpg", "empty.jpg", "a.jpg")


def listed(rows):
    return [each.tolist() for each in rows]


def test_a_sample_has_its_images_annotations(tmp_path):
    data = stoker.open(write_coco(tmp_path))
    assert data.classes == ["café", "dog"]
    first, empty, last = data
    assert (first["key"], first["image_id"], last["image_id"]) == ("b.jpg", 9, 0)
    assert_array_equal(first["image"], pillow_decode((tmp_path / "b.jpg").read_bytes()))
    assert_array_equal(first["boxes"], np.float32([[4, 3, 8, 5], [2, 1, 26.5, 10]]), strict=True)
    assert listed(first[name] for name in ("labels", "category_ids")) == [[1, 0], [18, 3]]
    assert listed(last[name] for name in ("area", "iscrowd")) == [[5.5], [1]]
    shapes = [empty[name].shape for name in ("boxes", "labels", "masks", "mask")]
    assert shapes == [(0, 4), (0,), (0, HEIGHT, WIDTH), (HEIGHT, WIDTH)]
    assert_equal(pickle.loads(pickle.dumps(data))[0], first)


def test_annotations_follow_without_being_declared(tmp_path):
    data = stoker.open(write_coco(tmp_path))
    batch = first_batch(data, 3, transform=T.Compose([T.CenterCrop((20, 10)), FLIP]))
    assert list(batch) == [
        *("image", "boxes", "labels", "category_ids", "area", "iscrowd", "image_id"),
        *("key", "index"),
    ]
    assert listed(batch["boxes"]) == [[[0, 1, 10, 10]], [], []]
    assert listed(batch["category_ids"]) == [[3], [], []]
    assert batch["image_id"].tolist() == [9, 4, 0]


@pytest.mark.parametrize(
    "targets", [{"boxes": stoker.Boxes("xywh")}, {"mask": "image"}, {"masks": "mask"}]
)
def test_targets_cannot_be_misdeclared(tmp_path, targets):
    with pytest.raises(ValueError, match="without converting"):
        stoker.Loader(stoker.open(write_coco(tmp_path)), 1, targets=targets)


def quoted(value):
    if isinstance(value, dict):
        return {name: quoted(each) for name, each in value.items()}
    return list(map(quoted, value)) if isinstance(value, list) else str(value)


def edited(section, position, **changes):
    content = document()
    entry = content[section][position]
    entry.update(changes)
    for name in [name for name, value in changes.items() if value is ...]:
        del entry[name]
    return content


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (DOCUMENT, "utf-8-sig"),
        (DOCUMENT, "utf-16"),
        (quoted(DOCUMENT), "utf-8"),
        (json.loads(json.dumps(DOCUMENT), parse_int=float), "utf-8"),
        (edited("annotations", 0, id=2, image_id="9", area=..., iscrowd=...), "utf-8"),
        (edited("annotations", 0, id=..., area=None, iscrowd=False), "utf-8"),
        (edited("annotations", 0, segmentation=[4, 3, 8, 3, 8, 5, 4, 5]), "utf-8"),
        (edited("annotations", 0, segmentation=[[4, 3], [8, 3], [8, 5], [4, 5]]), "utf-8"),
        (edited("annotations", 0, segmentation=[[], [[4, 3], [8, 3], [8, 5], [4, 5]]]), "utf-8"),
        (edited("images", 0, file_name=".\\b.jpg"), "utf-8"),
        (DOCUMENT | {"images": DOCUMENT["images"] * 2}, "utf-8"),
    ],
)
def test_other_spellings_give_the_same_samples(tmp_path, content, encoding):
    plain = stoker.open(write_coco(tmp_path / "plain"))
    data = stoker.open(write_coco(tmp_path / "other", content, encoding))
    assert_equal(list(data), list(plain))
    assert data.classes == plain.classes


def test_ids_may_be_names(tmp_path):
    content = document()
    content["images"][2]["id"] = content["annotations"][1]["image_id"] = "007"
    content["categories"][1]["id"] = "zebra"
    for entry in content["annotations"][1:]:
        entry["category_id"] = "zebra"
    for _ in range(2):
        batch = first_batch(stoker.open(write_coco(tmp_path, content)), 3)
        assert batch["image_id"] == [9, 4, "007"]
        assert listed(batch["labels"]) == [[0, 1], [], [1]]
        assert listed(batch["category_ids"]) == [["18", "zebra"], [], ["zebra"]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (DOCUMENT["annotations"], "a list of results"),
        ([{"data": {"image": "a.jpg"}}], "not in COCO's format"),
        ({"images": []}, "empty"),
        ({"images": {"a": 1}}, '"images" must be a list'),
        ({"images": ["a.jpg"]}, r"images\[0\] must be an object"),
        (edited("images", 1, id=9), "'b.jpg' and 'empty.jpg', have the id 9"),
        (edited("images", 1, file_name=...), r'images\[1\] \(id 4\): it has no "file_name"'),
        (edited("images", 1, width=20.5), "whole number of pixels"),
        (edited("categories", 1, id="18"), "two categories"),
        (edited("annotations", 2, image_id=5), r'annotations\[2\].*5; unpaired="skip"'),
        (edited("annotations", 2, category_id=0), "category_id, 0"),
        (edited("annotations", 2, bbox=...), 'no "bbox"'),
        (edited("annotations", 2, bbox=[1, 2, 3]), "left, top, width and height"),
        (edited("annotations", 2, bbox="1234"), "list of numbers"),
        (edited("annotations", 2, area="1,5"), "must be a number, not '1,5'"),
        (edited("annotations", 2, iscrowd="maybe"), "0 or 1"),
        (edited("annotations", 2, segmentation="mask.png"), "list of polygons"),
        (edited("annotations", 2, segmentation={"counts": [1]}), '"size" and "counts"'),
        (edited("annotations", 2, segments_info=[]), "panoptic"),
        (edited("annotations", 2, keypoints=[1, 2, 2, 4]), "4 numbers"),
    ],
)
def test_what_is_ambiguous_is_explained(tmp_path, content, words):
    with pytest.raises(ValueError, match=f"coco.json: .*{words}"):
        stoker.open(write_json(tmp_path / "coco.json", content))


def test_files_that_are_not_json_are_explained(tmp_path):
    with pytest.raises(ValueError, match="save it as UTF-8"):
        stoker.open(write_coco(tmp_path, encoding="cp1252"))
    (tmp_path / "coco.json").write_text('{"images": [')
    with pytest.raises(ValueError, match=r"not valid JSON.*line 1"):
        stoker.open(tmp_path / "coco.json")
    with pytest.raises(ValueError, match="opened alone"):
        stoker.open([tmp_path / "coco.json"] * 2)
    with pytest.raises(ValueError, match="images= goes with"):
        stoker.open(tmp_path, images=tmp_path)


def test_what_is_doubtful_is_warned_of(tmp_path):
    with pytest.warns(UserWarning, match='1 of the 3 annotations have no "segmentation"'):
        data = stoker.open(write_coco(tmp_path, edited("annotations", 0, segmentation=[])))
    assert data[0]["masks"].sum((1, 2)).tolist() == [0, 90]
    with pytest.warns(UserWarning, match=r"'a\.jpg' is listed under 2 ids"):
        stoker.open(write_coco(tmp_path, edited("images", 0, file_name="a.jpg")))


def test_annotations_of_unlisted_images_can_be_skipped(tmp_path):
    path = write_coco(tmp_path, DOCUMENT | {"images": DOCUMENT["images"][1:]})
    assert [len(sample["boxes"]) for sample in stoker.open(path, unpaired="skip")] == [0, 1]
    with pytest.raises(ValueError, match="unpaired"):
        stoker.open(path)


def test_a_file_without_annotations_has_no_boxes(tmp_path):
    with pytest.warns(UserWarning, match='no "annotations"'):
        data = stoker.open(write_coco(tmp_path, {"images": DOCUMENT["images"]}))
    assert [each.shape for each in first_batch(data, 3, transform=FLIP)["boxes"]] == [(0, 4)] * 3
    with pytest.raises(ValueError, match='no annotation has a "segmentation"'):
        stoker.Loader(data, 1, fields=("mask",))


def named(pattern):
    content = document()
    for number, image in enumerate(content["images"]):
        image["file_name"] = pattern.format(name=image["file_name"], number=number)
    return content


@pytest.mark.parametrize(
    ("path", "folder", "pattern"),
    [
        ("annotations/instances_val2017.json", "val2017", "{name}"),
        ("annotations/person_keypoints_val2017.json", "images/val2017", "{name}"),
        ("annotations/instances_default.json", "images", "{name}"),
        ("train/_annotations.coco.json", "train", "{name}"),
        ("labels.json", "data", "{name}"),
        ("result.json", "images", "images\\{name}"),
        ("result.json", "images", "/data/upload/{number}/{name}"),
        ("result.json", "images", "../../media/{name}"),
        ("result.json", "images", "C:\\Users\\me\\{name}"),
    ],
)
def test_images_are_found(tmp_path, path, folder, pattern):
    root = tmp_path / "dataset"
    write_images(root / folder)
    path = write_json(root / path, named(pattern))
    for images in (None, root / folder):
        image = stoker.open(path, images=images)[2]["image"]
        assert_array_equal(image, pillow_decode((root / folder / "a.jpg").read_bytes()))


def test_images_are_not_guessed(tmp_path):
    path = write_json(tmp_path / "annotations" / "instances_val.json", DOCUMENT)
    with pytest.raises(FileNotFoundError, match=r"such as 'b\.jpg'.*images="):
        stoker.open(path)
    write_images(tmp_path / "val")
    write_images(tmp_path / "images")
    with pytest.raises(ValueError, match=r"images/ or in .*val/"):
        stoker.open(path)
    with pytest.raises(FileNotFoundError, match="not a folder"):
        stoker.open(path, images=tmp_path / "vla")
    with pytest.raises(FileNotFoundError, match="are not in"):
        stoker.open(write_json(path, named("{number}/a.jpg")), images=tmp_path / "val")


@pytest.mark.parametrize("name", ["../other.jpg", "..\\other.jpg", "x/../../other.jpg", None])
def test_a_name_cannot_leave_the_folder(tmp_path, name):
    write_images(tmp_path, ["other.jpg", *(f"images/{each}" for each in NAMES)])
    content = edited("images", 1, file_name=name or str(tmp_path / "other.jpg"))
    with pytest.raises(ValueError, match="leads outside"):
        stoker.open(write_json(tmp_path / "coco.json", content), images=tmp_path / "images")


def test_an_image_of_another_size_is_a_bad_sample(tmp_path):
    data = stoker.open(write_coco(tmp_path))
    (tmp_path / "b.jpg").write_bytes(oriented(picture(HEIGHT, WIDTH), 6))
    (tmp_path / "a.jpg").write_bytes(encode(picture(HEIGHT // 2, WIDTH // 2)))
    with pytest.raises(stoker.BadSampleError, match=r"b\.jpg.*30x20.*20x30.*Loader exif=False"):
        first_batch(data, 3, fields=("boxes",))
    with pytest.raises(stoker.BadSampleError, match=r"10x15.*20x30.*scale the annotations"):
        data[2]
    assert first_batch(data, 3, exif=False, on_error="skip")["key"] == ["b.jpg", "empty.jpg"]
    assert len(first_batch(data, 3, fields=("image", "image_id"))[0]) == 3


def test_only_masks_need_the_size(tmp_path):
    data = stoker.open(write_coco(tmp_path, edited("images", 0, width=...)))
    assert first_batch(data, 1, transform=FLIP)["boxes"][0][0].tolist() == [22, 3, 26, 5]
    with pytest.raises(stoker.BadSampleError, match="width and height"):
        first_batch(data, 1, fields=("mask",))


@pytest.mark.parametrize(
    "names",
    [
        ["left_eye", "nose", "right_eye"],
        ["LEye", "Nose", "REye"],
        ["eye-l", "left-over", "eye-r"],
        ["Left Eye", "Nose", "rightEye"],
        ["lefteye", "nose", "righteye"],
        ["LHIP", "LIP", "RHIP"],
        ["frontleftpaw", "rump", "frontrightpaw"],
    ],
)
def test_keypoints_swap_by_their_names(tmp_path, names):
    content = edited("annotations", 2, keypoints=[3, 4, 2, 5, 6, 1, 0, 0, 0])
    content["categories"][1]["keypoints"] = names
    content["categories"][0]["keypoints"] = ["tail", names[2]]
    content["annotations"][0]["keypoints"] = [7, 8, 2, 9, 10, 2]
    data = stoker.open(write_coco(tmp_path, content))
    none = [0, 0, 0]
    assert data[0]["keypoints"][0].tolist() == [none, none, [9, 10, 2], [7, 8, 2]]
    for targets in (None, {"keypoints": "keypoints"}):
        (points,) = first_batch(data, 3, fields=("keypoints",), transform=FLIP, targets=targets)
        assert listed(points) == [
            [[[20, 10, 2], none, none, [22, 8, 2]], [none, [24, 6, 1], [26, 4, 2], none]],
            [],
            [[none] * 4],
        ]


def test_captions(tmp_path):
    captions = [{"image_id": 0, "caption": text} for text in ("Un café.", "Two\nlines")]
    data = stoker.open(
        write_coco(tmp_path, {"images": DOCUMENT["images"], "annotations": captions})
    )
    assert data.fields == ("image", "captions", "image_id", "key", "index")
    batch = first_batch(data, 3, transform=T.Compose([np.fliplr]))
    assert batch["captions"] == [[], [], ["Un café.", "Two\nlines"]]

    data = stoker.open(write_coco(tmp_path, edited("annotations", 2, caption="wide")))
    assert data[0]["captions"] == ["", "wide"]
    assert first_batch(data, 1, transform=T.CenterCrop((20, 10)))["captions"] == [["wide"]]


def test_the_index_is_cached_and_survives_a_move(tmp_path, monkeypatch):
    path = write_coco(tmp_path / "here")
    state = stoker.Loader(stoker.open(path), 1).state_dict()
    with monkeypatch.context() as patch:
        patch.delattr(json, "load")
        assert stoker.open(path)[0]["labels"].tolist() == [1, 0]
    path = shutil.move(path.parent, tmp_path / "there") / path.name
    stoker.Loader(stoker.open(path), 1).load_state_dict(state)
    data = stoker.open(write_json(path, edited("annotations", 2, category_id=18)))
    assert data[0]["labels"].tolist() == [1, 1]
    with pytest.raises(ValueError, match="the same data"):
        stoker.Loader(data, 1).load_state_dict(state)


def test_keypoints_mix_only_if_their_joints_agree(tmp_path):
    def part(*joints):
        content = edited("annotations", 2, keypoints=[3, 4, 2, 5, 6, 2])
        content["categories"][1]["keypoints"] = joints
        return stoker.open(write_coco(tmp_path / joints[0], content))

    assert "keypoints" in stoker.mix([part("head", "tail"), part("Head", "Tail")]).fields
    with pytest.raises(ValueError, match=r"joints are head, tail in one part.* tail, head in"):
        stoker.Loader(stoker.mix([part("head", "tail"), part("tail", "head")]), 1)


def test_a_missing_file_is_named_where_names_must_be_shortened(tmp_path):
    content = document()
    for image in content["images"]:
        image["file_name"] = f"../upload/{image['file_name']}"
    path = write_coco(tmp_path, content)
    (tmp_path / "a.jpg").unlink()
    with pytest.raises(FileNotFoundError, match=r"'a\.jpg' is not there"):
        stoker.open(path, images=tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sample: {"target": {"boxes": sample["boxes"]}}, "'target.boxes' would no longer"),
        (lambda sample: {"boxes": sample["boxes"][::-1]}, "order of the boxes"),
        (lambda sample: {"masks": sample["masks"][:1]}, "can only pass them on"),
        (lambda sample: {"boxes": sample["boxes"] * 0, "target": {"mask": [1, 0]}}, None),
    ],
)
def test_a_map_cannot_part_annotations_from_the_image(tmp_path, change, message):
    options = {
        "fields": ("image", "boxes", "masks", "target"),
        "map": lambda sample: sample | {"target": 0} | change(sample),
        "transform": FLIP,
    }
    with pytest.raises(ValueError, match=message) if message else contextlib.nullcontext():
        first_batch(stoker.open(write_coco(tmp_path)), 1, **options)
