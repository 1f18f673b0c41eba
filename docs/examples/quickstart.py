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
    stores = {"spill": es.SpillStore(layout), "artifacts": es.ArtifactStore(layout)}
    return files, es.Toolbox("chat-1", files=files, **stores, include="all", max_result_bytes=1000)


def call(tools, name, **arguments):
    """What a framework does with a model's tool call."""
    result = tools.call(name, arguments)
    assert not result.is_error, result.text
    print(f"\n> {name}\n{result.text}")
    return result


# The user sends a workbook. The model totals it with SQL, and saves the totals as another.
files, tools = open_chat("u1")
upload = files.upload("销售数据.xlsx", Path(__file__).with_name("sales.xlsx").read_bytes())
print(es.format_attachments("请按地区汇总，并写一份报告。", [upload]))
sql = "SELECT 地区, sum(金额) AS 销售额 FROM t GROUP BY 地区 ORDER BY 销售额 DESC"
totals = call(tools, "query_table", path=upload.path, sql=sql, save_as="/User/汇总.xlsx")

# It writes Markdown, and that becomes a real Word file.
[(total,)] = files.query(upload.path, "SELECT sum(金额) FROM t").rows
table = "\n".join(f"| {region} | {amount:,} |" for region, amount in files.query(upload.path, sql).rows)
markdown = f"# 销售报告\n\n**合计：**{total:,} 元。\n\n| 地区 | 销售额 |\n|---|---|\n{table}\n"
report = call(tools, "write_file", path="/User/报告.docx", content=markdown)
call(tools, "read_file", path="/User/报告.docx")

# The user gets a card for each. `card.open()` gives its bytes.
print()
for card in (*totals.cards, *report.cards):
    print(f"Card: {card.name}, {card.media_type}")

# The model searches a mounted folder.
call(tools, "grep", pattern=r"\bTODO\b", path="/Code", glob="*.{py,md,txt}", limit=2)

# One of the host's own tools prints too much. The model still finds its last line.
output = subprocess.check_output([sys.executable, "-m", "calendar", "2030", "-w", "9", "-l", "3"], text=True)
shown = tools.offload("exec", output + "exit status 0\n")
call(tools, "read_spill", ref=re.search(r'ref="(.+?)"', shown)[1], pattern="^exit status")

# A checkpoint, a mistake, a restore, and the undo of that restore.
checkpoints, plan = es.CheckpointStore(layout), layout.workspace / "plan.txt"
plan.write_text("good")
good = checkpoints.create(state={"step": 3})
plan.write_text("ruined")
restored = checkpoints.restore(good.id)
print(f"\nRestored {restored.written} to {plan.read_text()!r}, with the state {restored.state}")
checkpoints.restore(restored.undo)
print(f"Undone: {plan.read_text()!r}")

# Another user, in a chat of the same id, sees none of it.
_, other = open_chat("u2")
print(f"\nAnother user: {other.call('read_file', {'path': '/User/报告.docx'}).text}")

scratch.cleanup()
