import importlib
import os
import signal
import tempfile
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


@pytest.fixture(scope="session", autouse=True)
def isolated_session(tmp_path_factory):
    """Also covers the fixtures that outlive a test. Subprocesses import what the tests import."""
    import stoker

    folders = (Path(stoker.__file__).parent.parent, REPOSITORY / "tests")
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, folders))
    os.environ["STOKER_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("STOKER_CACHE_SIZE", None)
    return tmp_path_factory.mktemp("caches")


@pytest.fixture(autouse=True)
def own_cache(isolated_session, monkeypatch):
    # pytest's mktemp lists all the folders so far, which are thousands.
    monkeypatch.setenv("STOKER_CACHE_DIR", tempfile.mkdtemp(dir=isolated_session))
    for name in LAUNCHER_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real files. Only tests marked `full` may ask for it."""
    folder = REPOSITORY.parent / "shared" / "data"
    assert folder.is_dir(), f"the full tests need {folder}"
    return folder


@pytest.fixture
def uncached(monkeypatch):
    """Otherwise the scan on opening would leave nothing to fetch."""
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")


@pytest.fixture
def albumentations():
    return importlib.import_module("albumentations")


@pytest.fixture
def torch():
    """Seeded for each test, so that its draws do not depend on the tests before."""
    module = importlib.import_module("torch")
    module.manual_seed(0)
    return module


@pytest.fixture
def v2(torch):
    return importlib.import_module("torchvision.transforms.v2")


@pytest.fixture(params=["transforms", "transforms.v2"], ids=["v1", "v2"])
def vision(request):
    return importlib.import_module(f"torchvision.{request.param}")
