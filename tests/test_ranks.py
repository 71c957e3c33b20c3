"""What can be seen of distributed jobs without a framework."""

import numpy as np
import pytest

import stoker


@pytest.mark.parametrize("distributed", [None, True])
def test_a_rank_that_lightning_started_is_told_where_to_make_its_loader(monkeypatch, distributed):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(ValueError, match=r"in train_dataloader\(\)"):
        stoker.Loader(stoker.open({"x": np.arange(9)}), 2, distributed=distributed)
