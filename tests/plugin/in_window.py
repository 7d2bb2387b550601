"""Run inside a real QGIS window: install the plugin's ZIP, and do an officer's work step by step.

GEOFACADE_WINDOW names a folder with the ZIP and the sample files. It gets `steps.json` and some screenshots.
"""

import json
import os
import sys
import time
import traceback
from pathlib import Path

import processing
import pyplugin_installer
import qgis.utils
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis import core
from qgis.gui import QgsAttributeForm
from qgis.PyQt.QtCore import QPointF, Qt, QTimer
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QLabel, QWidget

WORK = Path(os.environ["GEOFACADE_WINDOW"])
FOLDER = WORK / "宏村 été"
ORTHO, THERMOGRAM = str(FOLDER / "village.tif"), str(FOLDER / "facade.tif")
SURVEY = str(FOLDER / "village-survey.gpkg")
TEXT = "--宏村 <b>x</b> {0} =1+1"
LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
iface, project = qgis.utils.iface, core.QgsProject.instance()
canvas, errors = iface.mapCanvas(), []


def note_error(*error, **_):
    errors.append("".join(traceback.format_exception(*error[:3])))


def dismiss_questions():
    """Nobody is there to answer."""
    if (dialog := QApplication.activeModalWidget()) and type(dialog).__name__ != "CornerPicker":
        errors.append(f"A dialog opened: {dialog.windowTitle()} {[e.text() for e in dialog.findChildren(QLabel)]}")
        dialog.close()


sys.excepthook = qgis.utils.showException = note_error
WATCH = QTimer(interval=1000, timeout=dismiss_questions)
WATCH.start()


def dock():
    return qgis.utils.plugins["geofacade_qgis"].dock


def until(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, dock().runner.message.text()
        QTest.qWait(10)


def finished(seconds=90):
    """Wait for the engine, and for the refresh that follows a review. Returns the panel's message."""
    until(lambda: not dock().runner.current and not dock().review._pause.isActive(), seconds)
    return dock().runner.message.text()


def press(button, seconds=90):
    QTest.mouseClick(button, LEFT)
    return finished(seconds)


def click_map(x, y):
    spot = canvas.getCoordinateTransform().transform(core.QgsPointXY(x, y))
    QTest.mouseClick(canvas.viewport(), LEFT, PLAIN, spot.toQPointF().toPoint())


def shoot(name, widget=None):
    iface.messageBar().clearWidgets()
    QTest.qWait(300)
    until(lambda: not canvas.isDrawing())
    (widget or iface.mainWindow()).grab().save(str(WORK / f"{name}.png"))


def shown(name):
    (layer,) = [each for each in project.mapLayers().values() if each.source() == f"{SURVEY}|layername={name}"]
    return layer


def stored(name, path=SURVEY):
    layer = core.QgsVectorLayer(f"{path}|layername={name}")
    return {each.id(): each for each in layer.getFeatures()}


def failure(name, parameters):
    try:
        processing.run(f"geofacade:{name}", parameters)
    except core.QgsProcessingException as error:
        return str(error)
    return ""


def engines():
    lines = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            lines.append(path.read_bytes())
        except OSError:
            continue
    return [line for line in lines if b"-m\0geofacade\0" in line and os.fsencode(WORK) in line]


def step_install_from_zip():
    iface.mainWindow().setGeometry(0, 0, 1360, 900)
    iface.mainWindow().findChild(QWidget, "Browser").hide()
    pyplugin_installer.instance().installFromZipFile(str(next(WORK.glob("*.zip"))))
    names = {each.name() for each in core.QgsApplication.processingRegistry().providerById("geofacade").algorithms()}
    assert names >= {"survey", "detect", "facade", "mosaic", "batch", "compare", "map", "report", "learn", "train"}
    assert dock().isVisible()
    for name in names:
        assert core.QgsApplication.processingRegistry().algorithmById(f"geofacade:{name}").shortHelpString()
        processing.createAlgorithmDialog(f"geofacade:{name}").deleteLater()
    commands = sys.modules["geofacade_qgis.algorithms.commands"].commands()
    options = {each.name: [own._option for own in each.parameters if not own.is_argument] for each in commands}
    (WORK / "options.json").write_text(json.dumps(options))


def step_a_missing_or_broken_engine_is_named():
    assert dock().tabs.currentWidget() is dock().engine
    assert "Press Set up" in dock().engine.status.text()
    assert "Press Set up" in failure("survey", {"INPUT": ORTHO, "OUTPUT": SURVEY})
    assert "not a working geofacade" in failure("setup", {"EXISTING": "/bin/false"})
    assert "could not be started" in failure("setup", {"EXISTING": ORTHO})
    core.QgsSettings().setValue("geofacade/engine", str(WORK / "moved/python"))
    assert "does not exist" in failure("survey", {"INPUT": ORTHO, "OUTPUT": SURVEY})


def step_set_up_offline_says_so():
    os.environ["PIP_NO_INDEX"] = "1"
    message = press(dock().engine.set_up_button)
    del os.environ["PIP_NO_INDEX"]
    assert "internet connection" in message, message


def step_set_up():
    # What QGIS has on Windows and macOS, and what would break the engine.
    os.environ.update(PROJ_DATA="/nowhere", PROJ_LIB="/nowhere", GDAL_DRIVER_PATH="/nowhere", PYTHONHOME="/nowhere")
    values = set()
    dock().runner.bar.valueChanged.connect(values.add)
    assert press(dock().engine.set_up_button, 600) == ""
    assert len(values) > 10
    assert "ready" in dock().engine.status.text()
    assert "geofacade" not in sys.modules
    assert not (Path(core.QgsApplication.qgisSettingsDirPath()) / "python/plugins/geofacade").exists()


def step_survey_from_the_dock_without_freezing():
    tab, ticks = dock().survey, []
    tab.ortho.choose(ORTHO)
    tab.register.choose(str(FOLDER / "register.csv"))
    tab.village.setText("Sample village (simulated)")
    timer = QTimer(interval=10, timeout=lambda: ticks.append(len(engines())))
    timer.start()
    assert press(tab.run_button) == ""
    timer.stop()
    assert sum(ticks) > 20  # events were handled while the engine ran
    (group,) = project.layerTreeRoot().children()
    names = [node.name() for node in group.children()]
    assert names == ["facade anomalies", "register", "roof damage", "roof parts", "buildings", "coverage", "village"]
    assert f"{shown('buildings').featureCount()} buildings" in dock().totals.text()
    canvas.setExtent(shown("coverage").extent())
    canvas.refresh()
    shoot("survey")


def step_forms_relations_and_the_same_look_without_the_plugin():
    buildings = shown("buildings")
    first = next(buildings.getFeatures('"priority" = 1'))
    relations = {each.name(): each for each in project.relationManager().referencedRelations(buildings)}
    damage = list(relations["roof damage"].getRelatedFeatures(first))
    assert abs(sum(each["area_m2"] for each in damage) - first["damage_m2"]) < 0.1 < first["damage_m2"]
    form = QgsAttributeForm(buildings, first)
    assert any("Relation" in each.metaObject().className() for each in form.findChildren(QWidget))
    for name in ("buildings", "roof_damage", "roof_parts"):
        dragged = core.QgsVectorLayer(f"{SURVEY}|layername={name}")
        assert (dragged.renderer().type(), dragged.renderer().dump()) == ("RuleRenderer", shown(name).renderer().dump())


def step_review_by_keys_with_undo():
    tab = dock().review
    dock().tabs.setCurrentWidget(tab)
    building, finding, second = tab.review.items[:3]
    assert building.row["priority"] == 1
    assert canvas.extent().contains(building.row["geometry"].boundingBox())
    assert canvas.extent().width() < 80
    before, fid = stored("buildings"), building.row["fid"]
    QTest.keyClick(tab.list, Qt.Key.Key_A)
    shoot("review")
    QTest.keyClicks(tab.note, "a shadow")
    QTest.keyClick(tab.list, Qt.Key.Key_R)
    until(lambda: dock().runner.current == "refresh")
    QTest.keyClick(tab.list, Qt.Key.Key_4)  # while the engine has the file
    assert finished() == ""
    damage = stored("roof_damage")
    assert [damage[finding.row["fid"]][name] for name in ("review", "note")] == ["rejected", "a shadow"]
    assert [damage[second.row["fid"]][name] for name in ("review", "class")] == ["accepted", "addition"]
    after = shown("buildings").getFeature(fid)
    assert after["review"] == "accepted"
    assert after["damage_m2"] < before[fid]["damage_m2"]
    assert building.row["risk_score"] == after["risk_score"] < before[fid]["risk_score"]
    for _ in range(3):
        QTest.keyClick(tab.list, Qt.Key.Key_Z)
    finished()
    assert {n: each.attributes() for n, each in stored("buildings").items()} == {
        n: each.attributes() for n, each in before.items()
    }
    assert tab.list.currentIndex().row() == 0

    tab.grade.setCurrentIndex(2)
    tab.grade.activated.emit(2)
    tab.note.setText(TEXT)
    tab.note.setModified(True)
    QTest.keyClick(tab.list, Qt.Key.Key_A)
    QTest.keyClick(tab.list, Qt.Key.Key_R)
    finished()
    assert [stored("buildings")[fid][name] for name in ("condition", "note")] == ["CC1", TEXT]
    assert "CC1" in tab.list.topLevelItem(0).text(3)


def step_learn_from_reviews():
    tab = dock().review
    assert "at least 2" in press(tab.learn_button)
    tab.scope.setCurrentIndex(1)
    tab.begin()
    before = {fid: each["class"] for fid, each in stored("buildings").items()}
    for style, key in (("traditional", Qt.Key.Key_2), ("modern", Qt.Key.Key_1)):  # the other way round
        places = [i for i, item in enumerate(tab.review.items) if item.layer == "buildings" and item.is_open]
        for place in [i for i in places if tab.review.items[i].row["class"] == style][-6:]:
            tab.list.setCurrentItem(tab.list.topLevelItem(place))
            QTest.keyClick(tab.list, key)
    finished()
    assert "Learned from 13 buildings" in press(tab.learn_button)
    others = [each for each in shown("buildings").getFeatures() if each["review"] == "unreviewed"]
    assert sum(each["class"] != before[each.id()] for each in others) > 0.7 * len(others)


def step_a_wall_by_clicks():
    tab = dock().walls
    dock().tabs.setCurrentWidget(tab)
    canvas.setExtent(core.QgsRectangle(699995, 2679845, 700045, 2679885))
    canvas.refresh()
    press(tab.draw_button)
    click_map(700015, 2679860)
    click_map(700025, 2679860)
    assert "facing 18" in tab.wall.text(), tab.wall.text()
    press(tab.click_button)
    click_map(700020.3, 2679864.7)
    assert "facing 16" in tab.wall.text(), tab.wall.text()
    tab.pictures.setFilePath(THERMOGRAM)
    tab.conditions.setCurrentIndex(1)
    tab.numbers["INDOOR"].setText("20,5")
    tab.numbers["OUTDOOR"].setText("0")
    assert press(tab.corners_button) == ""
    view = tab.picker.picture
    width, height = view.scene.image.width(), view.scene.image.height()
    for x, y in ((1, 1), (width - 1, height - 1), (width - 1, 1), (1, height - 1)):
        QTest.mouseClick(view, LEFT, PLAIN, view.to_screen().map(QPointF(x, y)).toPoint())
    tab.picker.up.setValue(tab.picker.across.value() * height / width)
    tab.picker.accept()
    assert press(tab.run_button) == ""
    tab.viewer.close()
    anomalies = {each["class"]: each for each in shown("facade_anomalies").getFeatures()}
    assert set(anomalies) >= {"thermal_bridge", "seepage"}
    assert stored("views")[1]["conditions"].count('"indoor": 20.5')
    assert (
        next(shown("buildings").getFeatures(f"building_id = '{anomalies['seepage']['building_id']}'"))[
            "facade_condition"
        ]
        == "CC2"
    )

    press(tab.show_button)
    click_map(*anomalies["seepage"].geometry().asPoint())
    assert tab.viewer.isVisible()
    assert tab.viewer.facts.text().startswith("seepage")
    scene = tab.viewer.picture.scene
    (middle,) = [ring.boundingRect().center() for ring, is_chosen in scene.outlines if is_chosen]
    until(lambda: QTest.qWaitForWindowExposed(tab.viewer))
    spot = tab.viewer.picture.to_screen().map(middle).toPoint()
    until(
        lambda: [QTest.mouseMove(tab.viewer.picture, at) for at in (spot * 0.99, spot)] and tab.viewer.reading.text(),
        20,
    )
    assert abs(float(tab.viewer.reading.text().split()[0]) - anomalies["seepage"]["mean_c"]) < 1
    shoot("wall", tab.viewer)
    tab.viewer.close()
    shoot("walls")


def step_several_frames_with_corners_on_their_mosaic():
    tab, before = dock().walls, shown("facade_anomalies").featureCount()
    press(tab.draw_button)
    click_map(700000, 2679850)
    click_map(700012, 2679850)
    tab.pictures.setFilePath(" ".join(f'"{path}"' for path in sorted(FOLDER.glob("frames/*.tif"))))
    assert press(tab.corners_button) == ""
    view = tab.picker.picture
    width, height = view.scene.image.width(), view.scene.image.height()
    assert width > 1.5 * height
    for x, y in ((0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9)):
        QTest.mouseClick(view, LEFT, PLAIN, view.to_screen().map(QPointF(x * width, y * height)).toPoint())
    tab.picker.up.setValue(12 * height / width)
    tab.picker.accept()
    assert press(tab.run_button) == ""
    assert (tab.viewer.views.count(), tab.viewer.views.currentText()) == (2, "00 and 7 more")
    assert shown("facade_anomalies").featureCount() == before + 1
    tab.viewer.close()


def step_rerun_with_the_layers_open_reviewed_and_being_edited():
    buildings = shown("buildings")
    fields = ("building_id", "class", "review", "condition")
    before, count = (
        {fid: [each[name] for name in fields] for fid, each in stored("buildings").items()},
        len(project.mapLayers()),
    )
    buildings.startEditing()
    buildings.changeAttributeValue(7, buildings.fields().indexOf("action"), "not yet saved")
    dock().tabs.setCurrentWidget(dock().survey)
    assert dock().survey.ortho.path == ORTHO
    assert press(dock().survey.run_button) == ""
    assert {each.id(): [each[name] for name in fields] for each in buildings.getFeatures()} == before
    assert stored("buildings")[7]["action"] == "not yet saved"
    assert sum(each["review"] == "rejected" for each in shown("roof_damage").getFeatures()) == 1
    assert len({each["run_id"] for each in buildings.getFeatures()}) == 2
    assert len(project.mapLayers()) == count
    buildings.rollBack()


def step_map_and_report_from_the_dock():
    opened, QDesktopServices.openUrl = [], lambda url: opened.append(Path(url.toLocalFile()))
    assert [press(each).endswith(".html") for each in (dock().survey.map_button, dock().survey.report_button)] == [
        True
    ] * 2
    assert "thermal" in opened[1].read_text(encoding="utf-8").lower()
    assert any((opened[0].with_name("village-survey-map_files") / "tiles").rglob("*.*"))


def step_cancel_stops_the_engine():
    output = str(FOLDER / "cancelled.gpkg")
    dock().runner.start("survey", {"INPUT": ORTHO, "OUTPUT": output})
    until(engines)
    assert press(dock().runner.cancel_button) == "Cancelled."
    assert (engines(), Path(output).exists()) == ([], False)


def step_algorithms_through_processing_run():
    west = core.QgsVectorLayer("Polygon?crs=EPSG:32650&field=name:string", "drawn", "memory")
    box = shown("coverage").extent()
    for name, side in ((TEXT, (box.xMinimum(), box.center().x())), ("east", (box.center().x(), box.xMaximum()))):
        feature = core.QgsFeature(west.fields())
        feature.setGeometry(
            core.QgsGeometry.fromRect(core.QgsRectangle(side[0], box.yMinimum(), side[1], box.yMaximum()))
        )
        feature["name"] = name
        west.dataProvider().addFeature(feature)

    def run(name, **parameters):
        return processing.run(f"geofacade:{name}", {"OUTPUT": "TEMPORARY_OUTPUT", "LOAD": False} | parameters)

    county = run("batch", INPUT=ORTHO, VILLAGES=west)
    assert {each["village"] for each in core.QgsVectorLayer(county["BUILDINGS"]).getFeatures()} == {TEXT, "east"}
    project.addMapLayer(west, False)
    west.select(1)
    half = run(
        "survey", INPUT=ORTHO, VILLAGE=TEXT, AREA=core.QgsProcessingFeatureSourceDefinition(west.id(), True), CONF=0.6
    )
    assert 0 < len(stored("buildings", half["OUTPUT"])) < shown("buildings").featureCount()
    changes = run("compare", OLD=SURVEY, NEW=half["OUTPUT"])
    assert json.loads(changes["RESULT"])["change"]["not_seen"] > 5
    found = run("detect", INPUT=ORTHO, MODEL=str(WORK / "buildings.onnx"))
    assert core.QgsVectorLayer(found["DETECTIONS"]).featureCount() > 40
    assert "torch" in failure(
        "train", {"INPUT": ORTHO, "LABELS": str(FOLDER / "labels.geojson"), "OUTPUT": "TEMPORARY_OUTPUT"}
    )
    assert "year, month and day" in failure("survey", {"INPUT": ORTHO, "DATE": "May", "OUTPUT": "TEMPORARY_OUTPUT"})


def step_bad_input_is_named_and_nothing_is_written():
    output, labels = FOLDER / "bad.gpkg", FOLDER / "labels.geojson"
    before = labels.read_bytes()
    assert "cut short" in failure("survey", {"INPUT": str(FOLDER / "cut.tif"), "OUTPUT": str(output)})
    assert "yolov8x" in failure("detect", {"INPUT": ORTHO, "MODEL": "yolov8x.pt", "OUTPUT": str(output)})
    assert "labels.geojson" in failure("report", {"INPUT": SURVEY, "OUTPUT": str(labels)})
    assert (output.exists(), labels.read_bytes()) == (False, before)


def step_the_next_village_is_its_own_and_may_be_empty():
    tab, before = dock().survey, set(project.mapLayers())
    dock().tabs.setCurrentWidget(tab)
    tab.ortho.choose(str(FOLDER / "field.tif"))
    tab.register.box.setCurrentIndex(0)
    assert (tab.village.text(), Path(tab.output.filePath()).name) == ("", "field-survey.gpkg")
    assert press(tab.run_button) == ""
    assert dock().totals.text().startswith("0 buildings")
    dock().tabs.setCurrentWidget(dock().review)
    assert dock().review.left.text() == "0 to review"
    dock().tabs.setCurrentWidget(tab)
    project.removeMapLayers(list(set(project.mapLayers()) - before))
    assert dock().path == SURVEY


def step_the_proxy_of_qgis_is_given_to_pip():
    proxy = sys.modules["geofacade_qgis.engine.setup"]._proxy
    values = {"Enabled": True, "Type": "HttpProxy", "Host": "127.0.0.1", "Port": "9", "User": "a@b", "Password": "p"}
    for name, value in values.items():
        core.QgsSettings().setValue(f"proxy/proxy{name}", value)
    core.QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    found = proxy()
    core.QgsSettings().remove("proxy")
    core.QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    assert (found["HTTPS_PROXY"], proxy()) == ("http://a%40b:p@127.0.0.1:9", {})


def step_the_modeler_in_the_background():
    model, Source = core.QgsProcessingModelAlgorithm("chain", "tests"), core.QgsProcessingModelChildParameterSource
    steps = {
        "survey": {"INPUT": Source.fromStaticValue(ORTHO), "LOAD": Source.fromStaticValue(False)},
        "report": {
            "INPUT": Source.fromChildOutput("survey", "OUTPUT"),
            "OUTPUT": Source.fromStaticValue(str(WORK / "chain.html")),
        },
    }
    for name, sources in steps.items():
        child = core.QgsProcessingModelChildAlgorithm(f"geofacade:{name}")
        child.setChildId(name)
        for parameter, source in sources.items():
            child.addParameterSources(parameter, [source])
        model.addChildAlgorithm(child)
    context, feedback, ends = core.QgsProcessingContext(), core.QgsProcessingFeedback(), []
    task = core.QgsProcessingAlgRunnerTask(model, {}, context, feedback)
    task.executed.connect(lambda is_ok, _: ends.append(is_ok))
    core.QgsApplication.taskManager().addTask(task)
    until(lambda: ends)
    assert ends == [True], feedback.textLog()
    assert "Priority list" in (WORK / "chain.html").read_text(encoding="utf-8")


def step_batch_mode():
    algorithm = core.QgsApplication.processingRegistry().createAlgorithmById("geofacade:report")
    dialog = BatchAlgorithmDialog(algorithm, iface.mainWindow())
    dialog.show()
    panel, context = dialog.mainWidget(), core.QgsProcessingContext()
    for number in range(2):
        while panel.batchRowCount() <= number:
            panel.addRow()
        for name, value in (("INPUT", SURVEY), ("LANGUAGE", number)):
            panel.wrappers[number][panel.parameter_to_column[name]].setParameterValue(value, context)
        panel.tblParameters.cellWidget(number + 1, panel.parameter_to_column["OUTPUT"]).setValue(
            str(WORK / f"{number}.html")
        )
    dialog.runAlgorithm()
    until((WORK / "1.html").exists)
    until(lambda: not dialog.cancelButton().isEnabled())
    dialog.close()
    assert ["优先清单" in (WORK / f"{number}.html").read_text(encoding="utf-8") for number in range(2)] == [False, True]


def step_train_with_an_existing_install():
    processing.run("geofacade:setup", {"EXISTING": os.environ["GEOFACADE_EXISTING"]})
    options = {"INPUT": ORTHO, "LABELS": str(FOLDER / "labels.geojson"), "START": str(WORK / "buildings.onnx")}
    done = processing.run(
        "geofacade:train", options | {"EXTRA": "--steps 2 --batch 2", "OUTPUT": str(WORK / "own.onnx")}
    )
    assert Path(done["OUTPUT"]).stat().st_size > 1e6


def step_in_chinese_and_unloaded_cleanly():
    dock().tabs.setCurrentWidget(dock().review)
    for name, value in (("overrideFlag", True), ("userLocale", "zh-Hans")):
        core.QgsSettings().setValue(f"locale/{name}", value)
    qgis.utils.reloadPlugin("geofacade_qgis")
    assert (dock().tabs.tabText(1), dock().path) == ("复核", SURVEY)
    assert core.QgsApplication.processingRegistry().algorithmById("geofacade:survey").displayName() == "调查一个村庄"
    dock().tabs.setCurrentWidget(dock().review)
    shoot("chinese")
    project.clear()
    assert (dock().path, dock().review.list.topLevelItemCount()) == ("", 0)
    dock().open_survey(SURVEY)
    assert ORTHO in [each.source() for each in project.mapLayers().values()]
    assert "CC3 严重病害" in [each.label() for each in shown("buildings").renderer().legendSymbolItems()]
    core.QgsSettings().remove("locale")
    core.QgsSettings().sync()
    assert qgis.utils.unloadPlugin("geofacade_qgis")
    assert core.QgsApplication.processingRegistry().providerById("geofacade") is None


def main():
    results = {}
    for name, step in [(name, step) for name, step in globals().items() if name.startswith("step_")]:
        start = time.monotonic()
        try:
            step()
        except Exception:  # noqa: BLE001 - it is the step's result
            errors.append(traceback.format_exc())
        results[name] = {"errors": "\n".join(errors), "seconds": round(time.monotonic() - start, 1)}
        errors.clear()
        (WORK / "steps.json").write_text(json.dumps(results, indent=1))
        if results[name]["errors"] and step in (
            step_install_from_zip,
            step_set_up,
            step_survey_from_the_dock_without_freezing,
        ):
            break
    os._exit(0)


QTimer.singleShot(0, main)
