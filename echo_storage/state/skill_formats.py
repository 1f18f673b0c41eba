"""What a skill says of itself: in `manifest.yaml`, or at the top of `SKILL.md` (https://agentskills.io/specification)."""

import codecs
import re
import unicodedata
from typing import Any

from echo_storage.errors import CorruptError, NotFoundError, quoted
from echo_storage.records import MAX_YAML_BYTES, from_yaml
from echo_storage.text.encodings import UTF16_BOMS
from echo_storage.volume import LocalVolume

MANIFEST = "manifest.yaml"
HANDLER = "handler.py"
SKILL_FILE = "SKILL.md"
NAME = re.compile(r"\w[\w.-]{0,63}")
MAX_DESCRIPTION_CHARS = 1024

_MAX_COMPATIBILITY_CHARS = 500
_WORDS_WITH_HYPHENS = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_FIRST_LINE = re.compile(rb"---[ \t]*\n")
_LAST_LINE = re.compile(rb"^---[ \t]*$", re.MULTILINE)


def is_agent_skill(folder: LocalVolume) -> bool:
    """A folder that is complete in our own format stays one, even with a `SKILL.md` in it."""
    return folder.stat(SKILL_FILE) is not None and not (folder.has_file(MANIFEST) and folder.has_file(HANDLER))


def read_manifest(folder: LocalVolume) -> dict[str, Any]:
    if is_agent_skill(folder):
        return _read_front_matter(folder)
    if folder.stat("") and not folder.stat(MANIFEST):
        raise NotFoundError(f"{folder.label} has neither {SKILL_FILE}, in just that spelling, nor {MANIFEST}.")
    shown = folder.show(MANIFEST)
    manifest = from_yaml(folder.read(MANIFEST, size=MAX_YAML_BYTES + 1), shown)
    if isinstance(manifest, dict):
        name = manifest.get("name")
        if isinstance(name, str) and NAME.fullmatch(name):
            return manifest
    raise CorruptError(f"{shown} needs a 'name:' of up to 64 letters, digits, '_', '-' and '.'.")


def check_folder_name(folder_name: str, skill_name: str) -> None:
    if unicodedata.normalize("NFC", folder_name) != unicodedata.normalize("NFC", skill_name):
        raise CorruptError(
            f"{SKILL_FILE} names the skill {skill_name}, so its folder must too, not {quoted(folder_name)}. Rename one."
        )


def _read_front_matter(folder: LocalVolume) -> dict[str, Any]:
    shown = folder.show(SKILL_FILE)
    data = folder.read(SKILL_FILE, size=MAX_YAML_BYTES)
    is_cut = len(data) == MAX_YAML_BYTES
    data = data.removeprefix(codecs.BOM_UTF8)
    if data.startswith(UTF16_BOMS):
        raise CorruptError(f"{shown} is saved as UTF-16. Save it as UTF-8.")
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    first_line = _FIRST_LINE.match(data)
    last_line = _LAST_LINE.search(data, first_line.end()) if first_line else None
    if first_line and last_line is None and is_cut:
        raise CorruptError(f"{shown} has no closing line of '---' in its first 1 MB, the limit for its YAML.")
    if last_line is None:
        raise CorruptError(f"{shown} must start with its name and description, in YAML between two lines of '---'.")
    fields = from_yaml(data[: last_line.start()], shown)  # With its first line, so that an error's line is the file's.
    if not isinstance(fields, dict):
        raise CorruptError(f"{shown} needs 'name: ' and 'description: ', each with an ASCII colon and a space.")
    if problem := _problem_in(fields):
        raise CorruptError(f"{shown} {problem}.")
    return fields


def _problem_in(fields: dict[Any, Any]) -> str | None:
    """Fields that the specification does not name are let through, since many agents add their own."""
    name = fields.get("name")
    is_valid = isinstance(name, str) and NAME.fullmatch(name) and _WORDS_WITH_HYPHENS.fullmatch(name)
    if not is_valid or name != str(name).lower():
        return "needs a 'name:' of up to 64 lower-case letters and digits, with single hyphens between them"
    if not _is_text(fields.get("description"), MAX_DESCRIPTION_CHARS):
        return f"needs a 'description:' of 1 to {MAX_DESCRIPTION_CHARS:,} characters of text"
    if "compatibility" in fields and not _is_text(fields["compatibility"], _MAX_COMPATIBILITY_CHARS):
        return f"has a 'compatibility:' that is not 1 to {_MAX_COMPATIBILITY_CHARS} characters of text"
    if not isinstance(fields.get("metadata") or {}, dict):
        return "has a 'metadata:' that is not a mapping"
    return None


def _is_text(value: object, max_chars: int) -> bool:
    return isinstance(value, str) and 0 < len(value.strip()) <= max_chars
