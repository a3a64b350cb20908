import pytest

from tests.cli.support import Shell, folder_of_mail
from tests.support.workers import Site


@pytest.fixture
def shell(tmp_path):
    """On the embedded default."""
    return Shell(Site(tmp_path))


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return folder_of_mail(tmp_path_factory.mktemp("corpus"), 120)


@pytest.fixture
def spam(corpus):
    return min((corpus / "spam").iterdir())
