"""The example that compares a pretrained model's predictions."""

import runpy
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.full


def test_a_pretrained_model_predicts_the_same(shared_data, monkeypatch, capsys):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "same_predictions.py"))
    monkeypatch.setattr(sys, "argv", ["example", str(shared_data / "photos"), "--limit=18"])
    example["main"]()
    report = capsys.readouterr().out
    assert "same top-1 class: 18 of 18" in report
    assert "identical inputs: 18 of 18" in report
    assert "Python" not in report
