import pytest

from deploy.generate import FILES


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_generated_file_is_current(path):
    assert path.read_text("utf-8") == FILES[path](), "run `python -m deploy.generate`"
