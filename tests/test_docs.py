"""The manual is true: its examples run, with no connection, and its reference is that of the code."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
import typer.main
from counties import serving, write_village
from manual import PAGES, ROOT, examples, write_samples
from needs import require

from geofacade.cli import app

COMMANDS = typer.main.get_command(app).commands
WITH_EXAMPLES = [page.relative_to(ROOT).as_posix() for page in PAGES if examples(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_scripts_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    links = [(page.parent / name if name else page, part) for name, part in re.findall(r"\]\(([^)#]*)#?(.*?)\)", text)]
    links += [(ROOT / name, "") for name in re.findall(r"python3? (\w+/\w+\.py)", text)]
    assert [
        (path.name, part) for path, part in links if not path.exists() or (part and part not in anchors(path))
    ] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_is_that_of_the_code():
    maker = runpy.run_path(str(ROOT / "docs/make_reference.py"))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["page"](), "Run: python docs/make_reference.py"


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_every_example_is_understood(page):
    for example in examples(ROOT / page):
        if isinstance(example, str):
            assert compile(example, page, "exec")
        else:
            assert COMMANDS[example[0]].make_context(example[0], example[1:]).params


def recorded(line, log, *, is_cut_off, **options):
    """Run a program, and return the calls by which it, its libraries or its children reached for a network."""
    require(shutil.which("strace"), "needs Linux with strace")
    recorder = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-o", log]
    namespace = ["unshare", "--map-root-user", "--net"] * is_cut_off  # in which a mistake cannot leave the machine
    require(not is_cut_off or not subprocess.run([*namespace, "true"]).returncode, "needs a network namespace")
    subprocess.run([*namespace, *recorder, *line], check=True, **options)
    return [call for call in log.read_text().splitlines() if "AF_INET" in call]


@pytest.fixture(scope="module")
def walked(tmp_path_factory, real_data, torch):
    """Every page's examples, run in one process that is watched."""
    samples, work, home = (tmp_path_factory.mktemp(name) for name in ("samples", "manual", "home"))
    write_samples(samples, real_data)
    # Libraries keep quiet when they see a test or CI, which would hide the very thing that is looked for.
    environment = {name: os.environ[name] for name in ("PATH", "TMPDIR", "OMP_NUM_THREADS") if name in os.environ}
    line = [sys.executable, ROOT / "tests/manual.py", samples, work]
    calls = recorded(line, work / "calls", is_cut_off=True, env=environment | {"HOME": home})
    return json.loads((work / "results.json").read_text()), calls


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_examples_run(walked, page):
    assert "\n".join(f"{each['example']}\n{each['error']}" for each in walked[0][page] if "error" in each) == ""


def test_no_command_on_local_files_opens_a_connection(walked):
    results, calls = walked
    run = [each["example"] for page in results.values() for each in page if each.get("was_run")]
    assert set(COMMANDS) - {example[0] for example in run} == set(), "Give each command an example in the manual."
    assert any("best.pt" in example for example in run)
    assert calls == []


def test_the_recorder_sees_native_code_in_a_child_process(tmp_path):
    write_village(tmp_path / "a.tif")
    with serving(tmp_path) as (address, _):
        child = [sys.executable, "-c", f"import rasterio; rasterio.open('/vsicurl?empty_dir=yes&url={address}/a.tif')"]
        line = [sys.executable, "-c", f"import subprocess; subprocess.run({child!r}, check=True)"]
        calls = recorded(line, tmp_path / "calls", is_cut_off=False)
    assert any(f"htons({address.rpartition(':')[2]})" in call for call in calls)
