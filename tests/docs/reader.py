"""Following a page's blocks in order, as its reader would."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from tests.docs import exceptions
from tests.docs.blocks import SHELLS
from tests.docs.parsers import parse
from tests.docs.processes import Process
from tests.forking import SECONDS
from tests.gpu import tensorrt
from tests.support import missing
from training.engine.recipe import RECIPES, load_recipe

DATA = {
    "json": json.loads,
    "toml": tomllib.loads,
    "csv": lambda text: list(zip(*csv.reader(text.splitlines()), strict=True)),
}
LIKE_CODE = re.compile(r"^\s*(\$|reid|python3?|pip|make|curl|docker|torchrun|import|from) ", re.M)
SMALLER = {
    "stripes": ["network.height=64", "network.width=16", "network.stripes=4"],
    "transformer": ["network.height=56", "network.width=28", "network.layers=1"],
}
ADDRESS = "127.0.0.1:8000"  # in the docs; the page's own server takes a free port


class Reader(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder, self._numbers, self._address = folder, count(), None

    def follow(self, block):
        if block.language in SHELLS:
            assert block.commands(), "this block holds no command"
            for line in block.commands():
                self.type(line)
        elif block.language == "python":
            self._python(block.text)
        elif block.language in DATA:
            DATA[block.language](block.text)
            if block.title:
                (self._folder / block.title).write_text(block.text, encoding="utf-8")
        else:  # a formula, or output
            assert block.language in ("", "text"), f"no way to run {block.language}"
            assert not LIKE_CODE.search(block.text), "fence this block, and name its language"

    def type(self, line):
        line = re.sub(r" \.\.\.$", f" --data people/ --out runs/{next(self._numbers)}", line)
        if exceptions.checked_instead(line, self._folder):
            return
        words = shlex.split(line := self._local(line))
        if words[0] == "reid":
            self._reid(words)
        elif words[:2] == ["python", "-m"]:
            if words[2] == "export.tensorrt":
                tensorrt()
            self.start(*words[1:]).wait()
        elif words[0] == "curl":
            if not shutil.which("curl"):
                missing("no curl on the PATH")
            self._shell(f"{line} --fail-with-body --noproxy '*'")
        else:
            assert words[0] in ("export", "mkdir", "cp", "head"), f"no way to run {line}"
            self._shell(line)

    def start(self, *arguments):
        log = self._folder / f".{next(self._numbers)}.log"
        process = Process(arguments, self._folder, log)
        self.callback(process.kill)
        return process

    def _reid(self, words):
        if words[1] == "serve":
            self._address = self.start("-m", "reid_sdk.cli", *words[1:], "--port", 0).address()
        else:
            self.start("-m", "reid_sdk.cli", *_shortened(words)[1:]).wait()

    def _python(self, code):
        if exceptions.NEEDS_A_GPU.search(code):
            exceptions.imports_exist(code)
        else:
            script = self._folder / f".{next(self._numbers)}.py"
            script.write_text(self._local(code), encoding="utf-8")
            self.start(script).wait()

    def _shell(self, line):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        options = {"cwd": self._folder, "env": os.environ | {"PATH": path}, "timeout": SECONDS}
        subprocess.run(["sh", "-ec", line], check=True, **options)

    def _local(self, text):
        """An example may reach the server that its page started, and nothing else."""
        for address in re.findall(r"\w+://([^/\s\"']*)", text):
            assert address == ADDRESS, f"{address} is another machine"
            assert self._address, "no server has been started"
        return text.replace(ADDRESS, self._address or ADDRESS)


def _shortened(words):
    """Training takes two steps, on small images or from a small start, by any small recipe."""
    if words[1] == "adapt":
        options = parse(words)
        changes = ["epochs=1", "method.people=4", *["method.steps=2"] * (not options["labelled"])]
        start = ["--start=run/best.pt"] * (options["start"] == "default")
        return [*words, *start, *(f"--set={change}" for change in changes)]
    if words[1] != "train":
        return words
    exceptions.options_exist(words)
    options = parse(words)
    name = options["recipe"]
    name += "-small" * (RECIPES / f"{name}-small.toml").exists()
    recipe = load_recipe(name, options["overrides"] or ())
    changes = ["start=random"] * (recipe.start == "imagenet")
    changes += SMALLER.get(recipe.network.kind, [])
    changes += ["method.steps=2"] * hasattr(recipe.method, "steps")
    changes += ["method.people=4", *["method.copies=4", "copies=1"] * bool(recipe.copies)]
    words = [name if word == options["recipe"] else word for word in words]
    return [*words, "--epochs", "1", *(f"--set={change}" for change in changes)]
