import time

import pytest
import torch

from tests.small_models import small_model
from tests.training import tiny
from tests.training.networks.torchreid_osnet import Reference
from training.adaptation import adapt
from training.adaptation.plan import Plan
from training.engine.checkpoint import Checkpoint

pytestmark = pytest.mark.usefixtures("no_plots")
QUICK = ["epochs=1", "method.steps=1", "method.copies=2"]


@pytest.mark.parametrize(("capacity", "copies"), [(0.5, 0), (3.5, 2)])
def test_a_teacher_embeds_as_many_copies_as_it_has_time_for(
    capacity, copies, market, tmp_path, monkeypatch
):
    small_model().save(teacher := tmp_path / "teacher.onnx")
    pictures = len(list((market / "query").iterdir()))
    monkeypatch.setattr(Plan, "teacher_capacity", lambda self, seconds: capacity * pictures)
    changes = [*QUICK, "start=random", tiny.STRIPES]
    options = {"start": "imagenet", "teacher": teacher, "deadline": time.monotonic() + 600}
    adapted = Checkpoint.load(adapt(market / "query", tmp_path / "a", overrides=changes, **options))
    assert adapted.recipe.copies == copies
    assert (adapted.provenance.data, adapted.provenance.terms) == (("query (unlabelled)",), "")


def test_osnet_is_centred_on_the_site_and_trained(market, tmp_path):
    start = Checkpoint.load(Reference().save(tmp_path / "osnet.pth"))
    network = start.recipe.network.model_copy(update={"height": 32, "width": 16})
    small = start.model_copy(
        update={"recipe": start.recipe.model_copy(update={"network": network})}
    )
    small.save(tmp_path / "small.pt")
    plan = Plan(str(tmp_path / "small.pt"), None, QUICK, tiny.ALONE, labelled=True)
    adapted = plan.run(market, tmp_path / "run", float("inf")).adapted
    assert adapted.recipe.network == network
    assert adapted.weights["head.1.running_mean"].norm() > 0
    assert not torch.equal(*(each.weights["backbone.fc.0.weight"] for each in (start, adapted)))
