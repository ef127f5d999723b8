from .check_result import CheckResult as CheckResult
from .discovery import resolve_rig as resolve_rig
from .doctor.runner import DoctorReport as DoctorReport
from .live_stream import LiveStream as LiveStream
from .pipeline import capture_recording as capture_recording, check_cameras as check_cameras
from .sources.base import Source as Source
from .sources.factory import parse_source as parse_source
from .sources.simulated import SimulatedSource as SimulatedSource
from .status import CameraStatus as CameraStatus, CaptureStatus as CaptureStatus
from .worker import CaptureSettings as CaptureSettings
