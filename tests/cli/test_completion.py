import os
import subprocess
import sys


def test_completion_prints_shell_script(cli):
    assert "_MJUGLASS_COMPLETE" in cli("completion", "zsh")


def test_completion_offers_matching_command():
    code = "from mjuglass.cli import main; main(prog_name='mjuglass')"
    environment = os.environ | {
        "_MJUGLASS_COMPLETE": "bash_complete",
        "COMP_WORDS": "mjuglass au",
        "COMP_CWORD": "1",
    }
    process = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert process.stdout.split() == ["plain,audit"]
