"""What the model is told about its tools, beyond their descriptions."""

from collections.abc import Mapping, Sequence

from echo_storage.spaces.prompt import in_language
from echo_storage.text.clipping import inert_json
from echo_storage.tools.declaration import Tool
from echo_storage.tools.wording import worded

_PATHS_NAMED = 50
_WORDS = {
    "en": {"created": "Files that you made in this chat: ", "earlier": " (and {} earlier ones)"},
    "zh": {"created": "你在本次对话中创建的文件：", "earlier": "（另有 {} 个更早创建的文件）"},
}


def prompt_lines(tools: Mapping[str, Tool], created: Sequence[str], language: str) -> list[str]:
    words = in_language(_WORDS, language)
    lines = [worded(in_language(tool.prompt, language), tools) for tool in tools.values() if tool.prompt]
    if created:
        line = words["created"] + inert_json(created[-_PATHS_NAMED:])
        if len(created) > _PATHS_NAMED:
            line += words["earlier"].format(len(created) - _PATHS_NAMED)
        lines.append(line)
    return lines
