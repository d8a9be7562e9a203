from contextlib import closing

import numpy as np
import openvino as ov
import pytest

from reid_sdk.backends import Network, open_backend
from reid_sdk.backends.openvino import LONE_PASSES, SETTINGS
from reid_sdk.backends.openvino_graph import pool_instance_norms, read_graph
from reid_sdk.images import Size, resize, to_model_input
from reid_sdk.images.figures import draw_figure
from reid_sdk.model import ModelFile


@pytest.fixture(scope="module")
def crops():
    noise = np.random.default_rng(0).integers(0, 256, (80, 128, 64, 3))
    drawn = np.array([resize(draw_figure(person), Size(128, 64)) for person in range(80)])
    return (0.8 * drawn + 0.2 * noise).astype(np.uint8)


def test_a_lone_crop_that_is_split_over_threads_embeds_as_it_does_in_a_batch(crops):
    with closing(open_backend(ModelFile.load("default"), "cpu")) as backend:
        if backend.streams == 1:
            pytest.skip("there is one core")
        batched = np.vstack([backend.run(part)[0] for part in np.split(crops, 10)])
        alone = [backend.run(crop[None])[0] for crop in crops[:LONE_PASSES]]
        assert "_split" not in vars(backend)  # a short job compiles once
        alone += [backend.run(crop[None])[0] for crop in crops[LONE_PASSES:]]
        assert "_split" in vars(backend)
    np.testing.assert_allclose(np.vstack(alone), batched, atol=1e-6)


def test_an_instance_norm_by_pooling_equals_openvinos_own(crops):
    core, network = ov.Core(), Network.of(ModelFile.load("default-fp16"))
    plain, pooled = (read_graph(core, network.graph()) for _ in range(2))
    pool_instance_norms(pooled)
    norms = [sum(op.get_type_name() == "MVN" for op in g.get_ops()) for g in (plain, pooled)]
    assert norms == [1, 0]
    images = to_model_input(crops[:8])
    found = [core.compile_model(graph, "CPU", SETTINGS)(images)[0] for graph in (plain, pooled)]
    np.testing.assert_allclose(*found, atol=1e-5)
