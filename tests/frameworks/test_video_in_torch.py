"""Clips among PyTorch's datasets and torchvision's presets."""

import pytest

import stoker
from archives import write_files
from stoker import transforms as T
from videos import encode, numbers_in

pytestmark = pytest.mark.full


@pytest.mark.parametrize("workers", [0, 1])
def test_a_datasets_clips_are_drawn_afresh(torch, tmp_path, workers):
    from torchvision.datasets import DatasetFolder

    write_files(tmp_path / "videos", {"a/0.avi": encode("mjpeg.avi")})
    clip = stoker.Clip(1, start="random")
    dataset = DatasetFolder(tmp_path / "videos", clip, (".avi",))

    def starts():
        torch.manual_seed(0)
        loader = torch.utils.data.DataLoader(dataset, 4, sampler=[0] * 4, num_workers=workers)
        return [numbers_in(clips[:, 0]) for _ in range(2) for clips, _ in loader]

    first, second = starts()
    assert first != second and len(set(first)) > 1
    assert starts() == [first, second]


def test_the_preset_for_video_is_refused_with_the_steps_that_replace_it(torch):
    from torchvision.models.video import R3D_18_Weights

    preset = R3D_18_Weights.DEFAULT.transforms()
    video, clip = encode("h264.mp4", 3), stoker.Clip(3, start="center")
    data = stoker.open({"video": [video]})
    with pytest.raises(ValueError, match="VideoClassification needs a whole clip") as refusal:
        stoker.Loader(data, 1, clip=clip, transform=preset)
    steps = eval(str(refusal.value).split("`")[1], {"T": T})
    (batch,) = stoker.Loader(data, 1, clip=clip, transform=steps, output="torch")
    expected = preset(torch.from_numpy(clip(video))[None])
    # The frames are enlarged, so antialiasing changes nothing. A level is 1 / 255 / std.
    assert (batch["video"].transpose(1, 2) - expected).abs().max() < 1.5 / 255 / min(preset.std)
