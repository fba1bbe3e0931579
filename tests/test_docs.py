"""The manual's examples run and show what they print, and its generated pages are current.

`make site` checks the links between its pages.
"""

import re
import shlex
from dataclasses import fields

import nbformat
import pytest

from docs import examples, generate
from docs.examples import BLOCK, PAGES, ROOT
from genstore.cli.arguments import parser
from genstore.stages.classifying import graphs as classifying
from genstore.stages.filtering import mapper
from genstore.stages.profiling import hardware as profiling
from genstore.system.encodings import DECODER
from genstore.system.hosts import HOSTS, HostConfig

WITH_EXAMPLES = [page for page in PAGES if "```" in page.read_text()]


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=name)
def test_the_examples_run_and_their_output_is_current(page, tmp_path):
    assert examples.run(page, tmp_path) == page.read_text(), "run `make docs PARTS=examples`"
    for plot in examples.plots(page):
        assert (tmp_path / plot.name).exists(), "no example saves it"
        assert plot.stat().st_size < 60_000


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=name)
def test_every_block_is_an_example_or_its_input_or_output(page):
    assert "```" not in BLOCK.sub("", page.read_text()), "a block is malformed"
    for block in BLOCK.finditer(page.read_text()):
        assert block["title"] or block["language"] in ("python", *examples.SHELL), block[0]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_a_command_within_a_sentence_has_valid_options(page):
    """Those are the ones that take minutes, or need the reader's own files."""
    for command in re.findall(r"`genstore ([a-z][^`]* -[^`]*)`", page.read_text()):
        if page not in (path for path, _ in generate.PAGES.values()):
            parser().parse_args(shlex.split(command))


def test_a_failing_or_foreign_command_is_an_error(tmp_path):
    for line, error in [("genstore example none", RuntimeError), ("ls", ValueError)]:
        (folder := tmp_path / error.__name__).mkdir()
        (page := tmp_path / "page.md").write_text(f"```sh\n{line}\n```\n")
        with pytest.raises(error, match=line):
            examples.run(page, folder)


@pytest.mark.parametrize("part", ["api", "commands", "keys"])
def test_a_generated_page_is_current(part):
    path, text = generate.PAGES[part]
    assert path.read_text() == generate.GENERATED + text(), f"run `make docs PARTS={part}`"


@pytest.mark.parametrize("heading", generate.CONFIGS)
def test_a_configurations_docstring_describes_each_of_its_keys(heading):
    config, _ = generate.CONFIGS[heading]
    meanings = generate.described(config, "Attributes")
    assert list(meanings) == [field.name for field in fields(config)]
    assert [key for key, text in meanings.items() if not text.endswith(".")] == []


def test_every_operation_of_the_genomics_systems_is_described():
    tables = [module.HOST_RATES for module in (mapper, profiling, classifying)]
    tables += [classifying.GPU_RATES, DECODER.rates]
    tables += [rates for host in HOSTS.values() for rates in (host.rates, host.accelerator_rates)]
    names = ", ".join(generate.described(HostConfig, "Operations")).split(", ")
    assert sorted(names) == sorted(set().union(*tables))


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert [page for page in others if f"({name(page)})" not in readme.read_text()] == []


def test_every_image_is_shown():
    shown = {plot.resolve() for page in PAGES for plot in examples.plots(page)}
    assert set(ROOT.glob("docs/images/*.png")) == shown


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=name)
def test_a_notebooks_links_lead_somewhere(path):
    text = "\n".join(c.source for c in nbformat.read(path, 4).cells if c.cell_type == "markdown")
    for link in re.findall(r"\]\(([\w./-]+)[#)]", text):
        assert (path.parent / link).exists(), link
