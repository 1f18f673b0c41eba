"""Make the site's reference from the tables of `reference.md`: a page for each section, an entry for each row.

The tests hold those tables to what is public. Here each name in them becomes a link to its entry, so the build fails
if an entry is missing.
"""

import json
import logging
import re
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import echo_storage

log = logging.getLogger("mkdocs.hooks")

ROW = re.compile(r"(?m)^\| `(?P<name>[\w.]+)(?P<called>\(\))?` \|(?P<rest>.*)$")
FIELD = re.compile(r"`(\w+)`")
METHOD = re.compile(r"`(\w+)\(\)`")


def on_files(files: Files, config: MkDocsConfig) -> None:
    index = files.src_uris["reference.md"]
    for section in re.split(r"(?m)^## ", index.content_string)[1:]:
        title, _, body = section.partition("\n")
        if first_row := ROW.search(body):
            introduction = body[: first_row.start()].partition("\n|")[0]
            introduction = re.sub(r"\]\((?!https?:)", "](../", introduction)
            page = "\n\n".join([f"# {title}", introduction, *map(entry, ROW.finditer(body))])
            slug = re.sub(r"\W+", "-", title.lower())
            files.append(File.generated(config, f"reference/{slug}.md", content=page))
    index.content_string = ROW.sub(linked, index.content_string)


def on_page_content(html: str, **_: Any) -> None:
    for name in re.findall(r'id="(echo_storage[\w.]*\._\w+)"', html):
        log.warning("The reference shows %s, which is internal.", name)


def entry(row: re.Match[str]) -> str:
    owner = getattr(echo_storage, row["name"], None)
    # Plain fields are described in the class's own docstring, so they get no entry.
    properties = [name for name in FIELD.findall(row["rest"]) if isinstance(getattr(owner, name, None), property)]
    members = properties + METHOD.findall(row["rest"])
    options = {
        "members": members or False,
        "inherited_members": bool(members),  # Without a list to choose from, this would show them all.
        "merge_init_into_class": bool(row["called"]),  # A result's constructor is not public.
        "show_bases": row["name"].endswith("Error"),
    }
    return f"::: echo_storage.{row['name']}\n    options: {json.dumps(options)}"


def linked(row: re.Match[str]) -> str:
    target = f"echo_storage.{row['name']}"
    rest = METHOD.sub(rf"[\g<0>][{target}.\1]", row["rest"])
    return f"| [`{row['name']}{row['called'] or ''}`][{target}] |{rest}"
