import pytest

import stoker
from samples import photos, run_python


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "tpu"}, 'device must be "cpu", "cuda"'),
        ({"decode": "gpu"}, 'add device="cuda"'),
        ({"decode": "nvjpeg"}, "decode must be"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        stoker.Loader(stoker.open({"image": photos(2)}), 2, **options)


def test_asking_for_cuda_says_what_is_missing():
    program = """
        import sys, numpy, stoker
        sys.modules["torch"] = None
        data = stoker.open({"image": numpy.zeros((2, 4, 4, 3), "uint8")})
        assert len(list(stoker.Loader(data, 2, device="cpu"))) == 1
        assert "libcuda" not in open("/proc/self/maps").read()
        try:
            stoker.Loader(data, 2, device="cuda")
        except (ImportError, RuntimeError) as error:
            print(error)
    """
    assert any(cause in run_python(program) for cause in ("install PyTorch", "without CUDA"))
