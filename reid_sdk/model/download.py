"""Fetching other people's networks, each once. Only the first use needs a connection."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from reid_sdk.errors import ModelError, ReidError, one_line
from reid_sdk.io.files import drafts_of, replacing

FOLDER, MIRROR = "REID_MODELS", "REID_MIRROR"
CONNECT_SECONDS, STALL_SECONDS = 3, 30


class DownloadError(ModelError):
    """A network that is not on this machine as its maker published it, and cannot be fetched."""


class _NoAnswerError(DownloadError):
    """From a host that is not worth asking for another file."""


class Remote(NamedTuple):
    url: str
    size: int  # bytes
    checksum: str  # "ALGORITHM:HEX"

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def is_at(self, path: Path) -> bool:
        if path.stat().st_size != self.size:
            return False
        algorithm, _, digest = self.checksum.partition(":")
        return hashlib.new(algorithm, path.read_bytes()).hexdigest() == digest


type Release = tuple[Remote, ...]  # files that go together


class Published(NamedTuple):
    """A network at its maker's address. Its releases share file names, and any of them serves."""

    releases: Sequence[Release]

    @property
    def size(self) -> int:
        return sum(remote.size for remote in self.releases[0])

    def is_kept(self) -> bool:
        return all((models_folder() / remote.name).exists() for remote in self.releases[0])

    def fetch(self) -> Path:
        """The path of its first file."""
        from filelock import FileLock

        folder = models_folder()
        path = folder / self.releases[0][0].name
        try:
            if self.is_kept():  # so that a read-only folder needs no lock
                _agreeing(self.releases, folder)
            else:
                folder.mkdir(parents=True, exist_ok=True)
                with FileLock(folder / f".{path.stem}.lock"):  # freed if its process is killed
                    for remote in self.releases[0]:
                        for draft in drafts_of(folder / remote.name):  # of a run that was killed
                            draft.unlink()
                    _download_any(_agreeing(self.releases, folder), folder)
        except OSError as error:
            raise DownloadError(
                f"cannot keep {path.name} in {folder}: {error.strerror or error}; "
                f"set {FOLDER} to another folder"
            ) from error
        return path

    def keep(self) -> Path:
        return self.fetch()


class HubFile(NamedTuple):
    repository: str
    file: str
    size: int

    def is_kept(self) -> bool:
        return (models_folder() / self.repository / self.file).exists()

    def fetch(self) -> Path:
        return hub_file(self.repository, self.file)

    def keep(self) -> Path:
        """In the models' folder, and not only in the hub's cache, so that one folder holds all."""
        kept = models_folder() / self.repository / self.file
        if not self.is_kept():
            source = self.fetch()
            with replacing(kept) as draft:
                shutil.copyfile(source, draft)
        return kept


type Source = Published | HubFile


def models_folder() -> Path:
    return Path(os.environ[FOLDER]).expanduser() if os.environ.get(FOLDER) else cache_folder()


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("reid-sdk", appauthor=False) / "models"


def hub_file(
    repository: str, file: str, revision: str | None = None, *, newest: bool = False
) -> Path:
    """From the Hugging Face hub. Unless `newest`, a copy on this machine is used without asking."""
    import huggingface_hub as hub
    from huggingface_hub import constants
    from huggingface_hub.errors import HfHubHTTPError

    # Users of a mirror set this to years, and a wait of over 24 days overflows in the hub's client.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
    try:
        if not newest:
            if not revision and (kept := models_folder() / repository / file).is_file():
                return kept
            seen = hub.try_to_load_from_cache(repository, file, revision=revision)
            if isinstance(seen, str):
                return Path(seen)
            # With no connection this fails at once, where a download would retry for 23 seconds.
            with suppress(HfHubHTTPError):
                url = hub.hf_hub_url(repository, file, revision=revision)
                hub.get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        return Path(hub.hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # the hub's client passes on its HTTP library's errors too
        raise DownloadError(
            f"cannot download {repository} from the Hugging Face hub: {one_line(error)}"
        ) from error


def _agreeing(releases: Sequence[Release], folder: Path) -> Sequence[Release]:
    """Those that the files in `folder` are of. Any other file may be the user's, and so stays."""
    for at, first in enumerate(releases[0]):
        path = folder / first.name
        if path.exists() and not (releases := [r for r in releases if r[at].is_at(path)]):
            raise DownloadError(
                f"{path} is damaged, or not the file that its maker published: "
                "delete it to download it again"
            )
    return releases


def _download_any(releases: Sequence[Release], folder: Path) -> None:
    failures: list[ReidError] = []
    silent = set()
    for release in releases:
        if (host := urlsplit(_address(release[0])).netloc) in silent:
            continue
        try:
            with ExitStack() as drafts:  # none takes its name until all are whole
                for remote in release:
                    if not (path := folder / remote.name).exists():
                        _download(remote, drafts.enter_context(replacing(path)))
            return
        except ReidError as error:
            failures.append(error)
            if isinstance(error, _NoAnswerError):
                silent.add(host)
    names = " and ".join(remote.name for remote in releases[0])
    raise DownloadError(f"{failures[0]}; with no network, put {names} in {folder}") from failures[0]


def _address(remote: Remote) -> str:
    mirror = os.environ.get(MIRROR)
    return f"{mirror.rstrip('/')}/{remote.name}" if mirror else remote.url


def _download(remote: Remote, draft: Path) -> None:
    import httpx
    from tqdm import tqdm

    url = _address(remote)
    parts = urlsplit(url)
    failed = f"cannot download {remote.name} from {parts.hostname or url}"  # with no password
    timeout = httpx.Timeout(STALL_SECONDS, connect=CONNECT_SECONDS)
    try:
        with httpx.stream("GET", url, timeout=timeout, follow_redirects=True) as response:
            if not response.is_success:
                raise DownloadError(f"{failed}: it answers {response.status_code}")
            with (
                draft.open("wb") as file,
                tqdm(
                    desc=remote.name, total=remote.size, unit="B", unit_scale=True, disable=None
                ) as bar,
            ):
                for chunk in response.iter_bytes():
                    bar.update(file.write(chunk))
                    if file.tell() > remote.size:
                        break
    except (httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError) as error:  # or a bad proxy
        raise _NoAnswerError(f"{failed}: {one_line(error)}") from error
    if not remote.is_at(draft):
        raise DownloadError(f"{failed}: its size or checksum is not the one that its maker gives")
