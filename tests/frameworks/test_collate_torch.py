import numpy as np
import pyarrow as pa
import pytest

import stoker

pytestmark = pytest.mark.full


def test_columns_become_tensors():
    import torch

    times = pa.array([5, 6], pa.timestamp("ms"))
    table = pa.table({"x": [0.1, None], "rows": [[1], [2, 3]], "when": times, "text": ["a", "b"]})
    batch = stoker.collate(table, output="torch", dtypes={"x": torch.bfloat16}, fill=1.0 + 2**-7)
    assert torch.equal(batch["x"], torch.tensor([0.1, 1.0 + 2**-7], dtype=torch.bfloat16))
    assert torch.equal(batch["rows"][1], torch.tensor([2, 3]))
    assert torch.equal(batch["when"], torch.tensor([5, 6]))
    assert batch["text"] == ["a", "b"]
    values, lengths = stoker.collate(table["rows"], output="torch", ragged="pad")
    assert torch.equal(values, torch.tensor([[1, 0], [2, 3]]))
    assert torch.equal(lengths, torch.tensor([1, 2]))


@pytest.mark.parametrize("combine_chunks", [True, False])
def test_writing_to_a_tensor_leaves_arrow_alone(combine_chunks):
    values = np.arange(6)
    options = {"output": "torch", "combine_chunks": combine_chunks}
    stoker.collate(pa.array(values), **options)[0].fill_(-1)
    assert values.tolist() == list(range(6))
    shared = stoker.collate(pa.array(values), copy=False, **options)
    assert shared[0].data_ptr() == values.ctypes.data
