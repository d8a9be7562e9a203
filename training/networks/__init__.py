"""Networks take (N, 3, H, W) RGB in 0-1 and return unit-length embeddings.

One with a matcher also returns its feature map.
"""

from typing import Annotated

from pydantic import Field

from training.networks.four_branch import FourBranchSettings
from training.networks.osnet import OSNetSettings
from training.networks.pooled import PooledNetSettings
from training.networks.qaconv import QAConvNetSettings
from training.networks.stripes import StripeNetSettings
from training.networks.transformer import TransformerSettings

NetworkSettings = Annotated[
    StripeNetSettings
    | QAConvNetSettings
    | FourBranchSettings
    | PooledNetSettings
    | TransformerSettings
    | OSNetSettings,
    Field(discriminator="kind"),
]
