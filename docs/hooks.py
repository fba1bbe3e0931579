"""What MkDocs needs to build the manual from Markdown that also reads well on a code host."""

import html
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from pygments.formatters import HtmlFormatter

ROOT = Path(__file__).parent.parent
OUTSIDE_DOCS = [
    *("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "CITATION.cff", "data/README.md"),
    *("notebooks/README.md", "notebooks/*.ipynb", "notebooks/*.py"),
]
_API_ENTRY = re.compile(r"^( *)- `\.?(\w+)(?:\(.*?\))?`(?!,)", re.MULTILINE)
_EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_files(files: Files, config) -> Files:
    """Lay the site out as the repository is, so that the same relative links work in both."""
    paths = [path for pattern in OUTSIDE_DOCS for path in ROOT.glob(pattern)]
    for file in [file for file in files if file.src_dir == config.docs_dir]:
        files.remove(file)
        paths += [Path(file.abs_src_path)] * (not file.src_uri.endswith((".py", ".pyc")))
    for path in paths:
        name = path.relative_to(ROOT).as_posix()
        files.append(File(name, str(ROOT), config.site_dir, config.use_directory_urls))
    colours = HtmlFormatter(style="friendly").get_style_defs(".highlight pre")
    files.append(File.generated(config, "highlight.css", content=colours))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Give each entry of the API an anchor, such as `#filter_reads` or `#Run.replay`."""
    if page.file.src_uri != "docs/reference/api.md":
        return markdown
    names: list[str] = []

    def anchored(entry: re.Match) -> str:
        names[len(entry[1]) // 4 :] = [entry[2]]
        name, code = ".".join(names), entry[0].lstrip(" -")
        return f'{entry[1]}- <a class="entry" id="{name}" href="#{name}">{code}</a>'

    return _API_ENTRY.sub(anchored, markdown)


def on_page_content(content: str, **_: object) -> str:
    """Turn equations into MathML, which browsers draw with no script and no network."""

    def as_mathml(equation: re.Match) -> str:
        display = "block" if equation[1] == "div" else "inline"
        return convert(html.unescape(equation[2]), display=display)

    return _EQUATION.sub(as_mathml, content)
