"""`reid serve`."""

from __future__ import annotations

import gc
import logging
import os
import signal
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from reid_sdk import ReIdentifier, ReidError
from reid_sdk.cameras import MultiCameraTracker, Site
from reid_sdk.cameras.tracker import KEEP, LINK_WINDOW
from reid_sdk.cli import options, video_options
from reid_sdk.cli.output import print_terms
from reid_sdk.extras import needs_extra
from reid_sdk.images import MAX_PIXELS
from reid_sdk.video import detectors
from serving.protocol.limits import MIB, Limits

DEFAULT = Limits()

log = logging.getLogger(__name__)


def serve(
    gallery: Annotated[
        str | None,
        typer.Option(
            envvar="REID_GALLERY",
            help="A SQLite file or a postgresql:// URL. Without one, it only embeds.",
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs REID_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
    detector: video_options.DetectorOption = detectors.DEFAULT,
    site: video_options.SiteOption = None,
    link_window: video_options.LinkWindowOption = LINK_WINDOW,
    keep: video_options.KeepOption = KEEP,
    keep_pictures: video_options.KeepPicturesOption = False,
    audit_log: Annotated[
        Path | None, typer.Option(help="Write the audit here, not to stderr.")
    ] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="Serve HTTPS with this PEM file.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="The certificate's private key.")] = None,
    max_body_mib: Annotated[int, typer.Option(min=1, help="Of one request.")] = (
        DEFAULT.body_bytes // MIB
    ),
    max_images: Annotated[int, typer.Option(min=1, help="In one request.")] = DEFAULT.images,
    max_megapixels: Annotated[
        int, typer.Option(min=1, max=MAX_PIXELS // 10**6, help="Of one picture.")
    ] = DEFAULT.pixels // 10**6,
    queue: Annotated[int, typer.Option(min=1, help="Pictures held before 503.")] = DEFAULT.queue,
) -> None:
    """Put a model and a gallery on the network, with a page for operators."""
    with needs_extra("serve"):
        from serving.app import create_app
        from serving.service import Service
        from serving.service.audit import write_audit_to
        from serving.service.detection import default_detector
        from serving.transport.listener import address_of, listen, new_server

    key = _api_key()
    if tls_key and not tls_cert:
        raise ReidError("--tls-key needs --tls-cert")
    limits = Limits(
        body_bytes=max_body_mib * MIB, images=max_images, pixels=max_megapixels * 10**6, queue=queue
    )
    if audit_log:
        write_audit_to(audit_log)
    if not (link_window > 0 and keep > 0):
        raise ReidError("--link-window and --keep must be positive numbers of seconds")
    tracker = partial(
        MultiCameraTracker,
        site=Site.load(site) if site else None,
        link_window=link_window,
        keep=keep,
        keep_pictures=keep_pictures,
    )
    # One that is named is opened now, so that a mistake in it stops the start.
    named = None if detector == detectors.DEFAULT else detectors.open_detector(detector, device)
    with (
        listen(host, port, has_key=key is not None) as listener,
        ReIdentifier(model, device=device, gallery=gallery) as reid,
        closing(
            Service(
                reid,
                limits,
                can_enroll=gallery is not None,
                detector=lambda: named or default_detector(device),
                tracker=tracker,
            )
        ) as service,
    ):
        server = new_server(create_app(service, key), limits, tls_cert, tls_key)
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises it again when it is done
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        print_terms(reid, model, always=True)
        if gallery is None:
            log.info("No --gallery: this server embeds, and enrols nobody.")
        else:
            log.info(
                "%s has %d entries.", reid.gallery.connection.store.location, len(reid.gallery)
            )
        address = address_of(listener, tls=tls_cert is not None)
        log.info("Serving %s on %s at %s", reid.manifest.name, reid.device, address)
        gc.freeze()  # a full collection would walk every imported module, in the midst of requests
        server.run([listener])


def _api_key() -> str | None:
    """Not an option, since other users can read a command line."""
    if "REID_API_KEY" not in os.environ:
        return None
    key = os.environ["REID_API_KEY"].strip()
    if not (key and key.isascii() and key.isprintable()):
        raise ReidError("REID_API_KEY is set, but is empty or is not printable ASCII")
    return key
