"""What the model is told about its tools, beyond their descriptions."""

from collections.abc import Mapping

from echo_storage.spaces.prompt import in_language
from echo_storage.text.clipping import inert_json
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import Tool
from echo_storage.tools.skills import skill_lines
from echo_storage.tools.wording import worded

_PATHS_NAMED = 50
_WORDS = {
    "en": {
        "created": "Files that you made in this chat: ",
        "earlier": " (and {} earlier ones)",
        "skills": "When a task fits one of these skills, first read it with read_skill:",
        "read_only": "Commands see the spaces read-only, and can write only in /tmp.",
        "require_read": "Read all of a file before you overwrite it.",
    },
    "zh": {
        "created": "你在本次对话中创建的文件：",
        "earlier": "（另有 {} 个更早创建的文件）",
        "skills": "任务符合以下某项技能时，先用 read_skill 阅读该技能：",
        "read_only": "命令只能读取各空间，只能在 /tmp 中写入。",
        "require_read": "覆盖文件之前，必须先完整读取它。",
    },
}


def prompt_lines(tools: Mapping[str, Tool], context: Context, language: str) -> list[str]:
    words = in_language(_WORDS, language)
    lines = [worded(in_language(tool.prompt, language), tools) for tool in tools.values() if tool.prompt]
    if "execute" in tools and context.writing_excluded:
        lines.append(words["read_only"])
    if "write_file" in tools and context.require_read:
        lines.append(words["require_read"])
    if "read_skill" in tools and (skills := skill_lines(context.skills)):
        lines += [words["skills"], *skills]
    if created := context.state.created:
        line = words["created"] + inert_json(created[-_PATHS_NAMED:])
        if len(created) > _PATHS_NAMED:
            line += words["earlier"].format(len(created) - _PATHS_NAMED)
        lines.append(line)
    return lines
