"""The library's next steps, worded as commands and options."""

from mjuglass.core import NextStep

# An audit finding fills in the fields in braces.
COMMAND_WORDING = {
    NextStep.ACCEPT_EMPTY: (
        "If empty means no glass, run 'mjuglass annotate import' with --accept-empty."
    ),
    NextStep.ALIGN_DEPTH: "Align raw depth with 'mjuglass align' first.",
    NextStep.BUILD_SPLITS: "Create the splits with 'mjuglass build-split'.",
    NextStep.GIVE_FRAME_FILTER: "Name frames by id, or give a filter such as --recording.",
    NextStep.GIVE_RIG: "Add it to a rig file, and give that as --rig.",
    NextStep.GIVE_SIZE: "Give --size WxH.",
    NextStep.IMPORT_ANNOTATIONS: "Add masks to imported frames with 'mjuglass annotate import'.",
    NextStep.IMPORT_FRAMES: (
        "Add frames with 'mjuglass import', from a PATH or from what 'mjuglass capture' records; "
        "or try 'mjuglass demo'."
    ),
    NextStep.INSPECT_FRAME: (
        "Inspect it in 'mjuglass view', and exclude it if its glass cannot be outlined."
    ),
    NextStep.LABEL_MORE_FRAMES: "Label more frames with 'mjuglass annotate'.",
    NextStep.MINE_DIFFICULT: "Mine the difficult split with 'mjuglass build-split --difficult N'.",
    NextStep.NAME_CAMERA: "Name the camera: --calibration CAMERA=FILE.",
    NextStep.NAME_FRAMES: "To correct existing masks, name their frames by id.",
    NextStep.OVERWRITE: "--overwrite replaces it.",
    NextStep.PURGE_FRAMES: "mjuglass remove --purge {frame_ids}",
    NextStep.REALIGN_DEPTH: (
        "Align the raw depth with 'mjuglass align', and import the frames again."
    ),
    NextStep.RECALIBRATE_CAMERA: (
        "Calibrate the camera, then: mjuglass import --calibration {camera}=FILE"
    ),
    NextStep.RECORD_FRAMES: "Record with 'mjuglass capture', or give a PATH.",
    NextStep.REDUCE_CAMERA_COUNT: "Give a lower --cameras.",
    NextStep.REDUCE_DATA_RATE: "Or record with --no-raw or a lower --fps.",
    NextStep.REDUCE_FRAME_RATE: "Or record with --fps 15.",
    NextStep.REIMPORT_DEPTH: (
        "Import the same files again with the correct --depth-unit-mm; masks are kept."
    ),
    NextStep.RELABEL_FRAME: "mjuglass annotate open {frame_id}",
    NextStep.REMOVE_FRAME: "mjuglass remove {frame_id}",
    NextStep.REMOVE_FRAMES: "mjuglass remove {frame_ids}",
    NextStep.REPLACE_MASK: "To use this one, run 'mjuglass annotate import --replace' on the file.",
    NextStep.RESET_SPLITS: "'mjuglass build-split --reset' discards the existing splits.",
    NextStep.RETRAIN_MODEL: "Update the splits with 'mjuglass build-split', and train a new run.",
    NextStep.RUN_DOCTOR: "'mjuglass doctor' can diagnose the cause.",
    NextStep.SCORE_PREDICTIONS: (
        "Write its masks with 'mjuglass predict FILE SPLIT -o DIR', then give --predictions DIR."
    ),
    NextStep.SET_DEPTH_UNIT: (
        "Give the millimeters per depth value with --depth-unit-mm, or omit depth with --no-depth."
    ),
    NextStep.SET_GLASS_VALUES: "Name each value that means glass with --glass-value.",
    NextStep.SET_LABELS: (
        "Correct them, or use --label NAME (glass), --background NAME or --all-labels."
    ),
    NextStep.SET_ORIENTATION: "Say which it was drawn on: --orientation displayed or stored.",
    NextStep.SKIP_DEPTH: "Convert it, or omit depth with --no-depth.",
    NextStep.TRAIN_MODEL: "Train one with 'mjuglass train'.",
    NextStep.USE_FREE_PORT: "Omit --port to use any free port.",
    NextStep.USE_QUICK_RECIPE: "'--recipe quick' takes minutes.",
    NextStep.USE_SIMULATOR: "To run without cameras, use --source sim (for predict, live:sim).",
    NextStep.VERIFY_DATASET: "'mjuglass verify' lists all corrupt data.",
}
