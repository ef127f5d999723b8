import time
from functools import partial

import pytest

from mjuglass.capture.child_process import call_in_child_process
from mjuglass.core.errors import CameraError, InvalidInputError
from mjuglass.core.files import parse_json


def test_call_isolated_keeps_error_type_and_location():
    with pytest.raises(InvalidInputError) as error_info:
        call_in_child_process(partial(parse_json, "{", "rig.json"), {}, timeout_seconds=60)
    assert error_info.value.location == "rig.json"


def test_call_isolated_converts_other_exceptions():
    with pytest.raises(CameraError, match="ValueError"):
        call_in_child_process(partial(int, "text"), {}, timeout_seconds=60)


def test_call_isolated_times_out():
    with pytest.raises(CameraError, match="did not respond"):
        call_in_child_process(partial(time.sleep, 600), {}, timeout_seconds=0.2)
