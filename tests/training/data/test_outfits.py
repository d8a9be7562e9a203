import torch

from training.data.outfits import dye


def test_dye_changes_top_and_trousers_apart_and_leaves_the_background():
    torch.manual_seed(0)
    images = torch.full((200, 3, 64, 32), 0.5)
    images[:, :, 12:60, 8:24] = 0.9
    dyed = dye(images)
    torch.testing.assert_close(dyed[..., :6], images[..., :6])
    top, trousers = (dyed[:, :, row, 16].mean(dim=1) for row in (22, 50))
    assert top.min() < 0.15 < 0.75 < top.max()
    assert torch.corrcoef(torch.stack([top, trousers]))[0, 1].abs() < 0.2
