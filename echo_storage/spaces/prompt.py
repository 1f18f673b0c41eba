"""What the model is told about the spaces."""

from collections.abc import Mapping
from typing import TypeVar

from echo_storage.errors import InvalidArgumentError, quoted
from echo_storage.spaces.kinds import AgentSpace, PersonalSpace
from echo_storage.spaces.routing import Routes
from echo_storage.spaces.space import Space

_Words = TypeVar("_Words")

_WORDS = {
    "en": {
        "title": "## Files\nFiles live in these spaces, and outlast this chat. Use full paths; `/` lists the spaces.",
        "none": "## Files\nThis chat has no file spaces.",
        "shared": "your working files, shared with all your users. Keep anything private out of it.",
        "per_user": "your working files for this user. No other user sees them.",
        "personal": "this user's private files, shared with their other agents.",
        "org": "the organisation's files, shared with everyone.",
        "mount": " It is a real folder; searches leave out what its .gitignore ignores.",
        "read_only": " Read-only.",
        "default": "A path that names no space goes to /{}/.",
        "uploads": "Uploads are in /{}/uploads/. An <attachments> block at the end of a message gives their paths.",
    },
    "zh": {
        "title": "## 文件\n文件存放在以下空间中，对话结束后仍会保留。请使用完整路径；`/` 可列出所有空间。",
        "none": "## 文件\n本次对话没有文件空间。",
        "shared": "你的工作文件，所有用户共用。不要在这里存放私密内容。",
        "per_user": "你为当前用户保存的工作文件，其他用户看不到。",
        "personal": "当前用户的私人文件，该用户的其他智能体也能使用。",
        "org": "组织的文件，所有人共用。",
        "mount": "这是一个真实的文件夹；搜索时会跳过 .gitignore 忽略的内容。",
        "read_only": "只读。",
        "default": "未写明空间的路径会放到 /{}/ 下。",
        "uploads": "用户上传的文件在 /{}/uploads/ 中，消息末尾的 <attachments> 块会给出路径。",
    },
}


def in_language(words: Mapping[str, _Words], language: str) -> _Words:
    """The entry for a language, whichever region it names: `zh-CN` and `zh_TW` are both `zh`."""
    code, _, _ = str(language).lower().replace("_", "-").partition("-")
    if code not in words:
        raise InvalidArgumentError(f"The language must be one of {', '.join(words)}, not {quoted(language)}.")
    return words[code]


def describe(routes: Routes, language: str) -> str:
    words = in_language(_WORDS, language)
    lines = [words["title" if routes.spaces else "none"]]
    for space in routes.spaces:
        notes = words[_role(space)]
        if not space.writable:
            notes += words["read_only"]
        if space.mount:
            notes += words["mount"]
        lines.append(f"- /{space.name}/: {notes}")
    if routes.default:
        lines.append(words["default"].format(routes.default.name))
    if routes.personal:
        lines.append(words["uploads"].format(routes.personal.name))
    return "\n".join(lines)


def _role(space: Space) -> str:
    if isinstance(space.declared, AgentSpace):
        return "per_user" if space.declared.per_user else "shared"
    return "personal" if isinstance(space.declared, PersonalSpace) else "org"
