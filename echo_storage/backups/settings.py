"""The backup's config file: the settings in force, without any that point outside it."""

import os
from pathlib import Path
from typing import Any

import attrs

from echo_storage.config.settings import DEFAULT_DATABASE_PATH, SECTIONS
from echo_storage.config.values import snake
from echo_storage.errors import NotFoundError
from echo_storage.layout import Layout
from echo_storage.layout.volumes import read_config_file
from echo_storage.records import from_yaml
from echo_storage.volume.real_names import as_listed


def database_key(layout: Layout) -> str:
    """Where the main database is in the backup. One that is outside the home gets the default place."""
    file = Path(as_listed(os.path.normpath(layout.database_file)))
    return file.relative_to(layout.home).as_posix() if file.is_relative_to(layout.home) else DEFAULT_DATABASE_PATH


def config_for_backup(layout: Layout) -> bytes:
    """Overrides are written out too, or a sweep of the backup would go by shorter limits than the original's."""
    import yaml

    content = _written(layout)
    for name, section in SECTIONS.items():
        defaults = attrs.asdict(section())
        in_force = attrs.asdict(getattr(layout.config, name))
        written = content.pop(name, None) or {}
        if name == "storage":
            in_force = {"database_path": database_key(layout), "fsync": in_force["fsync"]}
            written = {}
        body = {key: value for key, value in written.items() if snake(key) not in defaults}  # The host's own.
        body |= {key: value for key, value in in_force.items() if value != defaults[key]}
        if body:
            content[name] = body
    return yaml.safe_dump(content, allow_unicode=True, sort_keys=False).encode()


def _written(layout: Layout) -> dict[Any, Any]:
    try:
        return dict(from_yaml(read_config_file(layout, layout.config_file), str(layout.config_file)) or {})
    except NotFoundError:
        return {}
