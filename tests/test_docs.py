"""The docs' links lead somewhere, and the examples for crops run as written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import write_figure

ROOT = Path(__file__).parent.parent
RUN = ["README.md", *(f"docs/{page}.md" for page in ("python", "commands", "matching", "gallery"))]


def test_every_link_leads_to_a_file():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


@pytest.mark.parametrize("page", RUN)
def test_the_examples_run(page, market, tmp_path):
    shutil.copytree(market / "query", tmp_path / "crops/door")
    (tmp_path / "labelled").symlink_to(market)
    for shot, name in enumerate(["ana-1.jpg", "ana-2.jpg", "someone.jpg"]):
        write_figure(tmp_path / name, 20, shot=shot)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    blocks = re.findall(
        r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S
    )
    assert blocks
    for language, code in blocks:
        command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True, timeout=300
        )
