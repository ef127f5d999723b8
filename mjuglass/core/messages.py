"""Messages for the user, with a next step that each interface words in its own terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, unique


@unique
class NextStep(Enum):
    """An action that resolves a problem.

    The value is its wording for the Python API. `mjuglass.cli.next_steps` has the wording that
    names commands and options.
    """

    ACCEPT_EMPTY = "If empty means no glass, import them with accept_empty=True."
    ALIGN_DEPTH = "Align raw depth with align_depth() first."
    BUILD_SPLITS = "Create the splits with build_splits()."
    GIVE_FRAME_FILTER = "Pass frame ids, or a filter such as recording."
    GIVE_RIG = "Add it to a rig file, and pass that as rig."
    GIVE_SIZE = "Pass size=(width, height)."
    IMPORT_ANNOTATIONS = "Add masks to imported frames with import_annotations()."
    IMPORT_FRAMES = "Add frames with import_paths()."
    INSPECT_FRAME = "Inspect the frame, and remove it if its glass cannot be outlined."
    MINE_DIFFICULT = "Mine the difficult split with build_splits(difficult_count=N)."
    LABEL_MORE_FRAMES = "Label more frames with label_frames()."
    NAME_CAMERA = "Key each calibration by the name of its camera."
    NAME_FRAMES = "To correct existing masks, pass their frame ids."
    OVERWRITE = "Pass overwrite=True to replace it."
    REALIGN_DEPTH = "Align the raw depth with a correct calibration, and import the frames again."
    PURGE_FRAMES = "Erase them with remove_frames(purge=True)."
    RECALIBRATE_CAMERA = "Calibrate the camera, and import its recordings with that calibration."
    RECORD_FRAMES = "Record with capture_recording(), or pass the paths to import."
    REDUCE_CAMERA_COUNT = "Pass a lower camera_count."
    REDUCE_DATA_RATE = "Or record with keep_raw=False or a lower fps."
    REDUCE_FRAME_RATE = "Or record with fps=15."
    REIMPORT_DEPTH = "Import the same files again with the correct depth unit; masks are kept."
    RELABEL_FRAME = "Label the frame again."
    REMOVE_FRAME = "Remove the frame."
    REMOVE_FRAMES = "Remove these frames."
    REPLACE_MASK = "To use this one, import the file with replace=True."
    RESET_SPLITS = "Pass reset=True to discard the existing splits."
    RETRAIN_MODEL = "Update the splits with build_splits(), and train a new run."
    RUN_DOCTOR = "check_cameras() can diagnose the cause."
    SCORE_PREDICTIONS = "Write its masks with predict_masks(), then call evaluate_predictions()."
    SET_DEPTH_UNIT = "Pass depth_unit_mm (millimeters per depth value), or use_depth=False."
    SET_GLASS_VALUES = "Pass the values that mean glass as glass_values."
    SET_LABELS = "Correct them, or pass glass_labels, background_labels or all_labels=True."
    SET_ORIENTATION = "Pass orientation='displayed' or 'stored' to say which it was drawn on."
    SKIP_DEPTH = "Convert it, or pass use_depth=False."
    TRAIN_MODEL = "Train one with train_model()."
    USE_FREE_PORT = "Pass port=0 to use any free port."
    USE_QUICK_RECIPE = "recipe='quick' takes minutes."
    USE_SIMULATOR = "To run without cameras, use the source 'sim'."
    VERIFY_DATASET = "verify_dataset() lists all corrupt data."


@dataclass(frozen=True)
class Message:
    """The text of an error or a warning. A logger accepts it in place of a string.

    Attributes:
        reason: One or more sentences. After a location, the first may omit its subject.
        location: The file, frame or URL that the message is about.
        next_step: What the user can do, where the wording depends on the interface.
    """

    reason: str
    location: str | None = None
    next_step: NextStep | None = None

    def format_text(self, wording: Mapping[NextStep, str] | None = None) -> str:
        """Return the message as one string, with `wording` in place of the default next step."""
        text = f"{self.location}: {self.reason}" if self.location else self.reason
        if self.next_step is None:
            return text
        return f"{text} {wording[self.next_step] if wording else self.next_step.value}"

    def __str__(self) -> str:
        return self.format_text()
