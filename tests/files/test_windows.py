"""The command line in a Windows console, and in cmd.exe."""

import io
import os
import subprocess
import sys

import mslex
import pytest

from napari_meanshift.cli.app import COMMANDS, main
from napari_meanshift.widgets.images.repeating import command_line


@pytest.mark.parametrize("code_page", ["cp1252", "cp437", "cp850"])
@pytest.mark.parametrize("columns", [40, 200])
def test_all_help_prints(monkeypatch, code_page, columns):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", columns)
    for command in ["", *COMMANDS]:
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), code_page))
        monkeypatch.setattr(sys, "argv", f"napari-meanshift {command} --help".split())
        with pytest.raises(SystemExit, match="0"):
            main()
        sys.stdout.seek(0)
        text = sys.stdout.read()
        assert "--help" in text or columns == 40
        assert "?" not in text or columns == 40  # A narrow column ends in an ellipsis.


def test_a_message_prints_whatever_the_name():
    script = "from napari_meanshift.cli.app import main; main()"
    line = [sys.executable, "-c", script, "objects", "细胞.tif", "-o", "o.tif", "--dry-run"]
    done = subprocess.run(line, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp437"})
    assert done.stderr.strip() == rb"Error: \u7ec6\u80de.tif does not exist."


def test_a_copied_command_is_quoted_for_cmd(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert command_line([r"C:\my data\a&b.tif", "50%PATH%^.tif"]) == (
        r'"C:\my data\a&b.tif" 50^%PATH^%^^.tif'
    )
    words = [r"D:\R&D (50%)\it's!.tif", "--range-radius", '{"level": [500.0], "radius": [4]}']
    assert mslex.split(command_line(words)) == words
