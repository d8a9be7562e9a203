"""What a trained checkpoint says of a run's pictures, for another network to imitate."""

from __future__ import annotations

from itertools import cycle

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from reid_sdk.errors import ReidError
from training.checkpoint import Checkpoint
from training.data.augment import Augmentation
from training.encoder import BATCH, Encoder
from training.methods.base import Lessons
from training.recipe import Recipe

# Strong enough to make other people, whom only a teacher can describe.
OTHER_CLOTHES = Augmentation(
    recolour=1, hue=0.5, saturation=2, brightness=1.6, shift=0.03, zoom=1.05, blur=0, occlude=0
)
OWN_CLOTHES = OTHER_CLOTHES.model_copy(update={"recolour": 0})
# Each picture's copies take these in turn: whether it is a blend of two people, and its colours.
KINDS = (
    (False, OTHER_CLOTHES),
    (True, OTHER_CLOTHES),
    (True, OTHER_CLOTHES),
    (True, OWN_CLOTHES),
    (False, OTHER_CLOTHES),
    (True, OWN_CLOTHES),
)


def load_teacher(recipe: Recipe) -> Checkpoint | None:
    if recipe.copies and not recipe.teacher:
        raise ReidError("the recipe's copies are for a teacher: give --set teacher=CHECKPOINT")
    if not recipe.teacher:
        return None
    teacher = Checkpoint.load(recipe.teacher)
    if (dimension := teacher.recipe.network.dimension) != recipe.network.dimension:
        raise ReidError(f"{recipe.teacher} gives {dimension} values: set network.dimension to that")
    return teacher


def teach(teacher: Checkpoint, encoder: Encoder, labelled: int, seed: int) -> Lessons:
    """Fill the spare pictures with altered copies of the labelled ones, and embed both.

    One pass serves every epoch, so a teacher many times the student's size costs little.
    """
    pictures, size = encoder.pictures, tuple(teacher.recipe.network.size)
    copies = np.arange(len(pictures.samples), len(pictures))
    torch.manual_seed(seed)
    for first, (blended, alter) in zip(range(0, len(copies), labelled), cycle(KINDS)):
        for rows in np.split(np.arange(labelled), range(BATCH, labelled, BATCH)):
            images = encoder.load(rows)
            if blended:
                images = _mix(images, encoder.load(torch.randint(labelled, rows.shape).numpy()))
            pictures.put(copies[first + rows], alter(images))
    network = teacher.network().to(encoder.team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def run(images: Tensor) -> Tensor:
        return network(functional.interpolate(images, size, mode="bilinear"))

    rows = np.concatenate([np.arange(labelled), copies])
    vectors = encoder.embed(rows, run).vectors
    by_row = vectors.new_zeros(len(pictures), vectors.shape[1])
    by_row[torch.from_numpy(rows)] = vectors
    return Lessons(by_row, copies)


def _mix(images: Tensor, others: Tensor) -> Tensor:
    """Blend two people, by one share above the waist and another below it."""
    above, below = (1.6 * torch.rand(2, len(images), 1, 1, 1) - 0.3).clamp(0, 1)
    waist = (20 * torch.linspace(-1, 1, images.shape[2])).sigmoid()[:, None]
    return torch.lerp(images, others, torch.lerp(above, below, waist).to(images.device))
