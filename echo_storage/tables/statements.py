"""Which SQL may run: one SELECT, over the tables that were given.

The locked database already keeps SQL from files and the network. This also keeps it from DuckDB's own settings and
catalogue, which name paths of the host.
"""

import json
from collections.abc import Collection, Iterator
from typing import Any

import duckdb

from echo_storage.errors import InvalidArgumentError, quoted
from echo_storage.tables.database import literal

_TABLE_FUNCTIONS = ("range", "generate_series", "unnest", "json_each", "json_tree")
_SYSTEM_PREFIXES = ("duckdb_", "pg_", "sqlite_", "pragma_")
_SYSTEM_FUNCTIONS = ("current_setting", "getenv", "getvariable", "json_serialize_plan", "write_log")
_CHANGES = ("INSERT", "UPDATE", "DELETE", "MERGE", "COPY")
_ONE_SELECT = "sql must be one SELECT statement. It cannot change a file, a table or a setting."


def tables_read_by(database: duckdb.DuckDBPyConnection, sql: str, known: Collection[str]) -> list[str]:
    """Those of the `known` names, which are in lower case, that the SQL reads. Refuses SQL that may not run."""
    statements = database.extract_statements(sql)
    if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
        hint = " A PIVOT must list its values, as in ON year IN (2023, 2024)." if "pivot" in sql.lower() else ""
        raise InvalidArgumentError(_ONE_SELECT + hint)
    [(serialized,)] = database.execute(f"SELECT json_serialize_sql({literal(sql)})").fetchall()
    tree = json.loads(serialized)
    if tree["error"]:
        raise InvalidArgumentError(_ONE_SELECT)
    names = []
    for node in _nodes(tree):
        _check(node, known)
        if node.get("type") == "BASE_TABLE" and node["table_name"].lower() in known:
            names.append(node["table_name"].lower())
    return list(dict.fromkeys(names))


def _check(node: dict[str, Any], known: Collection[str]) -> None:
    kind = node.get("type")
    function = str(node.get("function_name", "")).lower()
    if function in _SYSTEM_FUNCTIONS or (function.startswith(_SYSTEM_PREFIXES) and function != "pg_typeof"):
        raise _out_of_reach(function)
    if kind == "TABLE_FUNCTION" and node["function"].get("function_name", "").lower() not in _TABLE_FUNCTIONS:
        raise _out_of_reach(node["function"].get("function_name", ""))
    if kind == "BASE_TABLE":
        name = node["table_name"].lower()
        if node.get("catalog_name") or node.get("schema_name"):
            raise _out_of_reach(f"{node.get('schema_name')}.{name}")
        if name not in known and name.startswith(_SYSTEM_PREFIXES):
            raise _out_of_reach(name)
    if kind == "SHOW_REF" and not node.get("query"):
        raise _out_of_reach("SHOW")
    if isinstance(kind, str) and kind.endswith("_NODE") and kind.startswith(_CHANGES):
        raise InvalidArgumentError(_ONE_SELECT)


def _out_of_reach(name: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"SQL cannot use {quoted(name)}: it reaches only the tables, and no file, network or setting. "
        "To read another file too, give it in `others`."
    )


def _nodes(tree: object) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            yield node
            waiting += reversed(node.values())
        elif isinstance(node, list):
            waiting += reversed(node)
