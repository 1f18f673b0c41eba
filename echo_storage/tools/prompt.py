"""What the model is told about its tools, beyond their descriptions."""

from collections.abc import Collection, Sequence

from echo_storage.spaces.prompt import in_language
from echo_storage.text.clipping import inert_json

_PATHS_NAMED = 50
_WORDS = {
    "en": {
        "created": "Files that you made in this chat: ",
        "earlier": " (and {} earlier ones)",
        "read_spill": "A long output is cut, with a notice that gives a ref. Use read_spill to page or search it.",
        "artifact_create": "Build a long report with artifact_create, artifact_append for each part in order, then "
        "artifact_finalize. After an interruption, artifact_status says where to go on.",
    },
    "zh": {
        "created": "你在本次对话中创建的文件：",
        "earlier": "（另有 {} 个更早创建的文件）",
        "read_spill": "过长的输出会被截断，并在提示中给出 ref。可用 read_spill 翻页或搜索完整内容。",
        "artifact_create": "撰写长报告时，先调用 artifact_create，再按顺序用 artifact_append 追加各部分，"
        "最后调用 artifact_finalize。中断后可用 artifact_status 查看从哪里继续。",
    },
}


def describe(tools: Collection[str], created: Sequence[str], language: str) -> list[str]:
    words = in_language(_WORDS, language)
    lines = [words[name] for name in tools if name in words]
    if created:
        earlier = len(created) - _PATHS_NAMED
        lines.append(
            words["created"] + inert_json(created[-_PATHS_NAMED:]) + words["earlier"].format(earlier) * (earlier > 0)
        )
    return lines
