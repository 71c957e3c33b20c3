"""Pictures, classes and annotations in tables."""

import numpy as np
import pyarrow as pa
import pytest

import stoker
from samples import encode, photos, picture, pillow_decode
from stoker import transforms as T
from stoker._files import Files, Members
from table_files import (
    FORMATS,
    class_label,
    labelled_table,
    loaded,
    pictures,
    with_features,
    write_table,
)

PHOTOS = photos(6, 16, 24)
PIXELS = list(map(pillow_decode, PHOTOS))
FLIP = T.RandomHorizontalFlip(1)


def assert_pixels(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("kind", [*FORMATS, "memory"])
def test_pictures_and_classes(tmp_path, kind):
    table = labelled_table(PHOTOS)
    data = stoker.open(table if kind == "memory" else write_table(tmp_path / f"a.{kind}", table))
    assert (data.fields, data.classes) == (
        ("image", "label", "key", "index"),
        ["ant", "bee", "cat"],
    )
    assert_pixels([sample["image"] for sample in data], PIXELS)
    for batch in stoker.Loader(data, 4, shuffle=True):
        assert_pixels(batch["image"], [PIXELS[index] for index in batch["index"]])
        assert batch["label"].tolist() == (batch["index"] % 3).tolist()
    assert isinstance(data._source.columns["image"].storage, Members) == (
        kind in ("arrow", "arrows")
    )


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
@pytest.mark.parametrize("binary", [pa.binary(), pa.large_binary(), pa.binary_view()], ids=str)
def test_plain_bytes_are_pictures_by_their_columns_name(tmp_path, kind, binary):
    table = pa.table({"other": PHOTOS[:2] * 3, "jpg": pa.array(PHOTOS[:2] * 3, binary)})
    data = stoker.open(write_table(tmp_path / f"a.{kind}", table, 6))
    assert_pixels(loaded(data, "image"), PIXELS[:2] * 3)
    assert data[1]["other"] == PHOTOS[1]


def test_the_only_picture_and_the_only_class_get_the_usual_names():
    stored = pictures(PHOTOS[:2])
    table = pa.table({"img": stored, "speech": stored, "kind": [1, 0]})
    data = stoker.open(with_features(table, speech={"_type": "Audio"}, kind=class_label("a", "b")))
    batch = next(iter(stoker.Loader(data, 2)))
    assert (list(batch), data.classes) == (["image", "speech", "label", "key", "index"], ["a", "b"])
    assert batch["speech"][0] == {"bytes": PHOTOS[0], "path": None}
    assert_pixels(loaded(data, "img"), batch["image"])


def test_no_name_is_guessed_among_several():
    table = pa.table(
        {"left": pictures(PHOTOS[:1]), "right": pictures(PHOTOS[:1]), "a": [0], "b": [0]}
    )
    data = stoker.open(with_features(table, a=class_label("x"), b=class_label("y")))
    assert data.classes is None
    for name, message in {"image": "'left' or 'right'", "label": "'a' or 'b'"}.items():
        with pytest.raises(ValueError, match=message):
            loaded(data, name)


OBJECT = {"category": {**class_label("a", "b"), "num_classes": 2, "names_file": None, "id": None}}


@pytest.mark.parametrize(
    "feature",
    [[OBJECT], {"_type": "Sequence", "feature": OBJECT}, {"_type": "List", "feature": OBJECT}],
)
def test_class_names_within_lists_in_old_and_new_forms(feature):
    table = pa.table({"objects": [[{"category": 1}]]})
    assert stoker.open(with_features(table, objects=feature)).classes == ["a", "b"]


def test_plain_bytes_may_be_a_mask():
    mask = picture(*PIXELS[0].shape[:2], channels=1)
    data = stoker.open(pa.table({"image": PHOTOS[:1], "mask": [encode(mask, "PNG")]}))
    found = loaded(data, "mask", transform=FLIP, targets={"mask": "mask"})
    assert_pixels(found, [mask[:, ::-1, 0]])


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_a_second_picture_follows_as_a_mask(tmp_path, kind):
    masks = [picture(*pixels.shape[:2], channels=1) for pixels in PIXELS]
    table = labelled_table(PHOTOS).append_column(
        "annotation", pictures([encode(m, "PNG") for m in masks])
    )
    data = stoker.open(write_table(tmp_path / f"a.{kind}", table))
    with pytest.raises(ValueError, match="targets="):
        stoker.Loader(data, 2, transform=FLIP)
    found = loaded(data, "annotation", transform=FLIP, targets={"annotation": "mask"})
    assert_pixels(found, [mask[:, ::-1, 0] for mask in masks])


@pytest.mark.parametrize(
    "objects",
    [
        [{"bbox": [[1.0, 2, 3, 4]], "category": [7]}, {"bbox": [], "category": []}],
        [[{"bbox": [1.0, 2, 3, 4], "category": 7}], []],
    ],
)
def test_nested_boxes_follow_the_image(tmp_path, objects):
    table = labelled_table(PHOTOS[:2]).append_column("objects", [objects])
    data = stoker.open(write_table(tmp_path / "a.parquet", table))
    with pytest.raises(ValueError, match=r"objects\.bbox"):
        stoker.Loader(data, 2, transform=FLIP)
    targets = {"objects.bbox": stoker.Boxes("xywh"), "objects.category": "labels"}
    loader = stoker.Loader(data, 2, fields=("image", *targets), transform=FLIP, targets=targets)
    images, boxes, labels = next(iter(loader))
    assert [each.tolist() for each in boxes] == [[[images[0].shape[1] - 4, 2, 3, 4]], []]
    assert [each.tolist() for each in labels] == [[7], []]


@pytest.mark.parametrize("kind", ["parquet", "arrows", "memory"])
def test_rows_may_name_their_pictures(tmp_path, kind):
    (tmp_path / "pictures").mkdir()
    for number in (0, 1):
        (tmp_path / f"pictures/{number}.jpg").write_bytes(PHOTOS[number])
    names = ["pictures/0.jpg", str(tmp_path / "pictures/1.jpg")]

    def opened(values):
        if kind == "memory":
            return stoker.open(labelled_table(values), images=tmp_path)
        return stoker.open(write_table(tmp_path / f"a.{kind}", labelled_table(values)))

    only_names = opened(names)
    assert isinstance(only_names._source.columns["image"].storage, Files)
    assert_pixels(loaded(only_names, "image"), PIXELS[:2])
    mixed = opened([*names, PHOTOS[2], None, "missing.jpg"])
    assert_pixels([mixed[row]["image"] for row in range(3)], PIXELS[:3])
    for row, message in {3: "null", 4: "no file"}.items():
        with pytest.raises(stoker.BadSampleError, match=message):
            mixed[row]


def test_a_name_reaches_nothing_outside_the_dataset(tmp_path):
    private, folder = tmp_path / "data-private", tmp_path / "data"
    private.mkdir()
    (private / "a.jpg").write_bytes(PHOTOS[0])
    names = ["../data-private/a.jpg", str(private / "a.jpg"), "link", "links/a.jpg"]
    path = write_table(folder / "a.parquet", labelled_table(names))
    (folder / "link").symlink_to(private / "a.jpg")
    (folder / "links").symlink_to(private)
    for data in (stoker.open(path), stoker.open(labelled_table(names))):
        for row in range(len(names)):
            with pytest.raises(stoker.BadSampleError, match=r"outside the dataset.*images="):
                data[row]
    assert_pixels(loaded(stoker.open(path, images=private), "image"), PIXELS[:1] * 4)


def test_a_folder_of_pictures_says_that_it_has_a_hugging_face_split_too(tmp_path):
    write_table(tmp_path / "train-00000-of-00001.parquet", labelled_table(PHOTOS))
    (tmp_path / "a.jpg").write_bytes(PHOTOS[0])
    with pytest.warns(UserWarning, match=r"train-\*\.parquet opens its tables"):
        assert len(stoker.open(tmp_path)) == 1


def test_a_snapshot_of_links_opens_as_it_was_downloaded(tmp_path):
    repository = tmp_path / "datasets--some--photos"
    snapshot = repository / "snapshots/0123abcd"
    (snapshot / "data").mkdir(parents=True)
    for number, values in enumerate((PHOTOS[:2], ["figure.jpg"])):
        blob = write_table(tmp_path / "new.parquet", labelled_table(values))
        (repository / "blobs").mkdir(exist_ok=True)
        blob.rename(repository / f"blobs/{number}")
        (snapshot / f"data/train-0000{number}-of-00002.parquet").symlink_to(
            f"../../../blobs/{number}"
        )
    (repository / "blobs/2").write_bytes(PHOTOS[2])
    (snapshot / "figure.jpg").symlink_to("../../blobs/2")
    (snapshot / "README.md").write_text("![](figure.jpg)")
    data = stoker.open(snapshot)
    assert_pixels(loaded(data, "image"), PIXELS[:3])
    assert (data[2]["key"], data.ignored) == (
        "data/train-00001-of-00002.parquet:0",
        {"md": 1, "jpg": 1},
    )


def test_the_fine_label_is_the_label_as_in_cifar_100():
    table = pa.table({"coarse_label": [0, 0, 0], "fine_label": [1, 0, 1]})
    classes = {"coarse_label": class_label("insect"), "fine_label": class_label("ant", "bee")}
    data = stoker.open(with_features(table, **classes))
    assert (loaded(data, "label"), data.classes) == ([1, 0, 1], ["ant", "bee"])
