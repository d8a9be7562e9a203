"""Reading the OSNet checkpoints of torchreid and BoxMOT."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from training.networks.osnet import OSNetSettings, Variant
from training.networks.pretrained import renamed

NAMES = {  # theirs, as patterns, and ours
    r"^module\.": "",  # from DataParallel
    r"\.conv2a\.": ".streams.0.0.",
    r"\.conv2b\.": ".streams.1.",
    r"\.conv2c\.": ".streams.2.",
    r"\.conv2d\.": ".streams.3.",
    r"\.conv2\.(\d)\.layers\.": r".streams.\1.",
    r"^pool(\d)\.": r"conv\1.2.",
    r"\.IN\.": ".norm.",
}
WIDTHS = ("conv1.conv", "conv2.0.conv3.conv", "conv3.0.conv3.conv", "conv4.0.conv3.conv", "fc.0")


class _Skipped:
    """Takes the place of NumPy's values, such as the last rank-1, so that no NumPy code runs."""

    def __init__(self, *arguments: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


SKIPPED_GLOBALS: list[Any] = [
    *((_Skipped, f"numpy.{name}") for name in ("dtype", "ndarray")),
    *(
        (_Skipped, f"numpy.{core}.multiarray.{name}")
        for core in ("core", "_core")
        for name in ("scalar", "_reconstruct")
    ),
]


def read_osnet(saved: Any) -> tuple[OSNetSettings, dict[str, Tensor]] | None:
    """The network that a loaded checkpoint holds, and its weights. None if it is any other."""
    try:
        weights = renamed(saved.get("state_dict", saved), NAMES)
        *channels, dimension = (len(weights[f"{name}.weight"]) for name in WIDTHS)
        variant: Variant = "plain"
        if "conv2.0.norm.weight" in weights:
            variant = "ibn" if "conv2.0.conv3.bn.weight" in weights else "ain"
        settings = OSNetSettings(channels=channels, variant=variant, dimension=dimension)
        network = settings.build(pretrained=False)
        own = {key: value for key, value in weights.items() if not key.startswith("classifier.")}
        network.get_submodule("backbone").load_state_dict(own)
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError):
        return None
    return settings, network.state_dict()
