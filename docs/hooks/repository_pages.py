"""Give the site a page for each file of the repository that the manual links to, such as a test or the README.

Links are written as paths in the repository, so that they also work in a clone. One that leads nowhere is left as it
is, for MkDocs to report.
"""

import json
import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[2]
TOP_PAGES = {
    "README.md": "index.md",
    "README.zh.md": "README.zh.md",
    "CHANGELOG.md": "CHANGELOG.md",
    "CONTRIBUTING.md": "CONTRIBUTING.md",
    "docs/tutorial.ipynb": "tutorial.md",
}
# Code is matched first, so that what looks like a link inside it is passed over.
CODE_OR_LINK = re.compile(r"(?ms)^(?P<fence>```+).*?^(?P=fence)$|`[^`\n]*`|\]\((?!https?:)(?P<path>[^)#]+)")


def on_files(files: Files, config: MkDocsConfig) -> None:
    waiting = [(page, ROOT / "docs" / page.src_uri) for page in files.documentation_pages()]

    def add_page(path: Path) -> File:
        page = File.generated(config, uri_of(path), content=as_markdown(path))
        files.append(page)
        waiting.append((page, path))
        return page

    def relink(page: File, origin: Path) -> None:
        def replace(found: re.Match[str]) -> str:
            if not found["path"]:
                return found[0]
            target = (origin.parent / found["path"]).resolve()
            if not target.exists():
                return found[0]
            linked = files.get_file_from_path(uri_of(target)) or add_page(target)
            return "](" + posixpath.relpath(linked.src_uri, posixpath.dirname(page.src_uri))

        page.content_string = CODE_OR_LINK.sub(replace, page.content_string)

    for name in TOP_PAGES:
        add_page(ROOT / name)
    while waiting:
        relink(*waiting.pop())


def uri_of(path: Path) -> str:
    name = path.relative_to(ROOT).as_posix()
    if name in TOP_PAGES:
        return TOP_PAGES[name]
    if name.startswith("docs/") and path.is_file() and path.suffix != ".py":
        return name.removeprefix("docs/")
    return f"repository/{name.lstrip('.')}.md"  # MkDocs leaves out a folder that starts with a dot.


def as_markdown(path: Path) -> str:
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    if path.suffix == ".ipynb":
        cells = json.loads(path.read_bytes())["cells"]
        return "\n\n".join([*map(cell_as_markdown, cells), f'<a href="{path.name}" download>Download the notebook</a>'])
    if path.is_dir():
        body = "\n".join(f"- `{entry.name}`" for entry in sorted(path.glob("[!_.]*")))
    else:
        body = code_block(path.read_text(encoding="utf-8"), path.suffix.removeprefix("."))
    return f"---\nsearch: {{exclude: true}}\n---\n# `{path.relative_to(ROOT).as_posix()}`\n\n{body}"


def cell_as_markdown(cell: dict[str, str]) -> str:
    source = "".join(cell["source"])
    return code_block(source, "python") if cell["cell_type"] == "code" else source


def code_block(code: str, language: str) -> str:
    fence = "`" * 8  # Longer than any that the code itself holds.
    return f"{fence}{language}\n{code.rstrip()}\n{fence}"
