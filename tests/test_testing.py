import subprocess
import sys

from tests.test_docs import ROOT, examples

pytest_plugins = ["pytester"]


def test_the_fixtures_are_found_through_the_entry_point(pytester):
    pytester.makepyfile(
        """
        import pytest

        @pytest.mark.parametrize("again", range(2))
        def test_it(echo_layout, echo_spaces, echo_toolbox, tmp_path_factory, again):
            assert echo_layout.home.is_relative_to(tmp_path_factory.getbasetemp())
            assert echo_toolbox.call("write_file", {"path": "/User/a", "content": "x"}).text.startswith("Created")
            assert echo_spaces(agent="other").read_text("/User/a") == "x"
            assert not echo_spaces(user="other").exists("/User/a")
        """
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=2)


def test_it_loads_no_store():
    code = "import sys, echo_storage.testing; print(sorted(name for name in sys.modules if 'echo_' in name))"
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True) == "['echo_storage', 'echo_storage.testing']\n"
    )


def test_the_manuals_example(pytester):
    pytester.makepyfile("\n".join(examples(ROOT / "docs/testing.md")))
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
