"""Several datasets as one: their fields, labels and pixels."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import stoker
from coco_files import document, write_coco
from samples import encode, labelled_shard, photos, picture, write_shard
from stoker import transforms as T
from table_files import class_label, with_features

JPEGS = photos(6)


def whole(data, *fields, **options):
    return next(iter(stoker.Loader(data, len(data), fields=fields or None, **options)))


def class_folders(root, *names):
    for name, jpeg in zip(names, JPEGS, strict=False):
        (root / name).mkdir(parents=True)
        (root / name / "0.jpg").write_bytes(jpeg)
    return stoker.open(root)


@pytest.fixture
def kinds(tmp_path):
    pixels = np.stack([picture(20, 30, seed) for seed in range(2)])
    return [
        stoker.open(labelled_shard(tmp_path / "a.tar", JPEGS[:4])),
        class_folders(tmp_path / "folder", "cat", "dog", "eel"),
        stoker.open({"image": pixels, "label": np.array([7, 8], np.uint8)}),
    ]


def test_shards_folders_and_arrays_share_one_pooled_batch(kinds):
    options = {"transform": T.Resize((16, 16))}
    data = stoker.mix(kinds, labels="numbers")
    loader = stoker.Loader(data, 9, **options)
    (batch,) = loader
    alone = [whole(part, "image", "label", "key", "index", **options) for part in kinds]
    for name, values in zip(
        ("image", "label", "key", "index"), zip(*alone, strict=True), strict=True
    ):
        assert_array_equal(batch[name], np.concatenate(values))
    assert batch["part"].tolist() == [0] * 4 + [1] * 3 + [2] * 2
    assert batch["label"].dtype == np.int64
    assert not batch["image"].flags.owndata
    assert loader.stats()["pool_bytes"] >= batch["image"].nbytes
    assert data.classes is None
    assert data.fields == ("image", "label", "key", "index", "part")
    for sample, image in zip(
        pickle.loads(pickle.dumps(data)), whole(data, "image")[0], strict=True
    ):
        own = kinds[sample["part"]][sample["index"]]
        assert (sample["key"], sample["label"]) == (own["key"], own["label"])
        assert_array_equal(sample["image"], own["image"])
        assert_array_equal(image, own["image"])


def test_grey_arrays_become_rgb_beside_files(kinds):
    grey = stoker.open({"image": np.full((1, 4, 4), 9, np.uint8)})
    (images,) = whole(stoker.mix([grey, kinds[0]]), "image", transform=T.Resize((4, 4)))
    assert_array_equal(images[0], np.full((4, 4, 3), 9))


def test_entry_points_are_shared_with_unmixed_use(tmp_path):
    def surveyed(data):
        loader = stoker.Loader(data, 4, fields=["image"], transform=T.CenterCrop(16))
        list(loader)
        return loader.stats()["surveyed"]

    first, second = (
        stoker.open(labelled_shard(tmp_path / f"{count}.tar", photos(count, 220, 240)))
        for count in (3, 4)
    )
    assert surveyed(first) == 3
    assert surveyed(stoker.mix([second, first])) == 4
    assert surveyed(second) == 0


def test_classes_are_matched_by_name(tmp_path):
    folder = class_folders(tmp_path, "cat", "dog")
    rows = stoker.open({"image": JPEGS[:2], "label": ["dog", "ant"]})
    data = stoker.mix([folder, rows])
    assert data.classes == ["ant", "cat", "dog"]
    assert whole(data, "label")[0].tolist() == [1, 2, 2, 0]
    assert whole(stoker.mix([folder, rows], labels="numbers"), "label")[0].tolist() == [0, 1, 1, 0]
    mixed = whole(data, "image", "label", transform=T.Resize((4, 4)), batch_transform=T.MixUp())
    assert mixed[1].shape == (4, 3)


def test_unnamed_labels_are_merged_only_when_told(kinds, tmp_path):
    other = stoker.open(labelled_shard(tmp_path / "b.tar", JPEGS[:2]))
    for parts, fields in [(kinds[:2], ()), (kinds[::2], ["label"]), ([kinds[0], other], ["cls"])]:
        with pytest.raises(ValueError, match='labels="numbers"'):
            whole(stoker.mix(parts), *fields)
    halves = [kinds[0].subset([3, 1]), kinds[0].subset([1])]
    assert whole(stoker.mix(halves), "label")[0].tolist() == [3, 1, 1]
    heights = [stoker.open({"label": np.array([1.5], dtype)}) for dtype in ("f4", "f8")]
    assert whole(stoker.mix(heights), "label")[0].tolist() == [1.5, 1.5]


def test_subsets_and_nested_mixes_keep_each_index():
    a, b, c = (stoker.open({"x": np.arange(5) + start}) for start in (0, 10, 20))
    inner = stoker.mix([a.subset([4, 2]), b]).subset([3, 0, 1])
    batch = whole(stoker.mix([c.subset([]), inner, c.subset([1]), a.subset([0])]))
    assert batch["x"].tolist() == [11, 4, 2, 21, 0]
    assert batch["index"].tolist() == [1, 4, 2, 1, 0]
    assert batch["part"].tolist() == [1, 1, 1, 2, 3]


def test_fields_are_joined_or_refused_with_the_reason(tmp_path):
    shard = stoker.open(write_shard(tmp_path / "a.tar", {"k": {"txt": b"one", "json": b"1"}}))
    rows = stoker.open({"txt": ["two"], "json": np.ones((1, 2)), "extra": [{}], "part": [5]})
    data = stoker.mix([shard, rows])
    assert whole(data, "txt") == (["one", "two"],)
    assert whole(stoker.mix([rows, rows], part_field=None), "extra") == ([{}, {}],)
    large = [stoker.open({"id": np.array([2**62 + 1], dtype)}) for dtype in ("u8", "i8")]
    assert list(map(int, whole(stoker.mix(large), "id")[0])) == [2**62 + 1] * 2
    with pytest.raises(ValueError, match="json values in one part of the mix and float64"):
        whole(data, "json")
    with pytest.raises(ValueError, match=r"a\.tar lacks it"):
        whole(data, "extra")
    with pytest.raises(ValueError, match="part_field="):
        stoker.mix([rows, rows])
    with pytest.raises(TypeError, match="list of datasets"):
        stoker.mix(["a.tar"])


def test_targets_follow_the_image_in_every_part():
    def part(side, boxes):
        image = picture(side, side, side)
        columns = {"mask": image[None, :, :, 0], "boxes": boxes}
        return stoker.open({"image": [encode(image, "PNG")], **columns})

    data = stoker.mix(
        [part(8, np.array([[[0, 0, 2, 2]]])), part(12, [[[1, 1, 3, 3], [0, 0, 4, 4]]])]
    )
    options = {
        "transform": T.RandomHorizontalFlip(1),
        "targets": {"mask": "mask", "boxes": "boxes"},
    }
    images, masks, boxes = whole(data, "image", "mask", "boxes", **options)
    for image, mask in zip(images, masks, strict=True):
        assert_array_equal(image[:, :, 0], mask)
    assert [each.tolist() for each in boxes] == [[[6, 0, 8, 2]], [[9, 1, 11, 3], [8, 0, 12, 4]]]
    with pytest.raises(ValueError, match="would no longer match"):
        whole(data, "image", "mask", transform=T.RandomHorizontalFlip())


def test_a_bad_sample_is_named_in_its_own_part(kinds, tmp_path):
    broken = stoker.open(labelled_shard(tmp_path / "broken.tar", [JPEGS[0], b"junk"]))
    data = stoker.mix([kinds[1], broken])
    with pytest.raises(stoker.BadSampleError, match=r"'0001' in .*broken\.tar"):
        whole(data, "image")
    assert whole(data, "image", "part", on_error="skip")[1].tolist() == [0, 0, 0, 1]


def test_coco_files_mix_unless_their_categories_differ(tmp_path):
    renamed = document()
    renamed["categories"][0]["name"] = "wolf"
    first, second = (stoker.open(write_coco(tmp_path / name)) for name in "ab")
    other = stoker.open(write_coco(tmp_path / "c", renamed))
    fields = ("image", "boxes", "labels", "masks", "mask")
    options = {"transform": [T.CenterCrop(16), T.RandomHorizontalFlip(1)], "cache": "1MB"}
    mixed = whole(stoker.mix([first.subset([2]), second.subset([0, 1])]), *fields, **options)
    np.testing.assert_equal(mixed, whole(first.subset([2, 0, 1]), *fields, **options))
    np.testing.assert_equal(stoker.mix([first, second])[3], first[0] | {"part": 1})
    for name in ("labels", "mask"):
        with pytest.raises(ValueError, match="different classes"):
            whole(stoker.mix([first, other]), name)


@pytest.mark.parametrize("field", ["objects", "objects.category"])
def test_any_field_whose_classes_differ_is_refused(field):
    def part(*names):
        table = pa.table({"objects": [{"category": [names.index("cat")]}], "n": [1]})
        category = {"_type": "List", "feature": class_label(*names)}
        return stoker.open(with_features(table, objects={"category": category}))

    unlike = [part("cat", "dog"), part("dog", "cat")]
    with pytest.raises(ValueError, match=r"same classes for 'objects\.category'"):
        whole(stoker.mix(unlike), field)
    assert whole(stoker.mix(unlike), "n")[0].tolist() == [1, 1]
    assert len(whole(stoker.mix(unlike, labels="numbers"), field)[0]) == 2
    assert len(whole(stoker.mix([part("cat", "dog"), part("cat", "dog")]), field)[0]) == 2


@pytest.mark.parametrize("values", [["é", "b", "c", None], [b"a", b"", b"c", None]])
def test_a_null_in_one_part_does_not_keep_strings_apart(values):
    data = stoker.mix([stoker.open(pa.table({"x": part})) for part in (values[:2], values[2:])])
    assert whole(data, "x") == (values,)
    assert [sample["x"] for sample in data] == values
