"""What the docs show and the tests cannot run, each with the check that it gets instead."""

import ast
import re
import shlex
import subprocess
from importlib import import_module
from importlib.metadata import metadata
from importlib.util import find_spec

from packaging.requirements import Requirement

from tests.docs.blocks import ROOT
from tests.docs.parsers import parse
from training.engine.recipe import load_recipe


def options_exist(words, folder=None):
    options = parse(words)
    if "recipe" in options:
        load_recipe(options["recipe"], options["overrides"] or ())


def torchrun_options_exist(words, folder):
    from torch.distributed.run import get_args_parser

    given = get_args_parser().parse_args(words[1:])
    assert given.module
    options_exist(["python", "-m", given.training_script, *given.training_script_args])


def extras_exist(words, folder):
    for word in (word for word in words[2:] if not word.startswith("--")):
        wanted = Requirement(re.sub(r"^\.", "reid-sdk", word))
        if wanted.name == "reid-sdk":
            assert wanted.extras <= set(metadata("reid-sdk").get_all("Provides-Extra")), word


def ci_installs_the_same(words, folder):
    assert set(words[3:]) <= set(re.split(r"[\s()]", (ROOT / ".ci/run").read_text()))


def target_exists(words, folder):
    assert re.search(rf"^{words[1]}:", (ROOT / "Makefile").read_text(), re.M)


def benchmark_exists(words, folder):
    assert find_spec(words[2])


def compose_reads_the_variables(words, folder):
    for word in words[: words.index("docker")]:
        assert f"${{{word.partition('=')[0]}" in (ROOT / "compose.yaml").read_text()


def repository_was_written(words, folder):
    assert list((folder / words[2]).glob("*/config.pbtxt"))


def is_shell(words, folder):
    subprocess.run(["sh", "-nc", shlex.join(words)], check=True)


def imports_exist(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("reid_sdk"):
            assert all(hasattr(import_module(node.module), one.name) for one in node.names)


COMMANDS = {
    # They install.
    r"pip install ": extras_exist,
    r"sudo apt-get install ": ci_installs_the_same,
    r"python3 -m venv |\. \.venv/bin/activate$": is_shell,
    r"make (demo|test|model|gpu)\b": target_exists,
    # They need a GPU, or several machines.
    r"reid train .*method\.kernel=triton": options_exist,
    r"torchrun ": torchrun_options_exist,
    r"tritonserver --model-repository ": repository_was_written,
    # Tracing OSNet takes 20 s, and test_foreign.py does it.
    r"reid import \S+\.pth\.tar": options_exist,
    # It needs a Docker engine.
    r"(\w+=\S+ )+docker compose up ": compose_reads_the_variables,
    # They need the research data.
    r"python -m benchmarks\.": benchmark_exists,
    r"reid train [\w-]+ \$\(python -m benchmarks\.research_data\)": options_exist,
    # They would reach, or listen to, another machine.
    r"reid models download |reid .*--(model|start|teacher) intel-": options_exist,
    r"reid track .*rtsp://": options_exist,
    r"reid serve .*--host 0\.0\.0\.0": options_exist,
}
NEEDS_A_GPU = re.compile(r'device="(cuda|tensorrt)"')  # in a block of Python


def checked_instead(line, folder):
    """Whether `line` is one of `COMMANDS`. If so, it has passed its check."""
    for pattern, check in COMMANDS.items():
        if re.match(pattern, line):
            check(shlex.split(re.sub(r"\$\(.*\)", "", line)), folder)
            return True
    return False
