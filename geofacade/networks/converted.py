"""A user's `.pt` model on the CPU: converted to ONNX once, in another process, and kept in the user's cache."""

import subprocess
import sys
from pathlib import Path

import platformdirs

from geofacade.errors import GeofacadeError, InputError
from geofacade.files import replacing
from geofacade.version import __version__
lazy from geofacade.networks.checkpoint import load_checkpoint
lazy from geofacade.networks.model_file import save_model

_BAD_INPUT = 2


def converted(checkpoint: Path, sha256: str) -> Path:
    """Return the ONNX form of a checkpoint. This process never imports torch."""
    target = platformdirs.user_cache_path("geofacade") / f"{sha256}-{__version__}.onnx"
    if not target.exists():
        with replacing(target) as partial:
            # -P keeps the working folder, which may hold anybody's files, off the import path.
            command = [sys.executable, "-P", "-X", "utf8", "-m", __name__, str(checkpoint), str(partial)]
            done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
            cause = done.stderr.strip().rpartition("\n")[2]
            if done.returncode == _BAD_INPUT:
                raise InputError(cause)
            if done.returncode:
                raise GeofacadeError(f"{checkpoint} could not be converted ({cause}). Export it as ONNX yourself.")
    return target


def _main(checkpoint: str, target: str) -> None:

    try:
        save_model(*load_checkpoint(Path(checkpoint)), Path(target), fp16=False)
    except InputError as error:
        sys.stderr.write(f"{error}\n")
        sys.exit(_BAD_INPUT)


if __name__ == "__main__":
    _main(*sys.argv[1:])
