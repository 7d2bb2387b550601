"""Build the ZIP for QGIS's "Install from ZIP", with the engine's wheel in it."""

import argparse
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PLUGIN = ROOT / "qgis_plugin" / "geofacade_qgis"


def build(folder: Path, links: dict[str, str]) -> Path:
    """Write the ZIP into a folder, and return its path."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", scratch, ROOT], check=True)
        (wheel,) = Path(scratch).glob("*.whl")
        version = wheel.name.split("-")[1]
        added = "".join(f"{name}={value}\n" for name, value in ({"version": version} | links).items())
        files = [path for path in PLUGIN.rglob("*") if path.suffix in (".py", ".json", ".svg")]
        folder.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path := folder / f"{PLUGIN.name}-{version}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(files):
                archive.write(file, file.relative_to(PLUGIN.parent))
            archive.writestr(f"{PLUGIN.name}/metadata.txt", (PLUGIN / "metadata.txt").read_text("utf-8") + added)
            archive.write(ROOT / "LICENSE", f"{PLUGIN.name}/LICENSE")
            archive.write(wheel, f"{PLUGIN.name}/{wheel.name}", zipfile.ZIP_STORED)
    return path


def main() -> None:
    """Build from the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", metavar="DIR")
    for name in ("email", "homepage", "repository", "tracker"):
        parser.add_argument(f"--{name}", help="for the metadata; QGIS's plugin repository asks for it")
    options = vars(parser.parse_args())
    folder = options.pop("output")
    sys.stdout.write(f"{build(folder, {name: value for name, value in options.items() if value})}\n")


if __name__ == "__main__":
    main()
