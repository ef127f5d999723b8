import pytest

from tests.helpers import SIZE_OPTION, CommandRunner, write_image_set


@pytest.fixture(scope="session")
def labeled_data(tmp_path_factory):
    """A read-only dataset of 8 labeled frames."""
    directory = tmp_path_factory.mktemp("labeled")
    command = CommandRunner(directory / "workspace")
    command("import", write_image_set(directory / "set", range(8)), *SIZE_OPTION)
    return command.load_dataset()
