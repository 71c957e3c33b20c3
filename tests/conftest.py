import os
import signal
from pathlib import Path

import pytest
from cloud_servers import hide_real_clouds

from samples import REPOSITORY

LAUNCHER_VARIABLES = (
    "RANK",
    "WORLD_SIZE",
    "OMPI_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "SLURM_STEP_NUM_TASKS",
)
# Albumentations would otherwise call out when it is imported.
os.environ.update(
    NO_ALBUMENTATIONS_UPDATE="1", ALBUMENTATIONS_OFFLINE="1", ALBUMENTATIONS_NO_TELEMETRY="1"
)
hide_real_clouds()
# A shell starts a background job with Ctrl-C ignored, which child processes would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
pytest.register_assert_rewrite("annotated", "references")


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """Gives each test its own cache, and lets its subprocesses import what it imports."""
    import stoker

    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    folders = (Path(stoker.__file__).parent.parent, REPOSITORY / "tests")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, folders)))
    for name in LAUNCHER_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real files. Only tests marked `full` may ask for it."""
    folder = REPOSITORY.parent / "shared" / "data"
    assert folder.is_dir(), f"the full tests need {folder}"
    return folder
