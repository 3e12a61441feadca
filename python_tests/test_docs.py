"""Runs the examples of the README and the manual, and checks their links."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from temporal_fast.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*/*.md"))]
CARDS = sorted(ROOT.glob("temporal_fast/pretrained/*/README.md"))
NOTES = [ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", ROOT / "examples/README.md"]
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```(\w+)\n(.*?)^```", re.M | re.S)


def blocks(page, *languages):
    found = BLOCK.findall(page.read_text("utf-8"))
    return [code for skipped, language, code in found if language in languages and not skipped]


def example_commands(page):
    """The `temporal-fast` commands that need only the files in examples/."""
    text = "\n".join(blocks(page, "sh", "bash", "console")).replace("\\\n", " ")
    commands = re.findall(r"(?:^|&& |^\$ )temporal-fast (.*examples/.*)$", text, re.M)
    return [shlex.split(re.split(r" [|>]", line)[0], comments=True) for line in commands]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
def test_python_examples_run(page, scratch_folder):
    namespace = {"__name__": "__main__"}
    for code in blocks(page, "python"):
        exec(compile(code, name(page), "exec"), namespace)
    assert namespace.keys() - {"__name__", "__builtins__"}


@pytest.mark.parametrize("page", [page for page in PAGES if example_commands(page)], ids=name)
@pytest.mark.slow
def test_example_commands_succeed(page, scratch_folder):
    for arguments in example_commands(page):
        assert main(arguments) == 0, arguments


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, *CARDS, *NOTES], ids=name)
def test_links_lead_to_files_and_headings(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts/api_reference.py"))
    assert (ROOT / "docs/reference/api.md").read_text("utf-8") == script["page"]()


def test_the_readme_shows_real_output(scratch_folder, capsys):
    readme = ROOT / "README.md"
    table, printed = blocks(readme, "text")
    main(example_commands(readme)[0])
    assert capsys.readouterr().out.split() == table.split()
    exec(blocks(readme, "python")[0], {})
    assert capsys.readouterr().out == printed
