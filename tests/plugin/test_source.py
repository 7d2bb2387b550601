"""What can be checked of the plugin without QGIS."""

import ast
import importlib.util
import json
import re
import sys
from pathlib import Path

PLUGIN = Path(__file__).parents[2] / "qgis_plugin/geofacade_qgis"
NODES = [
    node
    for path in PLUGIN.rglob("*.py")
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"), feature_version=(3, 9)))
]


def test_it_imports_only_qgis_and_the_standard_library_and_nothing_that_qt_6_lacks():
    names = [alias.name for node in NODES if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in NODES if isinstance(node, ast.ImportFrom) and not node.level]
    assert {name.partition(".")[0] for name in names} - sys.stdlib_module_names == {"qgis"}
    attributes = [ast.unparse(node) for node in NODES if isinstance(node, ast.Attribute)]
    scopes = {name.rpartition(".")[0] for name in attributes}
    unscoped = {name for name in attributes if re.fullmatch(r"Q\w+\.[A-Z][a-z]\w+", name) and name not in scopes}
    assert {name.partition(".")[2] for name in unscoped} == {
        "Filter",
        "Flag",
        "SaveVectorOptions",
    }  # which are no values
    assert [name for name in attributes if name.endswith(".exec_")] == []


def test_every_phrase_is_in_chinese():
    chinese = json.loads((PLUGIN / "locales/zh.json").read_text(encoding="utf-8"))
    said = [node.args[0] for node in NODES if isinstance(node, ast.Call) and ast.unparse(node.func) == "tr"]
    said += [node.value for node in NODES if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "message"]
    phrases = {node.value for node in said if isinstance(node, ast.Constant)}
    assert len(phrases) > 100
    assert phrases - set(chinese) == set()
    assert [key for key in phrases if set(re.findall(r"{.*?}", key)) != set(re.findall(r"{.*?}", chinese[key]))] == []


def test_qgis_itself_is_never_taken_for_python(tmp_path):
    spec = importlib.util.spec_from_file_location("pythons", PLUGIN / "engine/pythons.py")
    spec.loader.exec_module(pythons := importlib.util.module_from_spec(spec))

    def made(name):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
        return tmp_path / name

    own, qgis = made("QGIS/apps/Python312/python.exe"), made("QGIS/bin/qgis-bin.exe")
    installed, shop = made("Local/Programs/Python/Python315/python.exe"), made("WindowsApps/python.exe")
    environment = {"LOCALAPPDATA": str(tmp_path / "Local"), "PATH": str(shop.parent)}
    assert pythons.candidates("win32", own.parent, qgis, environment) == [installed, own]
    own, qgis = made("QGIS.app/Contents/MacOS/bin/python3"), made("QGIS.app/Contents/MacOS/QGIS")
    found = pythons.candidates("darwin", tmp_path / "built/elsewhere", qgis, {})
    assert (found[-1], qgis in found) == (own, False)
