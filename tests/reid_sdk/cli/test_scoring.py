import json

import numpy as np
import pytest

from reid_sdk import ReIdentifier
from reid_sdk.images import decode
from tests.shortcuts import use_fewer_pictures
from tests.small_models import small_model
from tests.support import error_of, run_reid, write_figure


def test_evaluate_equals_a_count_by_hand(shared_reid, market, tmp_path):
    queries, gallery = (
        sorted((market / part).iterdir()) for part in ("query", "bounding_box_test")
    )
    precisions = []
    for query, row in zip(
        queries, shared_reid.embed(queries) @ shared_reid.embed(gallery).T, strict=True
    ):
        ranked = [
            gallery[at].name for at in np.argsort(-row) if gallery[at].name[:7] != query.name[:7]
        ]
        first, second = (rank for rank, name in enumerate(ranked, 1) if name[:4] == query.name[:4])
        precisions.append((1 / first + 2 / second) / 2)
    done = run_reid("evaluate", "--data", market, "--json", "--plot", tmp_path / "cmc.png")
    assert json.loads(done.stdout)["mean_ap"] == pytest.approx(100 * np.mean(precisions))
    assert decode(tmp_path / "cmc.png").std() > 5


def test_calibrate_writes_a_model_of_the_same_space(shared_reid, market, tmp_path):
    out, gallery = tmp_path / "site.onnx", tmp_path / "g.db"
    ReIdentifier(gallery=gallery).close()
    run_reid(
        "calibrate",
        "--data",
        market,
        "--out",
        out,
        "--gallery",
        gallery,
        "--plot",
        tmp_path / "p.png",
        prepare=use_fewer_pictures,
    )
    for reid in (ReIdentifier(out), ReIdentifier(gallery=gallery)):
        with reid:
            assert reid.manifest.space == shared_reid.manifest.space
            assert reid.manifest.calibration.site.calibration.drift == 0
    assert decode(tmp_path / "p.png").std() > 5


def test_calibrate_spares_another_model_that_was_not_named(market, tmp_path):
    small_model().save(out := tmp_path / "site.onnx")
    assert f"add --model {out}" in error_of("calibrate", "--data", market, "--out", out)
    assert out.read_bytes() == small_model().data


def test_ten_impostor_pairs_cannot_show_a_tenth_of_a_percent(tmp_path):
    for person in range(5):
        write_figure(tmp_path / str(person) / "a.jpg", person)
    error = error_of("calibrate", "--data", tmp_path, "--rate", 0.001, "--out", tmp_path / "m.onnx")
    assert "10 pairs" in error
    assert "3,000 pairs, so pictures of 78 people" in error
    assert not (tmp_path / "m.onnx").exists()
