"""A run on a few people says what its model lacks, and that advice works."""

import shlex

import pytest

from export.onnx import command as export
from reid_sdk import ReIdentifier, ReidError
from reid_sdk.cameras import MultiCameraTracker
from reid_sdk.cli import app_for
from tests.scenes import walk
from tests.support import write_market
from tests.training import tiny
from training import pipeline


@pytest.mark.usefixtures("fewer_pictures", "no_plots")
def test_train_and_export_say_that_identify_needs_a_calibration(
    market, tmp_path, monkeypatch, caplog, capsys
):
    monkeypatch.chdir(tmp_path)
    best = pipeline.train(tiny.recipe("default", "epochs=1"), [market], tmp_path / "run", "cpu")
    export(str(best))
    advice = f"reid calibrate --model {best.with_suffix('.onnx')} --out calibrated.onnx"
    assert advice in caplog.text
    assert advice in capsys.readouterr().out

    query = next((market / "query").iterdir())
    with ReIdentifier(best.with_suffix(".onnx"), gallery="g.db") as reid:
        reid.enroll("ana", query)
        assert reid.search(query)[0][0].name == "ana"
        with MultiCameraTracker(reid) as tracker:
            assert walk(tracker, "door", 1000, (1, 20))[0] > 0
        with pytest.raises(ReidError, match="reid calibrate"):
            reid.identify(query)
    words = [*shlex.split(advice)[1:], "--data", str(write_market(tmp_path / "site", 0, 30))]
    app_for(words)(words, standalone_mode=False)
    with ReIdentifier("calibrated.onnx", gallery="g.db") as reid:
        assert reid.nearest(query)[0].name == "ana"
