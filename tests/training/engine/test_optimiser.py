import pytest
import torch
from torch import nn

from training.engine.optimiser import Float32Muon, Optimiser, OptimiserSettings


def parts():
    layers = {name: nn.Linear(4, 4) for name in ("backbone", "neck", "matcher")}
    return nn.ModuleDict(layers).double()


def moves(settings, network, slopes):
    """How far each part moves in one step, when each of its 20 parameters has the same slope."""
    before = {name: nn.utils.parameters_to_vector(p.parameters()) for name, p in network.items()}
    loss = sum(slopes[name] * vector.sum() for name, vector in before.items())
    Optimiser(settings, network, nn.Module(), scaled=False).step(loss, settings.rate)
    return {
        name: (before[name] - nn.utils.parameters_to_vector(part.parameters())).norm().item()
        for name, part in network.items()
    }


def test_the_network_and_the_matcher_are_clipped_separately():
    settings = OptimiserSettings(kind="sgd", rate=1, weight_decay=0, clip=8, backbone_factor=0.1)
    nesterov = 1.9  # the first step is (1 + momentum) gradients long
    moved = moves(settings, parts(), {"backbone": 300, "neck": 400, "matcher": 0.5})
    expected = {"backbone": 0.1 * 8 * 0.6, "neck": 8 * 0.8, "matcher": 0.5 * 20**0.5}
    assert moved == pytest.approx({name: nesterov * size for name, size in expected.items()})
    moved = moves(settings, parts(), {"backbone": 0, "neck": 1, "matcher": 500})
    assert (moved["neck"], moved["matcher"]) == pytest.approx((nesterov * 20**0.5, nesterov * 8))


@pytest.mark.parametrize("kind", ["adamw", "muon", "adam", "sgd"])
def test_every_kind_fits_a_line(kind):
    torch.manual_seed(0)
    network, points = nn.Sequential(nn.Linear(3, 8), nn.Linear(8, 2)), torch.randn(32, 3)
    optimiser = Optimiser(OptimiserSettings(kind=kind, clip=8), network, nn.Module(), scaled=False)
    losses = []
    for _ in range(40):
        losses.append((network(points) - points[:, :2]).square().mean())
        optimiser.step(losses[-1], 0.03)
    assert losses[-1] < 0.05 * losses[0]


def test_the_linear_schedule_rises_and_falls():
    settings = OptimiserSettings(rate=1, warmup=0.2)
    rates = [settings.rate_at(progress, []) for progress in (0, 0.1, 0.2, 0.6, 1)]
    assert rates == pytest.approx([0, 0.5, 1, 0.5, 0])


def test_steps_divide_the_rate_every_twenty_epochs():
    settings = OptimiserSettings(rate=1, warmup=0, schedule="steps")
    rates = [settings.rate_at(0.5, [1] * done) for done in (0, 19, 20, 39, 40)]
    assert rates == pytest.approx([1, 1, 0.1, 0.1, 0.01])


@pytest.mark.parametrize(
    ("losses", "rate", "last"),
    [
        ([], 1, 60),
        ([100, 10], 1, 60),  # the first epoch is not the start
        ([1, 10, 7.1, 7], 1, 60),
        ([1, 10, 8, 8, 6.9], 0.1, 7),
        ([1, 10, 8, 8, 6.9, 9, 1], 0.1, 7),
        ([10] * 49 + [1], 0.1, 60),
    ],
)
def test_the_loss_triggers_the_drop_and_the_end(losses, rate, last):
    settings = OptimiserSettings(rate=1, warmup=0, schedule="loss")
    assert (settings.rate_at(0.5, losses), settings.last_epoch(60, losses)) == (rate, last)
    assert settings.rate_at(0.7, losses) == 0.1


@pytest.mark.parametrize("shape", [(24, 60), (60, 24), (16, 16)])
def test_muon_in_float32_steps_as_torchs_does(shape):
    torch.manual_seed(0)
    start, gradients, moves = torch.randn(shape), torch.randn(3, *shape), []
    for muon in (torch.optim.Muon, Float32Muon):
        optimiser = muon([weight := start.clone()], lr=0.01, adjust_lr_fn="match_rms_adamw")
        for gradient in gradients:
            weight.grad = gradient.clone()
            optimiser.step()
        moves.append(weight - start)
    assert (moves[0] - moves[1]).norm() < 0.04 * moves[0].norm()


def test_a_dead_units_momentum_ends_at_zero_before_it_is_subnormal():
    optimiser = Float32Muon([weight := torch.ones(2, 3)], momentum=0.5)
    for step in range(30):
        weight.grad = torch.tensor([[1.0], [step == 0]]).expand(2, 3)
        optimiser.step()
    assert optimiser.state[weight]["momentum_buffer"].tolist() == [[1] * 3, [0] * 3]
