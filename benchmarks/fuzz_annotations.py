"""Convert mutated real annotation files. Any exception other than MjuglassError is a finding."""

import faulthandler
import random
import re
import shutil
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from benchmarks import common
from mjuglass import MjuglassError
from mjuglass.annotate import ConversionOptions, convert_annotations
from mjuglass.core.arrays import Size
from mjuglass.formats.annotations.label_map import LabelMap

SEED_FILE_PATTERNS = {
    "labelme": "labelme/*/*.json",
    "coco": "coco/*/*.json",
    "cvat": "cvat/*/*.xml",
    "label-studio": "label-studio/*/*.json",
    "yolo": "yolo/*/labels/*.txt",
    "png": "png/*/*.png",
}
OUTPUT_FORMATS = ["png", "png", "labelme", "coco", "yolo"]
DEFAULT_SIZE = Size(64, 48)
MAX_CONVERSION_SECONDS = 10

TOKEN_PATTERN = re.compile(rb'"[^"]{0,200}"|-?\d+\.?\d*|null|true|false|\[[^\[\]]{0,200}\]')
REPLACEMENT_TOKENS = [
    *b'null [] {} "" -1 0 0.5 1e308 -1e9 NaN 99999 4294967296 true'.split(),
    *b'"x" [[]] [1] "../a" "\\ud800" "\\u0000"'.split(),
]
MUTATION_COUNTS = [1, 1, 2, 4]
TOKEN_MUTATION_PROBABILITY = 0.85
HEAD_BYTES = 1500
TAIL_BYTES = 600


def mutate_data(data: bytes, rng: random.Random) -> bytes:
    """Replace a few tokens or bytes of `data`."""
    for _ in range(rng.choice(MUTATION_COUNTS)):
        offset = rng.randrange(len(data) + 1)
        # Half of the mutations are near an end, where the keys are, and not in the long lists.
        head_offset = offset % HEAD_BYTES
        tail_offset = max(len(data) - offset % TAIL_BYTES, 0)
        offset = rng.choice([offset, offset, head_offset, tail_offset])
        token = TOKEN_PATTERN.search(data, offset)
        if token and rng.random() < TOKEN_MUTATION_PROBABILITY:
            data = data[: token.start()] + rng.choice(REPLACEMENT_TOKENS) + data[token.end() :]
        else:
            inserted_bytes = rng.randbytes(rng.randrange(3))
            data = data[:offset] + inserted_bytes + data[offset + rng.randrange(4) :]
    return data


def convert_file(path: Path, output_format: str) -> bool:
    """Convert `path`, and return whether it was accepted."""
    options = ConversionOptions(
        output_format, path.parent / "out", LabelMap(all_labels=True), size=DEFAULT_SIZE
    )
    try:
        result = convert_annotations([path], options)
    except MjuglassError:
        return False
    return not result.failures


def fuzz_format(
    seed_files: list[Path], duration_seconds: float, rng: random.Random, findings: set[str]
) -> Counter[str]:
    """Return the count of each outcome. A new finding is printed, and its file is kept."""
    outcome_counts = Counter(converted=0, rejected=0, findings=0)
    deadline = time.monotonic() + duration_seconds
    while (start_time := time.monotonic()) < deadline:
        seed_file = rng.choice(seed_files)
        path = Path(tempfile.mkdtemp(), seed_file.name)
        path.write_bytes(mutate_data(seed_file.read_bytes(), rng))
        output_format = rng.choice(OUTPUT_FORMATS)
        finding = None
        try:
            outcome_counts["converted" if convert_file(path, output_format) else "rejected"] += 1
        except Exception:
            finding = traceback.format_exc(limit=-2)
        if finding is None and time.monotonic() - start_time > MAX_CONVERSION_SECONDS:
            finding = f"took more than {MAX_CONVERSION_SECONDS} s"
        if finding:
            outcome_counts["findings"] += 1
        if finding and finding not in findings:
            findings.add(finding)
            print(f"{path} --to {output_format}: {finding}", flush=True)
        else:
            shutil.rmtree(path.parent)
    return outcome_counts


def main() -> None:
    parser = common.create_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="the duration for each format")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("formats", nargs="*", default=list(SEED_FILE_PATTERNS))
    options = parser.parse_args()
    faulthandler.enable()
    rng = random.Random(options.seed)
    findings: set[str] = set()
    for format_name in options.formats:
        seed_files = sorted((options.data / "annotations").glob(SEED_FILE_PATTERNS[format_name]))
        outcome_counts = fuzz_format(seed_files, options.seconds, rng, findings)
        print(format_name, dict(outcome_counts), flush=True)
    raise SystemExit(1 if findings else 0)


if __name__ == "__main__":
    main()
