"""An agent's turn on real files, in a temporary home. Usage: quickstart.py [FOLDER]"""

import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import echo_storage as es

code = sys.argv[1] if len(sys.argv) > 1 else sysconfig.get_path("stdlib")
scratch = tempfile.TemporaryDirectory()
layout = es.Layout(home=Path(scratch.name, "home"), workspace=Path(scratch.name, "project")).ensure()


def open_chat(user):
    """Build these for each request: they are cheap."""
    spaces = [es.AgentSpace(per_user=True), es.PersonalSpace(), es.OrgSpace("Code", directory=code)]
    files = es.SpaceRouter(layout, agent="analyst", user=user, spaces=spaces)
    return files, es.Toolbox(
        "chat-1", files=files, spill=es.SpillStore(layout), artifacts=es.ArtifactStore(layout), max_result_bytes=600
    )


def call(tools, name, **arguments):
    """What a framework does with a model's tool call."""
    result = tools.call(name, arguments)
    print(f"\n> {name} {arguments}\n{result.text}")
    return result


# The user sends a file.
files, tools = open_chat("u1")
upload = files.upload("销售数据.xlsx", Path(__file__).with_name("sales.xlsx").read_bytes())
print(es.format_attachments("请总结这份数据。", [upload]))
call(tools, "read_file", path=upload.path)

# The model looks through the mounted folder.
found = call(tools, "glob", pattern="*.{py,md,txt}", path="/Code").text.splitlines()
call(tools, "grep", pattern=r"\bTODO\b", path="/Code")
call(tools, "read_file", path=found[0], limit=5)

# One of the host's own tools prints too much. The model still finds its last line.
output = subprocess.check_output([sys.executable, "-m", "calendar", "2030", "-w", "9", "-l", "3"], text=True)
shown = tools.offload("exec", output + "exit status 0\n")
call(tools, "read_spill", ref=re.search(r'ref="(.+?)"', shown)[1], pattern="^exit status")

# It writes a summary, corrects it, and the user gets a card.
call(tools, "write_file", path="总结.md", content="# 销售总结\n合计 2100\n")
card = call(tools, "edit_file", path="总结.md", old_string="2100", new_string="2150").cards[0]
print(f"\nCard: {card.name}, {card.media_type}\n{card.open().read().decode()}")

# A long report is built in parts, while a sweeper keeps the home within its limits.
with es.Sweeper(layout):
    draft = re.search(r"draft (\w+)", call(tools, "artifact_create", filename="年报.md").text)[1]
    for sequence, part in enumerate(["# 年报\n", "华东领先。\n"]):
        call(tools, "artifact_append", artifact_id=draft, sequence=sequence, content=part)
    print(call(tools, "artifact_finalize", artifact_id=draft).cards[0].open().read().decode())

# A checkpoint, a mistake, a restore, and the undo of that restore.
checkpoints, plan = es.CheckpointStore(layout), layout.workspace / "plan.txt"
plan.write_text("good")
good = checkpoints.create(state={"step": 3})
plan.write_text("ruined")
restored = checkpoints.restore(good.id)
print(f"Restored {restored.written} to {plan.read_text()!r}, with the state {restored.state}")
checkpoints.restore(restored.undo)
print(f"Undone: {plan.read_text()!r}")

# Another user, in a chat of the same id, sees none of it.
_, other = open_chat("u2")
assert call(other, "read_file", path=upload.path).is_error
assert call(other, "read_file", path=card.path).is_error

scratch.cleanup()
