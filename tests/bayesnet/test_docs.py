import doctest
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from stream_nb.bayesnet import Network, network
from stream_nb.cli import cli

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs" / "networks.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def from_the_root(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.mark.parametrize("page", ["tutorial.md", "networks.md"])
def test_the_python_examples_run(page):
    result = doctest.testfile(f"docs/{page}", module_relative=False, encoding="utf-8")
    assert result.attempted > 0 == result.failed


def test_the_docstring_runs():
    result = doctest.testmod(network)
    assert result.attempted > 0 == result.failed


def test_the_commands_print_what_is_shown():
    sessions = re.findall(r"^\$ stream-nb (.*)\n([^$`]*)", REFERENCE, re.MULTILINE)
    assert sessions
    for command, shown in sessions:
        assert CliRunner().invoke(cli, shlex.split(command)).stdout.strip() == shown.strip()


def test_the_toml_example_loads(tmp_path):
    (tmp_path / "grass.toml").write_text(re.search(r"```toml\n([^`]*)", REFERENCE)[1])
    rain = Network.load(tmp_path / "grass.toml").query("rain", {"grass": "wet"})
    assert rain["yes"] == pytest.approx(0.3577, abs=1e-4)
