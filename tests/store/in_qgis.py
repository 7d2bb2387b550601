"""Run by QGIS's own Python: open a survey, keep editing it while a command runs, and print what QGIS sees."""

import json
import subprocess
import sys

from qgis.core import (
    QgsApplication,
    QgsFeature,
    QgsGeometry,
    QgsProviderRegistry,
    QgsRenderContext,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)

application = QgsApplication([], False)
application.initQgis()
path, command = sys.argv[1], sys.argv[2:]
buildings = QgsVectorLayer(f"{path}|layername=buildings")
index = buildings.fields().indexOf

buildings.startEditing()
buildings.changeAttributeValue(1, index("assessed_condition"), "CC3")
buildings.changeAttributeValue(2, index("review"), "rejected")
shed = QgsGeometry.fromWkt("MultiPolygon(((500050 6651390, 500055 6651390, 500055 6651385, 500050 6651390)))")
buildings.addFeature(QgsVectorLayerUtils.createFeature(buildings, shed))
saved = [buildings.commitChanges(stopEditing=False)]
buildings.changeAttributeValue(3, index("note"), "typed before the run, saved after it")
subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
saved.append(buildings.commitChanges())
buildings.reload()


def legend_entries(feature: QgsFeature):
    context, renderer = QgsRenderContext(), buildings.renderer().clone()
    context.expressionContext().setFeature(feature)
    renderer.startRender(context, buildings.fields())
    colours = [symbol.color().name() for symbol in renderer.symbolsForFeature(feature, context)]
    renderer.stopRender(context)
    return colours


names = [layer.name() for layer in QgsProviderRegistry.instance().querySublayers(path)]
layers = {name: QgsVectorLayer(f"{path}|layername={name}") for name in names}
report = {
    "saved": saved,
    "colours": [legend_entries(feature) for feature in buildings.getFeatures()],
    "review": buildings.editorWidgetSetup(index("review")).config()["map"],
    "area_is_locked": buildings.editFormConfig().readOnly(index("area_m2")),
    "renderers": {name: layer.renderer().type() for name, layer in layers.items() if layer.isSpatial()},
}
print(json.dumps(report))
