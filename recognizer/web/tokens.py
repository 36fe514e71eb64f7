"""The token that `serve` asks for by default. It lasts across restarts, in a file that only its owner can read."""

import os
import secrets
import tempfile
from pathlib import Path

import platformdirs

from recognizer.errors import RecognizerError


def get_token_path() -> Path:
    return platformdirs.user_state_path("recognizer", appauthor=False) / "token"


def load_token() -> str:
    """Return this user's token. Make a new one if there is none, or if others could have read it."""
    path = get_token_path()
    try:
        if path.exists() and _is_private(path) and (token := path.read_text(encoding="utf-8-sig").strip()):
            return token
        token = secrets.token_urlsafe(24)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A temporary file is private from its first byte, and no script can read it half written.
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            file.write(token)
        Path(file.name).replace(path)
    except UnicodeDecodeError as error:
        raise RecognizerError(f"The token in {path} is not UTF-8 text. Delete the file to get a new one.") from error
    except OSError as error:
        remedy = "Check that folder, or set RECOGNIZER_TOKEN."
        raise RecognizerError(f"Cannot keep the token in {path}: {error.strerror}. {remedy}") from error
    return token


def _is_private(path: Path) -> bool:
    return os.name == "nt" or not path.stat().st_mode & 0o077  # Windows guards the user's folder, and has no modes
