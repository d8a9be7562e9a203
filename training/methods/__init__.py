"""A method is what the loop trains with: its batches, its loss and its work before each epoch."""

from typing import Annotated

from pydantic import Field

from training.methods.adaptive_margin import AdaptiveMarginSettings
from training.methods.classifier import ClassifierSettings
from training.methods.mcrn.method import McrnSettings
from training.methods.triplet import TripletSettings

MethodSettings = Annotated[
    ClassifierSettings | TripletSettings | AdaptiveMarginSettings | McrnSettings,
    Field(discriminator="kind"),
]
