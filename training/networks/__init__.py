"""Networks take (N, 3, H, W) RGB in 0-1 and return unit-length embeddings."""

from typing import TypeAlias

from training.networks.stripes import StripeNetSettings

NetworkSettings: TypeAlias = StripeNetSettings
