"""The entry point of the `mjuglass` command, which tunes the process before it loads anything."""

import gc
import os
import sys

_GC_THRESHOLDS = (2000, 10, 1000)


def main() -> None:
    """Run the command line.

    Raises:
        SystemExit: With the command's exit status.
    """
    # By default torch's idle threads spin for so long that one other busy program slows it tenfold.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    # torch's modules and a dataset's records live as long as the command. Scanning them for
    # garbage, as they accumulate and again at exit, would take seconds.
    gc.set_threshold(*_GC_THRESHOLDS)
    try:
        from mjuglass import cli

        cli.main()
    except KeyboardInterrupt:  # Raised before click can handle it.
        raise SystemExit(1) from None
    finally:
        if "triton" not in sys.modules:  # It reports its objects that remain at exit as leaks.
            gc.freeze()


if __name__ == "__main__":
    main()
