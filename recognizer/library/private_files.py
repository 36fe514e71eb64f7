"""Files that hold a person's voice or words, and that only their owner can read."""

import os
from pathlib import Path
from typing import IO

OWNER_ONLY = 0o600  # SQLite gives a database's journal the same mode
OWNER_ONLY_DIRECTORY = 0o700


def create_private_file(path: Path) -> IO[bytes]:
    """Open a new file for writing, and create its directory. An existing file is unlinked, so its mode is not kept."""
    path.parent.mkdir(OWNER_ONLY_DIRECTORY, parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, OWNER_ONLY))


def write_private_file(path: Path, data: bytes) -> None:
    with create_private_file(path) as file:
        file.write(data)
