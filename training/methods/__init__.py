"""A method is what the loop trains with: its batches, its loss and its work before each epoch."""

from typing import TypeAlias

from training.methods.classifier import ClassifierSettings

MethodSettings: TypeAlias = ClassifierSettings
