import json
import os
import shutil
import subprocess
import sys

import geopandas
import pytest
from damage_scenes import write_scene
from scenes import ROOFS, UTM, WATCHED, command, read

import geofacade
from geofacade.cli.words import words


def test_survey_with_json_and_awkward_names(tmp_path, stand_in):
    folder, village = tmp_path / "宏村 été; a!b", "A/B </script> =1+1 宏村"
    folder.mkdir()
    out = folder / "new" / ("o'k #1.gpkg" if sys.platform == "win32" else "o'k #1?.gpkg")
    done = command(
        "survey",
        write_scene(folder / "hamlet.tif", ROOFS),
        "-o",
        out,
        "--building-model",
        shutil.copy(stand_in, folder),
        "--village",
        village,
        "--json",
    )
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert (done.returncode, done.stderr) == (0, "")
    assert {"event": "progress", "stage": "Scanning", "done": 4, "total": 4} in events
    assert [events[-1][key] for key in ("event", "output", "count")] == ["result", str(out), 5]
    assert {row["village"] for row in read(shutil.copy(out, tmp_path / "plain.gpkg"))} == {village}
    for encoding, name in (("gbk", "宏村 été"), ("cp1252", r"\u5b8f\u6751 été")):  # the pipes of Windows
        line, environment = [sys.executable, "-m", "geofacade", "refresh", out], {"PYTHONIOENCODING": encoding}
        said = subprocess.check_output(line, env=os.environ | environment).decode(encoding)
        assert (name in said, "5 buildings" in said, r"\xb2" in said) == (True, True, False)


def test_a_warning_is_one_event_or_one_line(tmp_path, ortho, stand_in, out):
    shutil.copy(ortho, tmp_path)
    shutil.copy(ortho, tmp_path / "copy.tif")
    (tmp_path / "photo.png").write_bytes(b"P5 1 1 255 x")
    arguments = "detect", tmp_path, "--model", stand_in, "-o", out
    assert json.loads(command(*arguments, "--json").stdout.splitlines()[0])["event"] == "warning"
    done = command(*arguments)
    assert done.stderr.startswith("Warning: Files in")
    assert (done.stderr.count("\n"), "5 detections" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["survey", "missing.tif", "-o", "a.gpkg"], "missing.tif does not exist"),
        (["survey", "missing.tif"], "--output"),
        (["survey", "missing.tif", "-o", "a.gpkg", "--date", "01/02/2026"], "year, month and day"),
        (["detect", "a.tif", "-o", "a.gpkg", "--model", "m", "--device", "tpu"], "tpu"),
        (["refresh", "missing.gpkg"], "missing.gpkg"),
    ],
)
def test_bad_input_gives_one_line_and_status_2(tmp_path, arguments, cause):
    done = command(*arguments, "--json", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr
    assert cause in json.loads(done.stdout)["message"]
    assert not list(tmp_path.iterdir())


def test_models_and_version():
    _, listed, *_ = json.loads(command("models", "--json").stdout)["models"]
    assert (listed["name"], listed["resolution_m"]) == ("buildings", 0.2)
    assert listed["card"]["licence"] in command("models").stdout
    assert command("--version").stdout.split() == ["geofacade", geofacade.__version__]


@pytest.mark.parametrize(
    ("arguments", "imported"), [(["demo", "--device", "cpu"], ["numpy"]), (["models"], ["numpy"]), (["--help"], [])]
)
def test_no_connection_no_torch_and_nothing_written_at_home(tmp_path, arguments, imported):
    home = tmp_path / "home"
    home.mkdir()
    # OpenVINO keeps quiet when it sees CI, which would hide the very thing that is tested.
    environment = {name: value for name, value in os.environ.items() if name != "CI"} | {"HOME": str(home)}
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, *arguments], capture_output=True, text=True, cwd=tmp_path, env=environment
    )
    assert (done.returncode, done.stderr, list(home.iterdir())) == (0, f"{imported}\n", [])


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal, which Windows lacks")
def test_a_terminal_gets_a_progress_bar_with_the_time_left(ortho, stand_in, out):
    import pty

    screen, terminal = pty.openpty()
    line = [sys.executable, "-m", "geofacade", "survey", ortho, "-o", out, "--building-model", stand_in]
    with subprocess.Popen(line, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        shown = b""
        while b"5 buildings" not in shown and b"Error" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert all(part in shown for part in (b"100%", b"0:00:00", b"5 buildings"))


def test_another_programs_proj_database_does_not_move_the_survey(tmp_path, ortho, stand_in, out):
    foreign = {name: value for name, value in os.environ.items() if name != "PROJ_DATA"} | {"PROJ_LIB": str(tmp_path)}
    assert command("detect", ortho, "--model", stand_in, "-o", out, env=foreign).returncode == 0
    assert geopandas.read_file(out, layer="detections").crs.to_string() == UTM
    script = f"import geofacade; geofacade.survey({str(ortho)!r}, {str(out)!r})"
    assert (
        b"InputError: PROJ_LIB"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, env=foreign).stderr
    )


def test_on_windows_only_a_star_is_a_pattern(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a [1].jpg", "a 1.jpg", "b 1.gpkg"):
        (tmp_path / name).touch()
    kept = ["b [1].gpkg", "100%% $PATH", "none*.png"]
    assert words(["a [1]*", "*.jpg", *kept], "win32") == ["a [1].jpg", "a 1.jpg", "a [1].jpg", *kept]
    assert words(["*.jpg"], "linux") == ["*.jpg"]
