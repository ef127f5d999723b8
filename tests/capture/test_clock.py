import time
from types import SimpleNamespace

import pytest

from mjuglass.capture.clock import Clock, WallTimeConverter
from mjuglass.core.units import NANOSECONDS_PER_SECOND

PERIOD_NS = NANOSECONDS_PER_SECOND // 30


@pytest.mark.parametrize("jump_seconds", [-3600, -10, -0.5, 0.5, 10, 1e9])
def test_to_log_time_ignores_wall_clock_jump(monkeypatch, jump_seconds):
    host = SimpleNamespace(boot_time_ns=1_700_000_000 * NANOSECONDS_PER_SECOND, monotonic_ns=0)
    monkeypatch.setattr(time, "time_ns", lambda: host.boot_time_ns + host.monotonic_ns)
    monkeypatch.setattr(time, "monotonic_ns", lambda: host.monotonic_ns)
    clock = Clock.from_current_time()
    converter = WallTimeConverter(clock)
    for index in range(1, 80):
        host.monotonic_ns = index * PERIOD_NS
        arrival_time_ns = time.time_ns()
        if index == 10:
            host.boot_time_ns += int(jump_seconds * NANOSECONDS_PER_SECOND)
        host.monotonic_ns += PERIOD_NS // 2
        assert converter.to_log_time(arrival_time_ns) == clock.start_ns + index * PERIOD_NS
