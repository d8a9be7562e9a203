import torch
from torch import nn

from reid_sdk import ReidError
from tests.support import missing
from training.networks.pretrained import fetch_weights
from training.networks.transformer import Layer, TransformerSettings


def test_a_layer_equals_torchs_own_with_the_scales_folded_in():
    torch.manual_seed(0)
    ours = Layer(heads=2)
    for scale in (ours.scale1, ours.scale2):
        nn.init.uniform_(scale)
    theirs = nn.TransformerEncoderLayer(128, 2, 512, 0, "gelu", 1e-6, True, norm_first=True)
    theirs.self_attn.in_proj_weight, theirs.self_attn.in_proj_bias = ours.qkv.weight, ours.qkv.bias
    theirs.linear1 = ours.fc1
    for linear, own, scale in (
        (theirs.self_attn.out_proj, ours.dense, ours.scale1),
        (theirs.linear2, ours.fc2, ours.scale2),
    ):
        linear.load_state_dict({"weight": scale[:, None] * own.weight, "bias": scale * own.bias})
    tokens = torch.randn(3, 7, 128)
    torch.testing.assert_close(ours(tokens), theirs(tokens), atol=1e-5, rtol=0)


def test_the_hubs_weights_fill_the_backbone():
    try:
        hub = fetch_weights("facebook/dinov2-small")
    except ReidError as error:
        missing(str(error))
    backbone = TransformerSettings(layers=2).build(pretrained=True).backbone
    key = hub["encoder.layer.1.attention.attention.key.weight"]
    assert torch.equal(backbone.layer[1].qkv.weight[384:768], key)
    assert backbone.positions.shape == (1, 1 + 14 * 5, 384)


def test_patch_dropout_keeps_as_many_of_each_stripe_in_training_alone():
    settings = TransformerSettings(height=56, width=28, layers=1, heads=1, patch_dropout=0.5)
    backbone, images = settings.build(pretrained=False).backbone, torch.rand(3, 3, 56, 28)
    backbone.layer = nn.Identity()
    whole, kept = backbone.eval()(images), backbone.train()(images)
    distances, places = torch.cdist(kept, whole).min(dim=2)
    assert distances.max() < 1e-2
    assert ((places + 3) // 4).tolist() == [[0, 1, 1, 2, 2]] * 3
