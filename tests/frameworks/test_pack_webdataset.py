"""The webdataset package reads what `stoker pack` writes."""

from urllib.parse import unquote

import pytest

from archives import ODD_NAMES, picture, write_files
from command_line import run_json

pytestmark = pytest.mark.full


def test_every_sample_arrives_unchanged(tmp_path):
    import webdataset

    tops = ["St. Bernard", "__background__"]
    names = [f"{top}/{name}" for top in tops for name in ODD_NAMES]
    files = {name: picture(number) for number, name in enumerate(names)}
    captions = {f"{name}.txt": name.encode(errors="replace") for name in names if len(name) < 99}
    folder = write_files(tmp_path / "photos", files | captions)
    run_json("pack", folder, tmp_path / "out", "--shard-samples", 10)
    found = []
    pattern = f"{tmp_path}/out/shard-{{000000..000002}}.tar"
    for sample in webdataset.WebDataset(pattern, shardshuffle=False):
        found.append(path := unquote(sample["__key__"], errors="surrogateescape"))
        assert sample[path.rpartition(".")[2].lower()] == files[path]
        assert int(sample["cls"]) == tops.index(path.partition("/")[0])
        assert sample.get("txt") == captions.get(f"{path}.txt")
    assert sorted(found) == sorted(files)
