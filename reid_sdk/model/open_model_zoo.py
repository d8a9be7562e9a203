"""Where Intel publishes the networks that we name. Each one's `model.yml` gives these facts."""

from __future__ import annotations

from reid_sdk.model.download import Published, Remote

TERMS = "Apache-2.0"
_STORE = "https://storage.openvinotoolkit.org/repositories/open_model_zoo"
_FOLDERS = {
    "2020.2": "https://download.01.org/opencv/2020/openvinotoolkit/2020.2/open_model_zoo/models_bin/3",
    "2021.4": f"{_STORE}/2021.4/models_bin/3",
    "2023.0": f"{_STORE}/2023.0/models_bin/1",
}
# For each release of a network, the size and checksum of its FP16 .xml file and of its .bin file.
_FILES = {
    # Our figures are of 2020.2. 2021.4 has the same weights, and 2023.0 is today's conversion.
    "person-detection-retail-0013": {
        "2020.2": (
            (358207, "sha256:64cf65471e6e9ff73d34ea619873da50f67439f1e006a76b45ab9a202385d066"),
            (1445736, "sha256:56eeccbeb3f27144046edacb95b459d60f3930f54051ef5b9e5253923c07b672"),
        ),
        "2021.4": (
            (382841, "sha256:21f3e382674f1587d2677a97f25e7e1555b8b6f90fec036d752daac086c3183b"),
            (1445736, "sha256:56eeccbeb3f27144046edacb95b459d60f3930f54051ef5b9e5253923c07b672"),
        ),
        "2023.0": (
            (
                571233,
                "sha384:99ad3d4580a0123bef05ff77b6f46ccec16de974d1f5699fb94cd842e3242c6aa641f4977f9a5bb2f0fab42fe51cbb63",
            ),
            (
                1445734,
                "sha384:a67422e3b5ec76057651d2a0237eab862de00e968c7eef1e5f333849ae64f91900bcd30a23e1b7dbaa07313e358759b9",
            ),
        ),
    },
    "person-detection-0200": {
        "2023.0": (
            (
                254619,
                "sha384:654a515935f6dffc0440cffdeeb6a889bc25bf5d64e425ce2337070cdbcce1b1fbbcf42e4b2761265eb65ec07c1cd6f7",
            ),
            (
                3634654,
                "sha384:10b6f79b495ad1ef13748938c452379c6b6cd825d11426ffa68be3eeed6c48a0af04e0b913c843e6e7431aa1c13f5471",
            ),
        ),
    },
    "person-detection-0201": {
        "2023.0": (
            (
                254808,
                "sha384:942e46956337770c06bde6a96a40c34eca97fb5c210171bc61477bccdedccc574b1654740dd947d1f611ed4979c5f2a4",
            ),
            (
                3634654,
                "sha384:3840ca7a33d20c665dbe295b81e2eaacdb7e123e83c7fa547ae888c8ca15fbcd1a2f5f0d28ca043b870df0a9fb994ecb",
            ),
        ),
    },
    "person-detection-0202": {
        "2023.0": (
            (
                254889,
                "sha384:7746ed6534bb59c9d16e7af4dbcbc768772288d48aca7e081c059eb1924ea956c67f23381a860a0bf0e187d66b7f1955",
            ),
            (
                3634654,
                "sha384:2a149bc8c2f02965c59a998d7ca7868e4ba537c223ae492a8a177386f98997d8c15204f1c7fe847a51c660d9d4116d10",
            ),
        ),
    },
    "person-reidentification-retail-0277": {
        "2023.0": (
            (
                616140,
                "sha384:554b403108fea776cb54c971c4c8acfaaeaae3884b5945eefbcbad8b9ed3c84f0382cb72c666c02c07129826a668d79e",
            ),
            (
                4178806,
                "sha384:0466aa71c44a14aa902a609c6500f4bc087cabbfa09c1e5bfb309f0a7e89fcdd9971e0359663e31803e3611bfa4d2353",
            ),
        ),
    },
    "person-reidentification-retail-0286": {
        "2023.0": (
            (
                611793,
                "sha384:8bee621289b7b8f29ffdaf1eb86af4f0b9bd3077d134676f2f53c5fd86f9103405a2ce5c605f548ae9261dead48849e2",
            ),
            (
                2453724,
                "sha384:5c53f14f0bf4c9f7cc779a0e3dd424e6226b45954706aecde9056858e1469538091d16a1763f968955f86aabf1c4f42a",
            ),
        ),
    },
    "person-reidentification-retail-0287": {
        "2023.0": (
            (
                614946,
                "sha384:922cc5560fa298a9f02cac5bad5cbeeaee2a913ec435ae6f446d0c783936598b333c017ce1a702b605c2fd7fa33a6ee7",
            ),
            (
                1181124,
                "sha384:ad86ea0b8661e43b01482fef63b2fe423ec9df8e55f6283f28c01094223f7731e4d60de5700036e6a2df7ebae0f5012d",
            ),
        ),
    },
    "person-reidentification-retail-0288": {
        "2023.0": (
            (
                614533,
                "sha384:18814c6445b35224987bc44bcbdb47da6c3826e5da0b6aa00a88c06bf71491a8c4f42e1f62424c077cce46e76a41f7a2",
            ),
            (
                364098,
                "sha384:0a5ca9d000ce63b078149a3aa3993cd6e92d52fdecf1ff58fbe717481c2043db348938c32fed964846817dc321825a4c",
            ),
        ),
    },
}


def published(network: str) -> Published:
    releases = [
        tuple(
            Remote(f"{_FOLDERS[release]}/{network}/FP16/{network}{suffix}", *facts)
            for suffix, facts in zip((".xml", ".bin"), files, strict=True)
        )
        for release, files in _FILES[network].items()
    ]
    return Published(releases)


MODELS = {
    f"intel-{number}": published(f"person-reidentification-retail-{number}")
    for number in ("0288", "0287", "0286", "0277")
}
