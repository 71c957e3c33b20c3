"""Writes small COCO datasets."""

import copy
import json

from samples import encode, picture

HEIGHT, WIDTH = 20, 30
DOCUMENT = {
    "images": [
        {"id": 9, "file_name": "b.jpg", "height": HEIGHT, "width": WIDTH},
        {"id": 4, "file_name": "empty.jpg", "height": HEIGHT, "width": WIDTH},
        {"id": 0, "file_name": "a.jpg", "height": HEIGHT, "width": WIDTH},
    ],
    "categories": [{"id": 18, "name": "dog"}, {"id": 3, "name": "café"}],
    "annotations": [
        {
            "id": 1,
            "image_id": 9,
            "category_id": 18,
            "bbox": [4, 3, 4, 2],
            "area": 8,
            "iscrowd": 0,
            "segmentation": [[4, 3, 8, 3, 8, 5, 4, 5]],
        },
        {
            "id": 2,
            "image_id": 0,
            "category_id": 3,
            "bbox": [1, 18, 2, 2],
            "area": 5.5,
            "iscrowd": 1,
            "segmentation": {"size": [HEIGHT, WIDTH], "counts": [38, 5, 557]},
        },
        {
            "id": 3,
            "image_id": 9,
            "category_id": 3,
            "bbox": [2, 1, 24.5, 9],
            "area": 90,
            "iscrowd": 0,
            "segmentation": [[2, 1, 10, 1, 10, 10, 2, 10], [24, 1, 26, 1, 26, 10, 24, 10]],
        },
    ],
}


def document():
    return copy.deepcopy(DOCUMENT)


def write_images(folder, names=("b.jpg", "empty.jpg", "a.jpg")):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encode(picture(HEIGHT, WIDTH, seed)))


def write_json(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, ensure_ascii=False), encoding)
    return path


def write_coco(folder, content=DOCUMENT, encoding="utf-8"):
    write_images(folder)
    return write_json(folder / "coco.json", content, encoding)


def write_segmentations(folder, height, width, segmentations, classes=1):
    """One image, with an object of the last class for each segmentation."""
    (folder / "a.png").write_bytes(encode(picture(height, width, channels=1), "PNG"))
    common = {"image_id": 1, "category_id": classes - 1, "bbox": [0, 0, width, height]}
    content = {
        "images": [{"id": 1, "file_name": "a.png", "height": height, "width": width}],
        "categories": [{"id": number} for number in range(classes)],
        "annotations": [{**common, "segmentation": each} for each in segmentations],
    }
    return write_json(folder / "coco.json", content)
