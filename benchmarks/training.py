"""Training.

The baseline is a plain loop over the same network and batch: a directory of PNGs, Albumentations,
and the faster of 0 and 2 DataLoader workers. The bare step is mjuglass's step on a batch that is
already loaded. Frames are from `nyu-glass`, and times are medians for one step.
"""

import tempfile
from pathlib import Path

from benchmarks import common, loops, store
from mjuglass import GlassDataset
from mjuglass.training.recipes import load_recipe

CASES = [
    loops.TrainingCase("`quick`", load_recipe("quick").resolve_config(loops.MODEL), round_count=14),
    loops.TrainingCase(
        "`paper`, batch 2",
        load_recipe({"base": "paper", "batch_size": 2}).resolve_config(loops.MODEL),
        round_count=3,
    ),
]


def main() -> None:
    options = common.create_parser(__doc__).parse_args()
    common.print_header()
    with tempfile.TemporaryDirectory() as directory:
        png_directory = Path(directory, "pngs")
        store.write_png_directory(options.data, "nyu-glass", png_directory)
        common.run_command("-C", directory, "import", png_directory)
        loops.compare_loops(png_directory, GlassDataset(directory), CASES, unit="s")


if __name__ == "__main__":
    main()
