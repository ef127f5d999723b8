import pytest

from tests.capture.helpers import install_double


@pytest.fixture
def double(tmp_path_factory):
    """The SDK double, with two working cameras until `set_scenario` is called."""
    with install_double(tmp_path_factory.mktemp("double")) as orbbec_double:
        yield orbbec_double
