import colorsys

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from training.data.augment import Augmentation
from training.engine.recipe import load_recipe

NONE = {"flip": 0, "shift": 0, "zoom": 1, "rotate": 0, "recolour": 0, "blur": 0, "occlude": 0}
COLOURS = {"recolour": 1, "brightness": 1, "contrast": 1, "saturation": 1, "cast": 1}


def only(images, **changes):
    torch.manual_seed(0)
    return Augmentation(**NONE | changes)(images)


def flat(*colour, size=(24, 12)):
    return torch.tensor(colour).view(1, 3, 1, 1).repeat(200, 1, *size)


def sides(mask):
    """The heights and widths of (N, H, W) masks that each hold one box."""
    heights, widths = mask.any(2).sum(1), mask.any(1).sum(1)
    assert mask.sum((1, 2)).equal(heights * widths)
    return heights, widths


def test_nothing_and_a_flip():
    images = torch.rand(3, 3, 24, 12)
    torch.testing.assert_close(only(images), images)
    torch.testing.assert_close(only(images, flip=1), images.flip(3))


def test_padding_and_cropping_moves_by_whole_pixels_over_black():
    moved = only(flat(1.0, 1.0, 1.0), pad=3)
    torch.testing.assert_close(moved, moved.round())
    heights, widths = sides(moved[:, 0] > 0.5)
    assert (set(heights.tolist()), set(widths.tolist())) == ({21, 22, 23, 24}, {9, 10, 11, 12})


def test_rotation_keeps_a_circle_round_when_flipped_too():
    y, x = torch.meshgrid(torch.arange(48) - 23.5, torch.arange(32) - 15.5, indexing="ij")
    circle = torch.exp(-(x**2 + y**2) / 40).expand(20, 3, -1, -1)
    torch.testing.assert_close(only(circle, rotate=45, flip=0.5), circle, atol=0.02, rtol=0)


def test_every_picture_gets_one_white_square():
    heights, widths = sides(only(flat(0.5, 0.5, 0.5), square=5)[:, 0] == 1)
    assert heights.equal(widths)
    assert set(heights.tolist()) == {1, 2, 3, 4, 5}


def test_erasing_covers_up_to_two_fifths_of_half_the_pictures():
    heights, widths = sides(only(flat(0.0, 0.0, 0.0), erase=0.5)[:, 0] > 0)
    assert 80 < heights.count_nonzero() < 120
    assert 0.3 < (heights * widths).max() / (24 * 12) <= 0.4


def test_hue_and_brightness_keep_to_their_ranges():
    colours = only(flat(0.3, 0.6, 0.3), **COLOURS | {"hue": 0.1})[:, :, 0, 0].tolist()
    hues = [colorsys.rgb_to_hsv(*colour)[0] - 1 / 3 for colour in colours]
    assert (min(hues), max(hues)) == pytest.approx((-0.1, 0.1), abs=0.01)
    gains = only(flat(0.4, 0.4, 0.4), **COLOURS | {"brightness": 2}) / 0.4
    assert (gains.min(), gains.max()) == pytest.approx((0.5, 2), rel=0.05)


@pytest.mark.parametrize("name", ["default", "qaconv-gs", "mcrn"])
def test_a_recipe_keeps_the_shape_the_range_and_its_input(name):
    images = torch.rand(8, 3, 32, 16).contiguous(memory_format=torch.channels_last)
    kept = images.clone()
    changed = load_recipe(name).augmentation(images)
    assert changed.shape == images.shape
    assert 0 <= changed.min() <= changed.max() <= 1 + 1e-6
    assert images.equal(kept)


def test_nothing_waits_for_the_device():
    """The meta device stands in for a GPU. JPEG is left out, since it must fetch its picture."""
    waits = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            result = operation(*args, **kwargs or {})
            given = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
            crosses = getattr(result, "is_meta", False) and any(t.is_cpu and t.ndim for t in given)
            if crosses and not (kwargs or {}).get("non_blocking"):
                waits.append(operation)
            return result

    chances = "occlude blur relight erase square loose_box half_hidden grey low_resolution"
    images = torch.empty(2, 3, 32, 16, device="meta")
    with Watch():
        Augmentation(**dict.fromkeys(chances.split(), 1))(images)
        assert waits == []
        images[torch.tensor([0])] + torch.ones(16).to("meta")
    assert len(waits) == 2


def test_relighting_bends_the_tones_and_shades_within_its_factors():
    powers = only(flat(0.2, 0.5, 0.8), relight=1, shade=1)[:, :, 0, 0].log()
    powers /= torch.tensor([0.2, 0.5, 0.8]).log()
    torch.testing.assert_close(powers, powers[:, :1].expand(-1, 3), atol=1e-4, rtol=0)
    assert 1 / 1.7 <= powers.min() < 0.65 < 1.55 < powers.max() <= 1.7
    gains = only(flat(0.5, 0.5, 0.5), relight=1, gamma=1) / 0.5
    assert 1 / 1.6 <= gains.min() < gains.max() <= 1.6
    assert gains.std(dim=(2, 3)).min() > 0.01


def test_grey_is_the_luma_of_its_share_of_pictures():
    changed = only(flat(1.0, 0.5, 0.0), grey=0.5)[:, :, 0, 0]
    grey = changed[changed[:, 2] > 0]
    assert 80 < len(grey) < 120
    torch.testing.assert_close(grey, torch.full_like(grey, 0.299 + 0.5 * 0.587))


def test_a_loose_box_keeps_the_whole_person_and_makes_them_smaller():
    person = torch.nn.functional.pad(flat(1.0, 1.0, 1.0, size=(60, 28)), (2, 2, 2, 2))
    torch.manual_seed(0)
    boxed = torch.cat([*map(Augmentation(**NONE | {"loose_box": 1}), person.split(4))])
    shares = boxed.mean(dim=(1, 2, 3)) / person.mean()
    assert 1 / (1.8 * 1.3) < shares.min() < 0.55 < 0.85 < shares.max() <= 1.01


def test_a_truncated_box_stretches_the_upper_part_over_the_whole_picture():
    heights = torch.linspace(0, 1, 100).view(1, 1, 100, 1).repeat(200, 3, 1, 8)
    top, bottom = only(heights, truncate=1)[:, 0, [0, -1], 0].T
    assert top.max() < 0.01
    assert 0.43 < bottom.min() < bottom.max() < 0.8


def test_half_hidden_covers_the_bottom_or_a_side():
    images = torch.rand(200, 1, 1, 1).repeat(1, 3, 40, 20)
    hidden = (only(images, half_hidden=1) - images)[:, 0].abs() > 1e-5
    shares = hidden[hidden.any(dim=(1, 2))].float().mean(dim=(1, 2))
    assert len(shares) > 190
    assert 0.29 < shares.min() < shares.max() < 0.55
    assert not hidden[:, 0].all(dim=1).any()


@pytest.mark.parametrize("kind", ["low_resolution", "jpeg"])
def test_detail_is_lost_and_colour_is_kept(kind):
    plain = flat(0.7, 0.5, 0.3, size=(128, 64))[:8] + torch.linspace(-0.1, 0.1, 8).view(8, 1, 1, 1)
    noisy = plain + 0.05 * torch.randn_like(plain)
    changed = only(noisy, **{kind: 1})
    assert (changed - plain).std() < 0.7 * (noisy - plain).std()
    torch.testing.assert_close(changed.mean(dim=(2, 3)), plain[..., 0, 0], atol=0.04, rtol=0)
