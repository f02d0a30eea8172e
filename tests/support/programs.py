"""Finds the programs that scripts/need-packages unpacks and does not install."""

import os
import shutil
import subprocess
from pathlib import Path

UNPACKED = Path(__file__).resolve().parents[2] / "build/programs"


def add_to_path() -> None:
    """Where nothing was unpacked, the machine's own programs are found; sshd is in /usr/sbin."""
    folders = [*map(str, sorted(UNPACKED.glob("[!.]*/wrappers"))), os.environ["PATH"], "/usr/sbin"]
    os.environ["PATH"] = os.pathsep.join(folders)


def path_with_copy(package: str, folder: Path) -> str:
    """A PATH for another user, who may be unable to enter the checkout but can enter `folder`."""
    if (UNPACKED / package).exists():
        shutil.copytree(UNPACKED / package, folder / package, symlinks=True)
        subprocess.run(["chmod", "-R", "a+rX", folder / package], check=True)
    return os.pathsep.join([str(folder / package / "wrappers"), os.environ["PATH"]])
