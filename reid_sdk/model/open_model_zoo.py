"""Where Intel publishes the networks that we name. Each one's `model.yml` gives these facts."""

from __future__ import annotations

import csv

from reid_sdk.model.download import Published, Remote
from reid_sdk.model.manifest import BUNDLED

TERMS = "Apache-2.0"
_STORE = "https://storage.openvinotoolkit.org/repositories/open_model_zoo"
_FOLDERS = {
    "2020.2": "https://download.01.org/opencv/2020/openvinotoolkit/2020.2/open_model_zoo/models_bin/3",
    "2021.4": f"{_STORE}/2021.4/models_bin/3",
    "2023.0": f"{_STORE}/2023.0/models_bin/1",
}
# For each release of a network, in the order that they are tried, its FP16 .xml and .bin files.
# Our figures for retail-0013 are of 2020.2. 2021.4 has the same weights, and 2023.0 is today's
# conversion.
_FILES = (BUNDLED / "open_model_zoo.csv").read_text(encoding="utf-8").splitlines()


def published(network: str) -> Published:
    releases: dict[str, list[Remote]] = {}
    for name, release, suffix, size, checksum in csv.reader(_FILES):
        if name == network:
            url = f"{_FOLDERS[release]}/{name}/FP16/{name}{suffix}"
            releases.setdefault(release, []).append(Remote(url, int(size), checksum))
    return Published([tuple(files) for files in releases.values()])


MODELS = {
    f"intel-{number}": published(f"person-reidentification-retail-{number}")
    for number in ("0288", "0287", "0286", "0277")
}
