"""A real server in a thread, and a model whose answers do not depend on any trained weights."""

import threading
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx
import onnx.parser

from reid_sdk import ReIdentifier
from reid_sdk.errors import ModelError
from reid_sdk.images import Size, encode_jpeg, encode_png
from reid_sdk.images.figures import draw_figure
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Calibration, Manifest, Matcher
from serving.app import create_app
from serving.client import Client
from serving.protocol.limits import Limits
from serving.service import Service
from serving.transport.listener import address_of, listen, new_server

SIZE = Size(128, 64)
FINGERPRINT = """<ir_version: 8, opset_import: ["" : 17]>
fingerprint (float[N, 3, 128, 64] images) => (float[N, 96] embeddings {maps})
<float gain = {{400}}, int64[4] shape = {{-1, 24, 2, 2}}> {{
    blocks = AveragePool<kernel_shape = [16, 16], strides = [16, 16]>(images)
    angles = Mul(blocks, gain)
    waves = Sin(angles)
    flat = Flatten(waves)
    embeddings = LpNormalization<axis = 1>(flat)
    grid = Reshape(waves, shape)
    maps = LpNormalization<axis = 1>(grid)
}}"""


def fingerprint_model(*, matcher=False):
    """The same pixels score 1, and any others about 0."""
    text = FINGERPRINT.format(maps=", float[N, 24, 2, 2] maps" * matcher)
    manifest = Manifest(
        name="fingerprint",
        method="test",
        height=SIZE.height,
        width=SIZE.width,
        dimension=96,
        precision="fp32",
        space=f"fingerprint-{matcher}",
        calibration=Calibration(
            scores=(0, 0.15, 0.3), lowest_rate=0.001, drift=0, margins=[(1, 1, 1)]
        ),
        matcher=Matcher(shape=(24, 2, 2), weights=(0.125,) * 4, bias=0) if matcher else None,
    )
    return ModelFile.assemble(onnx.parser.parse_model(text), manifest, "fingerprint")


def figure(person, shot=0):
    return draw_figure(person, person, shot, SIZE)


def png(person):
    return encode_png(figure(person))


def jpeg(person):
    return encode_jpeg(figure(person))


def images(*pictures):
    return [("images", (f"{at}.jpg", data)) for at, data in enumerate(pictures)]


def no_detector():
    raise ModelError("there is no detector")


@contextmanager
def running(model=None, gallery=None, key=None, can_enroll=True, detector=no_detector, **limits):
    with (
        listen("127.0.0.1", 0, has_key=bool(key)) as listener,
        ReIdentifier(model or fingerprint_model(), gallery=gallery) as reid,
        closing(
            Service(reid, Limits(**limits), can_enroll=can_enroll, detector=detector)
        ) as service,
        httpx.Client(base_url=address_of(listener), timeout=60, trust_env=False) as http,
        Client(address_of(listener), key, retries=0) as client,
    ):
        url, port = address_of(listener), listener.getsockname()[1]
        server = new_server(create_app(service, key), service.limits)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()

        def stop():
            server.should_exit = True
            thread.join()

        try:
            yield SimpleNamespace(
                url=url,
                port=port,
                reid=reid,
                service=service,
                http=http,
                client=client,
                stop=stop,
                connections=server.server_state.connections,
            )
        finally:
            stop()


@contextmanager
def model_held(server):
    """Passes of the model wait until the block ends, as they would on a busy machine."""
    embedder, release = server.reid.embedder, threading.Event()
    run = embedder.run
    embedder.run = lambda crops: release.wait(60) and run(crops)
    try:
        yield
    finally:
        release.set()
        del embedder.run


def metric(http, name):
    lines = (line.rpartition(" ") for line in http.get("/metrics").text.splitlines())
    return next((float(value) for key, _, value in lines if key == name), 0)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def refusal(response):
    return response.status_code, response.json()["detail"]
