"""git's settings, from the files that git would read. They are only looked up: nothing that they name is run."""

import codecs
import functools
import os
import re

from echo_storage.text.ignore import IgnoreRules
from echo_storage.walking.reading import decoded, read_host_file

_MAX_FILES = 32  # Includes may go round in a circle.

_STATEMENT = re.compile(
    r"""\s*+(?:
        [#;].*
      | \[ (?P<section>[\w.-]++) (?:[ \t]++"(?P<subsection>(?:[^"\\\n]|\\.)*+)")? \]
      | (?P<name>[A-Za-z][\w-]*+) [ \t]*+
        (?: = [ \t]*+ (?P<value>(?:[^"\\\n#;] | \\[\s\S] | "(?:[^"\\\n]|\\[\s\S])*+")*+) )? (?=[\n#;]|\Z)
    )""",
    re.VERBOSE,
)
_QUOTE_OR_ESCAPE = re.compile(r'"|\\[\s\S]')
_UNESCAPED = {'"': "", "\\\n": "", "\\n": "\n", "\\t": "\t", "\\b": "\b"}


def user_file(name: str) -> str:
    """A file in the folder of the user's git settings."""
    folder = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.join(folder, "git", name)


def is_true(value: str) -> bool:
    return value.lower() not in ("", "0", "false", "no", "off")


class GitConfig:
    """The settings of one repository, by their full names in lower case. Later files overrule earlier ones."""

    def __init__(self, git_folder: str, common_folder: str) -> None:
        self._git_folder = git_folder
        self._values: dict[str, str] = {}
        self._files_read = 0
        for path in (*_system_and_user_files(), os.path.join(common_folder, "config")):
            self._read(path)
        if is_true(self.get("extensions.worktreeconfig")):
            self._read(os.path.join(git_folder, "config.worktree"))

    def get(self, name: str, default: str = "") -> str:
        return self._values.get(name, default)

    def _read(self, path: str) -> None:
        self._files_read += 1
        folder = os.path.dirname(path)
        for name, value in _parse(read_host_file(path)):
            if self._is_include(name, folder) and self._files_read < _MAX_FILES:
                self._read(os.path.join(folder, os.path.expanduser(value)))
            else:
                self._values[name] = value

    def _is_include(self, name: str, folder: str) -> bool:
        """Whether a setting names another file to read. Of the conditions, only `gitdir` is understood."""
        conditional = re.fullmatch(r"includeif\.gitdir(?P<ignore_case>/i)?:(?P<pattern>.+)\.path", name)
        if not conditional:
            return name == "include.path"
        pattern = os.path.expanduser(conditional["pattern"]).replace(os.sep, "/")
        if pattern.startswith("./"):
            pattern = folder.replace(os.sep, "/") + pattern[1:]
        if not pattern.startswith("/"):
            pattern = "**/" + pattern
        if pattern.endswith("/"):
            pattern += "**"
        rules = IgnoreRules().with_file("", os.fsencode(pattern), ignore_case=bool(conditional["ignore_case"]))
        return rules.ignores(os.path.realpath(self._git_folder).replace(os.sep, "/").lstrip("/"), is_dir=True)


def _system_and_user_files() -> list[str]:
    paths = []
    if not is_true(os.environ.get("GIT_CONFIG_NOSYSTEM", "")):
        paths.append(os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig"))
    if "GIT_CONFIG_GLOBAL" in os.environ:
        return [*paths, os.environ["GIT_CONFIG_GLOBAL"]]
    return [*paths, user_file("config"), os.path.expanduser("~/.gitconfig")]


@functools.lru_cache(maxsize=32)
def _parse(content: bytes) -> list[tuple[str, str]]:
    """The names and values in one file, up to the first thing that is not understood."""
    content, _, _ = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").partition(b"\0")
    text = decoded(content)
    settings = []
    section = ""
    offset = 0
    while statement := _STATEMENT.match(text, offset):
        offset = statement.end()
        if statement["section"]:
            section = statement["section"].lower()
            if statement["subsection"]:
                section += "." + _unquote(statement["subsection"])
        elif statement["name"]:
            value = "true" if statement["value"] is None else _unquote(statement["value"].rstrip(" \t"))
            settings.append((f"{section}.{statement['name'].lower()}", value))
    return settings


def _unquote(text: str) -> str:
    return _QUOTE_OR_ESCAPE.sub(lambda found: _UNESCAPED.get(found[0], found[0][-1]), text)
