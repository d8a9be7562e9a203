"""The docs' links lead somewhere, and their examples run as written."""

import re
import shutil

import pytest

from tests.docs import exceptions
from tests.docs.blocks import PAGES, ROOT, blocks_of, tokens_of
from tests.docs.parsers import commands_and_options
from tests.docs.reader import Reader
from tests.docs.workspace import write_workspace


def read(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    tokens = tokens_of(read(page))
    titles = (tokens[at + 1].content for at, one in enumerate(tokens) if one.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return write_workspace(tmp_path_factory.mktemp("workspace"))


@pytest.fixture
def reader(workspace, tmp_path):
    skipped = shutil.ignore_patterns(".drawn")
    with Reader(shutil.copytree(workspace, tmp_path / "here", True, skipped)) as reader:
        yield reader


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_block_of_a_page_runs(page, reader):
    for block in blocks_of(read(page)):
        print(f"{page.name}, line {block.line}")  # shown if it fails
        reader.follow(block)


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ("    reid demo", "fence this block"),
        ("```rust\nfn main() {}\n```", "no way to run rust"),
        ("```sh\nunzip crops.zip\n```", "no way to run unzip"),
        ("```sh\nreid search someone.jpg --gallery absent.db\n```", "no such gallery"),
        ("```python\nimport reid_sdk.absent\n```", "No module named"),
        ("```sh\npip install '.[absent]'\n```", "absent"),
        ("```sh\ntorchrun -m training mcrn --out run --absent\n```", "No such option"),
        ("```sh\nreid train mcrn --out run --set method.absent=1\n```", "absent"),
    ],
)
def test_a_wrong_block_fails(block, cause, reader):
    with pytest.raises(Exception, match=cause):
        reader.follow(*blocks_of(block))


def test_the_examples_folder(reader):
    """BoxMOT and Ultralytics are AGPL, and are not installed."""
    for example in (ROOT / "examples").glob("*.py"):
        exceptions.imports_exist(read(example))
    lines = reader.start(ROOT / "examples/with_supervision.py", "door.mp4").wait().splitlines()
    assert re.fullmatch(r"\d+ \[\d+, \d+\]", lines[-1])
    lines = reader.start(ROOT / "examples/zones_and_lines.py", "door.mp4").wait().splitlines()
    assert lines[-3:] == ["in the left half: 1", "crossed one way: 0", "crossed back: 0"]


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {file}#{anchor}"


def test_the_readme_lists_every_page():
    assert not [page.name for page in PAGES[1:] if f"/{page.name})" not in read(PAGES[0])]


def test_the_reference_lists_every_command_and_option():
    own, shared = read(ROOT / "docs/commands.md").split("## Shared options")
    for name, options in commands_and_options().items():
        [row] = re.findall(rf"^\| `{name}\b.*", own, re.M)
        listed = set(re.findall(r"`(-[\w-]+)`", row))
        assert listed <= set().union(*options), name
        listed |= set(re.findall(r"`(-[\w-]+)`", shared))
        assert not [spellings for spellings in options if not spellings & listed], name
