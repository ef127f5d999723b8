from .api import Workspace as Workspace
from .demo import add_simulated_frames as add_simulated_frames, run_demo as run_demo
from .status import Stage as Stage, WorkspaceStatus as WorkspaceStatus
