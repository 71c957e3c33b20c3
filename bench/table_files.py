"""Writes photos as the files of a Hugging Face dataset."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROWS_A_FILE = 2560
# As `push_to_hub` has it for images.
ROWS_A_GROUP = 100


def import_datasets() -> Any:
    os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
    import datasets

    datasets.disable_progress_bars()
    return datasets


def _parts(samples: Iterator[Any]) -> Iterator[Any]:
    datasets = import_datasets()
    features = datasets.Features(image=datasets.Image(), label=datasets.Value("int64"))
    while some := list(itertools.islice(samples, ROWS_A_FILE)):
        images = [{"bytes": sample.read(), "path": sample.name} for sample in some]
        columns = {"image": images, "label": [sample.label for sample in some]}
        yield datasets.Dataset.from_dict(columns, features)


def write_parquet(samples: Iterator[Any], target: Path) -> None:
    for number, part in enumerate(_parts(samples)):
        part.to_parquet(target / f"{number:06}.parquet", batch_size=ROWS_A_GROUP)


def write_snappy_parquet(samples: Iterator[Any], target: Path) -> None:
    """With pyarrow's defaults, as earlier versions of `datasets` did."""
    import pyarrow.parquet

    for number, part in enumerate(_parts(samples)):
        pyarrow.parquet.write_table(part.data.table, target / f"{number:06}.parquet", ROWS_A_GROUP)


def write_arrow(samples: Iterator[Any], target: Path) -> None:
    import_datasets().concatenate_datasets(list(_parts(samples))).save_to_disk(target / "saved")


WRITERS = {"parquet": write_parquet, "snappy": write_snappy_parquet, "arrow": write_arrow}
