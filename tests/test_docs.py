"""The Python examples in the README and the docs run as written, each page's in order."""

import re
from pathlib import Path

import pytest

import genstore as gs
from docs import generate
from genstore.system.config import SystemConfig

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"gs": gs}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert names["run"].seconds > 0 if "run" in names else len(names["table"])


def anchors(page):
    text = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "notebooks/README.md"], ids=lambda p: p.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()
    ] == []


@pytest.mark.parametrize("name", ["reference", "keys"])
def test_a_generated_page_is_current(name):
    assert (ROOT / f"docs/{name}.md").read_text() == generate.PAGES[name](), "run `make docs`"


def test_the_configuration_example_loads(tmp_path):
    (tmp_path / "mine.toml").write_text(blocks(ROOT / "docs/configuration.md", "toml")[0])
    config = SystemConfig().changed(tmp_path / "mine.toml")
    assert (config.ssd.channels, config.host.cores) == (32, 16)
