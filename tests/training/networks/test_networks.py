import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from reid_sdk import ReidError
from reid_sdk.matching.qaconv import qaconv_scores
from tests.support import missing
from tests.training import tiny
from training.engine.recipe import load_recipe
from training.kernels.plain import correlation_maxima
from training.networks.base import NormalisingNet
from training.networks.qaconv import QAConvMatcher, shorten_filters
from training.networks.resnet import ResNet


def on_paper(name):
    """The recipe's network and its output, as shapes with no numbers behind them."""
    settings = load_recipe(name).network
    with torch.device("meta"):
        network = settings.build(pretrained=False)
        return settings, network, network(torch.empty(2, 3, *settings.size))


def test_qaconv_is_resnet50_to_layer3_with_ibn_b():
    settings, network, (vectors, maps) = on_paper("qaconv-gs")
    assert (maps.shape[1:], vectors.shape[1]) == ((128, 24, 8), settings.dimension)
    norms = [name for name, m in network.named_modules() if isinstance(m, nn.InstanceNorm2d)]
    assert norms == ["backbone.bn1", "backbone.layer1.2.ibn", "backbone.layer2.3.ibn"]
    assert network.neck.weight.shape == (128, 1024, 3, 3)

    network.train()
    assert not any(m.training for m in network.backbone.modules())
    assert all(p.requires_grad for p in network.parameters())
    assert network.matcher.bn1.training


def test_mcrn_is_resnet50_with_a_last_stride_of_one():
    settings, network, vectors = on_paper("mcrn")
    assert vectors.shape[1] == settings.dimension == 2048
    assert sum(p.numel() for p in network.backbone.parameters()) == 25_557_032 - 2_049_000
    assert network.backbone(torch.empty(2, 3, 256, 128, device="meta")).shape[2:] == (16, 8)


def test_each_of_the_four_branches_sees_its_own_stripe():
    settings = load_recipe("adaptive-margin").network
    network, images = settings.build(pretrained=False), torch.rand(1, 3, 230, 80).repeat(2, 1, 1, 1)
    images[1, :, 180:] = 0
    with torch.no_grad():
        vectors = network(images)
    assert vectors.shape[1] == settings.dimension == 800
    torch.testing.assert_close(vectors.norm(dim=1), torch.ones(2))
    parts = vectors[:, 400:].view(2, 4, 100)
    unchanged = functional.cosine_similarity(*parts) > 1 - 1e-5
    assert unchanged.tolist() == [True, True, True, False]


def test_a_bottleneck_block_against_its_formula():
    torch.manual_seed(0)
    block = ResNet([1, 1], instance_norms=3, bottleneck=True).layer2[0]
    x, w = torch.randn(2, 256, 8, 4), {k: v.detach() for k, v in block.named_parameters()}

    def layer(x, name, **options):
        y = functional.conv2d(x, w[f"{name}.weight"], **options)
        return functional.batch_norm(y, None, None, training=True)

    y = layer(layer(layer(x, "conv1").relu(), "conv2", stride=2, padding=1).relu(), "conv3")
    expected = functional.instance_norm(y + layer(x, "downsample.0", stride=2)).relu()
    torch.testing.assert_close(block(x), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("seed", range(3))
def test_the_matcher_against_loops_and_against_its_folded_form(seed):
    torch.manual_seed(seed)
    matcher = QAConvMatcher((5, 3, 2))
    assert matcher.weight.tolist() == pytest.approx([1 / 6] * 6)
    for parameter in matcher.parameters():
        nn.init.normal_(parameter)
    maps = functional.normalize(torch.randn(4, 5, 3, 2))
    maxima = correlation_maxima(maps.flatten(2), maps.flatten(2))
    p = {name: value.detach().numpy() for name, value in matcher.named_parameters()}

    def batch_norm(x, name):
        return (x - x.mean()) / np.sqrt(x.var() + 1e-5) * p[f"{name}.weight"] + p[f"{name}.bias"]

    locations = maps.flatten(2).mT.numpy()
    u = np.array([[[max(i @ j for j in g) for i in q] for g in locations] for q in locations])
    v = np.array([[[max(i @ j for i in q) for j in g] for g in locations] for q in locations])
    h = batch_norm(np.stack([u, v]), "bn1") @ p["weight"] + p["bias"]
    scores = matcher(*maxima).detach().numpy()
    np.testing.assert_allclose(scores, batch_norm(h[0] + h[1], "bn2"), atol=1e-4)
    np.testing.assert_allclose(scores, scores.T, atol=1e-5)

    folded = qaconv_scores(matcher.eval().fold(), maps.numpy(), maps.numpy())
    np.testing.assert_allclose(folded, matcher(*maxima).detach(), atol=1e-4)


def test_new_instance_norms_start_close_to_the_imagenet_network(market, tmp_path):
    """It needs the Hugging Face hub, or its cache."""
    changes = (
        "start=imagenet",
        "network.instance_norms=3",
        "network.height=96",
        "network.width=48",
    )
    try:
        run = tiny.begin("qaconv-gs-small", market, tmp_path, *changes)
    except ReidError as error:
        missing(str(error))
    settings, images = run.recipe.network, run.encoder.load(run.data.held_out_rows)
    plain = settings.model_copy(update={"instance_norms": 0}).backbone(pretrained=True).eval()
    expected = plain(NormalisingNet().normalise_input(images))
    started, unstarted = (
        (backbone.eval()(images) - expected).norm()
        for backbone in (run.network.backbone, settings.backbone(pretrained=True))
    )
    assert started < 0.6 * unstarted


def test_imagenet_weights_fill_all_but_the_new_norms():
    """It needs the Hugging Face hub, or its cache."""
    settings = load_recipe("qaconv-gs-small", ["network.instance_norms=3"]).network
    try:
        first, second = (settings.backbone(pretrained=True).state_dict() for _ in range(2))
    except ReidError as error:
        missing(str(error))
    assert all(value.equal(second[key]) for key, value in first.items())  # so none is random
    assert first["bn1.weight"].std() > 0
    assert first["layer1.0.ibn.weight"].tolist() == [1] * 64
    with pytest.raises(ReidError, match=r"no matching layer1\.0\.conv1"):
        settings.model_copy(update={"bottleneck": True}).backbone(pretrained=True)


def test_shortening_filters_changes_no_output():
    torch.manual_seed(0)
    backbone, images = ResNet([1, 1], instance_norms=3, bottleneck=True), torch.randn(4, 3, 32, 16)
    filters = [m.weight for m in backbone.modules() if isinstance(m, nn.Conv2d)]
    for weight in filters:
        nn.init.normal_(weight, std=0.25)
    torch.optim.swa_utils.update_bn([images], backbone)
    before = backbone.eval()(images)
    shorten_filters(backbone, 0.7)
    torch.testing.assert_close(backbone(images), before, rtol=0, atol=1e-3)
    assert torch.cat([w.flatten(1).norm(dim=1) for w in filters]).tolist() == pytest.approx(
        [0.7] * sum(map(len, filters))
    )
