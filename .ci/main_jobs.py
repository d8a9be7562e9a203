"""Does the named jobs briefly, as a user would, in this folder and this Python's install."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from reid_sdk.demo.footage import Walk, film
from reid_sdk.images import Size
from reid_sdk.images.figures import draw_figure

REID = str(Path(sys.executable).with_name("reid"))
FIGURE, NOON = Size(128, 64), "2026-05-04T12:00Z"


def run(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def reid(line: str) -> str:
    return run(REID, *line.split())


def draw_crops() -> None:
    for person, camera, shot in np.ndindex(24, 2, 2):
        path = Path(f"crops/{person + 1:04}_c{camera + 1}s1_{shot:06}_00.jpg")
        path.parent.mkdir(exist_ok=True)
        cv2.imwrite(str(path), draw_figure(person, camera, shot, FIGURE))
    cv2.imwrite("query.jpg", draw_figure(0, 0, 0, FIGURE))


def crops() -> None:
    assert "--gallery" in reid("index --help")
    reid("index crops --gallery crops.db")
    best = json.loads(reid("search query.jpg --gallery crops.db --sheet sheet.png --json"))[0]
    assert best["source"].endswith("0001_c1s1_000000_00.jpg"), best
    assert json.loads(reid("evaluate --data crops --plot cmc.png --json"))["rank1"] > 50


def video() -> None:
    film(Path("door.mp4"), 0, [Walk(0, 0, 60), Walk(1, 0, 170, leftwards=True)], seconds=2)
    door = f"door.mp4 --detections door.txt --time {NOON}"
    reid(f"index {door} --gallery video.db")
    best = json.loads(reid("search query.jpg --gallery video.db --json"))[0]
    assert best["box"][1] == 60, best
    reid(f"track {door} --out tracks.jsonl --video drawn.mp4")
    scores = json.loads(reid("evaluate --tracks tracks.jsonl --truth door.txt --json"))["across"]
    assert scores["idf1"] > 80, scores


def serve() -> None:
    from serving.client import Client

    command = [REID, "serve", "--gallery", "served.db", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as server:
        try:
            said = ""
            while not (address := re.search(r"http://127\.0\.0\.1:\d+", said)):
                line = server.stdout.readline()
                assert line, said
                said += line
            with Client(address[0]) as client:
                client.enroll("Ana", "query.jpg")
                assert client.search("query.jpg")[0][0].name == "Ana"
        finally:
            server.terminate()


def train() -> None:
    network = '{kind="stripes",height=32,width=16,blocks=[0,1],expansion=16,dimension=24}'
    changes = f"start=random network={network} method.people=4 method.pictures=2"
    options = " ".join(f"--set {change}" for change in changes.split())
    reid(f"train default --data crops --epochs 1 --out run {options}")
    run(sys.executable, "-m", "export.onnx", "--ckpt", "run/best.pt", "--out", "trained.onnx")
    reid("index query.jpg --model trained.onnx --gallery trained.db")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (crops, video, serve, train)}
    draw_crops()
    for name in sys.argv[1:]:
        start = time.monotonic()
        jobs[name]()
        print(f"{name} works ({time.monotonic() - start:.0f} s)", flush=True)
