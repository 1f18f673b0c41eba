import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from echo_storage.text.ignore import IgnoreRules
from tests.support import needs_git, plant

FILES = [folder + name for folder in ("", "a/", "a/b/", "b/a/", "中/") for name in ("x", "ab", "a.b", "*", "x ", "[")]
part = st.sampled_from(
    [
        "a",
        "b",
        "x",
        "*",
        "**",
        "a*",
        "?",
        "??",
        "*b",
        "[ax]",
        "[!a]",
        "[a-c]?",
        "[[:alpha:]]",
        "中",
        "\\*",
        "x\\ ",
        "x ",
        "[",
        "\\[",
    ]
)
rule = st.builds(
    lambda start, parts, end: start + "/".join(parts) + end,
    st.sampled_from(["", "", "/", "!", "!/", "#"]),
    st.lists(part, min_size=1, max_size=3),
    st.sampled_from(["", "", "/", "\r"]),
)


@needs_git
@settings(max_examples=settings.default.max_examples * 3)
@given(st.lists(rule, min_size=1, max_size=4).map("\n".join))
def test_the_rules_agree_with_git(project, content):
    if not (project / ".git").exists():
        subprocess.run(["git", "init", "-q"], cwd=plant(project, dict.fromkeys(FILES, "")), check=True)
    plant(project, {".gitignore": content + "\n"})
    listed = subprocess.check_output(["git", "ls-files", "-zo", "--exclude-standard"], cwd=project, text=True)
    rules = IgnoreRules().with_file("", content.encode())

    def ignored(key, is_dir=False):
        return bool(key) and (ignored(key.rpartition("/")[0], True) or rules.ignores(key, is_dir=is_dir))

    assert {name for name in FILES if not ignored(name)} == set(listed.split("\0")) - {"", ".gitignore"}
