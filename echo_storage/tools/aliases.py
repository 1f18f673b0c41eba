"""What other toolsets call our tools, our arguments and their values. No schema lists these names."""

import re
from collections.abc import Collection, Mapping

# Ours, and then theirs. Names are compared in their `folded` form, so `Read`, `readFile` and `-i` need no entry.
_TOOLS = {
    "ls": "list list_dir list_directory list_files list_folder dir",
    "glob": "find find_files find_by_name file_search glob_file_search",
    "grep": "grep_search search_file_content rg ripgrep",
    "read_file": "read view view_file open_file read_text_file read_media_file file_read cat",
    "write_file": "write create create_file write_to_file save_file file_write",
    "edit_file": "edit multi_edit replace str_replace search_replace replace_string_in_file file_edit",
    "download_file": "download",
    "move_file": "move mv rename rename_file",
    "copy_file": "copy cp",
    "delete_file": "delete remove remove_file rm",
    "delete_folder": "delete_directory remove_directory",
    "execute": "bash shell exec run_command run_shell_command execute_command run_terminal_cmd",
    "read_skill": "skill load_skill",
}
_ARGUMENTS = {
    "path": "file_path file file_name target_file absolute_path directory dir dir_path directory_path folder "
    "folder_path target_directory",
    "content": "contents file_text file_content text",
    "old_string": "old_str old_text old search",
    "new_string": "new_str new_text new replace replacement",
    "more_edits": "edits",
    "pattern": "regex query glob_pattern glob",
    "glob": "include include_pattern file_pattern",
    "ignore_case": "i case_insensitive",
    "literal": "f fixed_strings",
    "context": "c context_lines",
    "limit": "head_limit head max_results max_lines",
    "source": "src source_path old_path from path file_path",
    "destination": "dst dest destination_path new_path to target",
    "to": "destination dest",
    "command": "cmd",
    "sql": "query",
    "sheet": "sheet_name",
    "name": "skill skill_name",
    "artifact_id": "id",
    "version": "version_id",
}
_WORDS = {"files": "files_with_matches", "content": "lines"}


def folded(name: object) -> str:
    return re.sub("[-_]", "", name).strip().lower() if isinstance(name, str) else ""


def our_tool(name: object, offered: Collection[str]) -> str | None:
    if isinstance(name, str):
        name = name.removeprefix("functions.")
    return _ours(name, offered, _TOOLS)


def our_argument(name: object, declared: Collection[str]) -> str | None:
    return _ours(name, declared, _ARGUMENTS)


def our_word(word: object, choices: Collection[str]) -> str | None:
    return _ours(word, choices, _WORDS)


def _ours(name: object, choices: Collection[str], aliases: Mapping[str, str]) -> str | None:
    if isinstance(name, str) and name in choices:
        return name
    wanted = folded(name)
    for choice in choices:
        if folded(choice) == wanted:
            return choice
    for choice in choices:
        if wanted in map(folded, aliases.get(choice, "").split()):
            return choice
    return None
