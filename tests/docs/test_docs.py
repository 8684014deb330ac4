"""The Python examples of the README and of docs/ run as they are written."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import likewise

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)#?([^)]*)\)")


def program(page):
    """The page's examples as one program, with each line where the page has it."""
    text, lines = page.read_text("utf-8"), []
    for example in EXAMPLE.finditer(text):
        lines += [""] * (text.count("\n", 0, example.start(1)) - len(lines))
        lines += example[1].splitlines()
    return "\n".join(lines)


def page_name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if program(page)], ids=page_name)
def test_the_examples_of_a_page_run(page, tmp_path):
    script = tmp_path / f"{page.stem}_examples.py"
    script.write_text(program(page), "utf-8")
    run = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr.replace(str(script), str(page))


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=page_name
)
def test_the_links_of_a_page_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for link, anchor in LINK.findall(prose):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link


def named_in(page):
    return {*re.findall(r"`([\w-]+)", (ROOT / "docs" / "reference" / page).read_text("utf-8"))}


def test_the_reference_names_every_command(command):
    listed = command("--help").out.partition("Commands")[2]
    commands = {*re.findall(r"^\W{1,3}([a-z][\w-]+)  ", listed, re.MULTILINE)}
    assert len(commands) > 25 and commands <= named_in("cli.md")


def test_the_reference_names_every_call():
    members = vars(likewise.CaseBase).items()
    calls = {name for name, member in members if callable(member) and not name.startswith("_")}
    assert len(calls) > 25 and calls <= named_in("sdk.md")


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link for link, _ in LINK.findall((ROOT / "README.md").read_text("utf-8"))}
    assert {*PAGES[1:]} <= linked
