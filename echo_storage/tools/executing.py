"""The tool that runs a shell command."""

from typing import TYPE_CHECKING, Annotated

from echo_storage.errors import InvalidArgumentError, listed
from echo_storage.text.clipping import shorten, size_of
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.results import ToolResult

if TYPE_CHECKING:
    from echo_storage.running.outcome import Outcome

_FAILED = "command_failed"


@tool(
    "Run a bash command, with the spaces at their usual paths. Gives its output and the files that it changed.",
    needs="runner",
    destructive=True,
    prompt={
        "en": (
            "execute runs bash and python, with the packages that are installed, in a sandbox where the spaces are at "
            "the paths above. Each command starts afresh: only files in the spaces are kept, not /tmp, variables or "
            "background processes. Do not count on a network or on installing anything."
        ),
        "zh": (
            "execute 可在沙箱中运行 bash 和 python（含已安装的包），各空间就在上述路径下。每条命令都重新开始："
            "只有空间中的文件会保留，/tmp、环境变量和后台进程都不会保留。不要假定可以联网或安装软件。"
        ),
    },
)
def execute(
    context: Context,
    command: Annotated[str, "It starts in your own space."],
    timeout: Annotated[int | None, "Seconds after which to stop it."] = None,
) -> ToolResult:
    from echo_storage.running.commands import Command, run, shell  # Most toolboxes have no runner.

    if not command.strip():
        raise InvalidArgumentError("The command is empty. Give one, such as `ls /`.")
    outcome = run(
        context.runner, context.files, Command(shell(command), timeout or None, may_write=not context.writing_excluded)
    )
    _remember(context, outcome)

    # The summary comes first and has at most half of the budget, so that neither part can crowd out the other.
    text = shorten(_summary(outcome), context.budget // 2 if outcome.stdout else context.budget)
    if outcome.stdout:
        text += "\nOutput:\n"
        text += context.offload("execute", outcome.stdout, context.budget - size_of(text))
    cards = tuple(outcome.cards(context.files))
    if outcome.error:
        return ToolResult(text, is_error=True, code=outcome.error.code)
    if outcome.exit_code:
        return ToolResult(text, is_error=True, code=_FAILED, cards=cards)
    return ToolResult(text, cards=cards)


def _summary(outcome: "Outcome") -> str:
    lines = []
    if outcome.exit_code is not None:
        lines.append(f"Exit code {outcome.exit_code}.")
    lines += outcome.problems()
    changed = {
        "Created": [file.path for file in outcome.written if file.is_new],
        "Changed": [file.path for file in outcome.written if not file.is_new],
        "Deleted": outcome.removed,
    }
    lines += [f"{verb}: {listed(paths)}" for verb, paths in changed.items() if paths]
    return "\n".join(lines)


def _remember(context: Context, outcome: "Outcome") -> None:
    """The model's own command is no other writer. But it has not read a file just because it changed it."""
    for path in outcome.removed:
        context.state.note_deleted(path)
    for file in outcome.written:
        if file.is_new:
            context.state.note_seen(file.path, file.state.sha256, created=True, whole=False)
        elif file.base and not file.merged and context.state.last_seen_hash(file.path) == file.base.sha256:
            context.state.note_seen(file.path, file.state.sha256, whole=False)
