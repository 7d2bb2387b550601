"""The engine's commands with their parameters. The name of each parameter is that of its option."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from qgis.core import QgsProcessing

from ..words import tr
from .parameters import Choice, Crs, File, Files, Folder, Number, Output, Raster, Survey, Switch, Text, Vector

_GPKG, _HTML, _MODELS = "GeoPackage (*.gpkg)", "HTML (*.html)", "ONNX (*.onnx);;PyTorch (*.pt)"
CONDITIONS = ("", "heating", "cooling", "sunlit")
_METHODS = ("default", "whole-image", "component", "bridge", "hollow", "two-stage", "hollow-network")
_RECIPES = (
    *("buildings", "damage", "style", "objects"),
    *("components", "interference", "defects", "hollows", "cracks", "bridges"),
)


@dataclass(frozen=True)
class Command:
    """One algorithm."""

    name: str
    title: str
    help: str
    parameters: Sequence[Text]
    layers: Sequence[str] = ()
    """Those that it writes, for the modeler to go on with."""
    is_hidden: bool = False


def _of_a_survey() -> list[Text]:
    return [
        Vector("AREA", tr("Area to survey")),
        Vector("REGISTER", tr("Register of listed buildings"), detail=QgsProcessing.SourceType.TypeVector),
        Text("DATE", tr("Day of the flight (YYYY-MM-DD)")),
        Text("ID_FIELD", tr("The register's field of ids"), is_advanced=True),
        Crs("REGISTER_CRS", tr("The register's coordinate system"), is_advanced=True),
        Vector("FOOTPRINTS", tr("Building outlines to use instead of detecting"), is_advanced=True),
        File("BUILDING_MODEL", tr("Model for buildings"), is_advanced=True, detail=_MODELS),
        File("ROOF_MODEL", tr("Model for roof damage"), is_advanced=True, detail=_MODELS),
        File("STYLE_MODEL", tr("Model for roof styles"), is_advanced=True, detail=_MODELS),
        Number("CONF", tr("Least confidence (0 to 1)"), is_advanced=True),
    ]


def _of_a_page() -> list[Text]:
    return [
        Switch("REVIEWED_ONLY", tr("Only reviewed findings")),
        Text("TITLE", tr("Title")),
        Choice("LANGUAGE", tr("Language"), detail=("en", "zh")),
        Raster("ORTHO", tr("Orthophoto, if it has moved")),
        Output("OUTPUT", tr("Page"), detail=_HTML),
    ]


def _of_a_wall() -> list[Text]:
    return [
        Choice("CONDITIONS", tr("Conditions"), detail=CONDITIONS),
        Text("BUILDING", tr("Building id")),
        Text("SIDE", tr("The way that the wall faces (N, NE, … or degrees)")),
        Text("WALL", tr("Or the wall's ends, left to right from outside (X1,Y1,X2,Y2)")),
        Crs("CRS", tr("Their coordinate system, if not the survey's"), is_advanced=True),
        Switch("SEPARATE", tr("Do not join frames that overlap")),
        Switch("INSIDE", tr("The camera stood indoors")),
        Number("INDOOR", tr("Air inside (°C)"), is_advanced=True),
        Number("OUTDOOR", tr("Air outside (°C)"), is_advanced=True),
        Number("WIND", tr("Wind (m/s)"), is_advanced=True),
        Number("HOURS_SINCE_SUN", tr("Hours since sun fell on the wall"), is_advanced=True),
        Choice("METHOD", tr("Method"), detail=_METHODS),
    ]


def _of_pictures() -> list[Text]:
    return [
        Files("IMAGES", tr("Pictures"), is_argument=True),
        Folder("FOLDER", tr("Or a folder of pictures"), is_argument=True),
        Number("PIXEL_SIZE", tr("Metres a pixel, in a face-on picture")),
        Text("CORNERS", tr("Or a rectangle's four corners in pixels (X1,Y1,…,X4,Y4)")),
        Text("SIZE", tr("That rectangle's size in metres (WIDTH,HEIGHT)")),
        Text("LENGTH", tr("Or two pixels and their distance (X1,Y1,X2,Y2,METRES)")),
        Text("FRAME", tr("The frame whose pixels those are, if not the mosaic's")),
        File("CONTROL", tr("Or a table of control points")),
        File("CALIBRATION", tr("Lens calibration"), is_advanced=True),
        Number("EMISSIVITY", tr("Emissivity"), is_advanced=True),
        Number("REFLECTED", tr("Reflected temperature (°C)"), is_advanced=True),
        Number("SCALE", tr("For counts: °C is count × scale + offset"), is_advanced=True),
        Number("OFFSET", tr("Offset"), is_advanced=True),
    ]


def commands() -> list[Command]:
    """Return all of them, in QGIS's language."""
    ortho = Raster("INPUT", tr("Orthophoto"), is_required=True, is_argument=True)
    survey = Survey("INPUT", tr("Survey"), is_required=True, is_argument=True)
    either = [
        Survey("INPUT", tr("Survey"), is_argument=True),
        Folder("FOLDER", tr("Or a batch's folder"), is_argument=True),
    ]
    output = Output("OUTPUT", tr("Survey (people's work in an existing one is kept)"), detail=_GPKG)
    model = Output("OUTPUT", tr("Model"), detail="ONNX (*.onnx)")
    return [
        Command(
            "survey",
            tr("Survey a village"),
            tr(
                "Finds the buildings in an orthophoto, names their roof styles, outlines roof damage, and ranks the buildings to visit. A rerun replaces only the findings that nobody has touched."
            ),
            [
                ortho,
                Text("VILLAGE", tr("Village")),
                *_of_a_survey(),
                Survey("PREVIOUS", tr("An earlier flight's survey")),
                output,
            ],
            ("buildings", "roof_damage"),
        ),
        Command(
            "detect",
            tr("Detect with any model"),
            tr("Runs your own YOLO model over a raster of any size, and gives each object once and whole."),
            [
                ortho,
                File("MODEL", tr("Model"), is_required=True, detail=_MODELS),
                Number("RESOLUTION", tr("Metres a pixel that the model sees")),
                Number("CONF", tr("Least confidence (0 to 1)")),
                Output("OUTPUT", tr("Detections"), detail=_GPKG),
            ],
            ("detections",),
        ),
        Command(
            "facade",
            tr("Examine a wall"),
            tr(
                "Finds thermal bridges, leaks, hollows and damp in thermograms, and cracks and spalling in photographs. Written into a village's survey, they count towards their building's condition."
            ),
            [*_of_pictures(), *_of_a_wall(), output],
            ("facade_anomalies",),
        ),
        Command(
            "mosaic",
            tr("Join the frames of a wall"),
            tr(
                "Joins overlapping thermograms or photographs of one wall into one face-on picture, without the camera's drift and vignetting."
            ),
            [*_of_pictures(), Output("OUTPUT", tr("Mosaic"), detail="TIFF (*.tif)")],
        ),
        Command(
            "refresh",
            tr("Refresh a survey"),
            tr("Brings areas, condition and priority up to date after edits."),
            [survey, File("STYLE_MODEL", tr("Model for roof styles"), detail=_MODELS)],
            ("buildings",),
        ),
        Command(
            "batch",
            tr("Survey many villages"),
            tr(
                "Surveys a folder of orthophotos, a CSV or XLSX list of villages, or one raster with village boundaries. Writes a GeoPackage for each village, county.gpkg and summary.csv. A rerun does only what has changed."
            ),
            [
                Folder("FOLDER", tr("Folder of orthophotos"), is_argument=True),
                File("LIST", tr("Or a list of villages"), is_argument=True, detail="CSV, XLSX (*.csv *.xlsx)"),
                Raster("INPUT", tr("Or one large orthophoto"), is_argument=True),
                Vector("VILLAGES", tr("Village boundaries")),
                Text("NAME_FIELD", tr("Their field of names")),
                *_of_a_survey(),
                Folder("PREVIOUS", tr("An earlier flight's batch"), is_advanced=True),
                Text("SCHEDULER", tr("Address of a Dask scheduler"), is_advanced=True),
                Output("OUTPUT", tr("Folder for the results")),
            ],
            ("buildings",),
        ),
        Command(
            "compare",
            tr("Compare two flights"),
            tr(
                "Finds the buildings that are new, gone, worse, better or of another style, with the shift between the flights removed."
            ),
            [
                Survey("OLD", tr("Earlier survey"), is_argument=True),
                Folder("OLD_FOLDER", tr("Or an earlier batch's folder"), is_argument=True),
                Survey("NEW", tr("Later survey"), is_argument=True),
                Folder("NEW_FOLDER", tr("Or a later batch's folder"), is_argument=True),
                Output("OUTPUT", tr("Changes"), detail=_GPKG),
            ],
            ("changes",),
        ),
        Command(
            "map",
            tr("Make a web map"),
            tr(
                "Makes a map that opens in a browser with no network. To publish it, copy the page and its folder. Notes and assessors stay out unless you name their fields."
            ),
            [
                *either,
                Text("FIELDS", tr("Fields to show, parted by commas")),
                Text("ATTRIBUTION", tr("Credit for the imagery")),
                *_of_a_page(),
            ],
        ),
        Command(
            "report",
            tr("Write a report"),
            tr("Writes a condition report, which a browser prints or saves as PDF."),
            [*either, *_of_a_page()],
        ),
        Command(
            "learn",
            tr("Learn roof styles from reviews"),
            tr(
                "Learns the local roof styles from the buildings that you have accepted or corrected. Give the model to Refresh or to Survey."
            ),
            [survey, model],
        ),
        Command(
            "train",
            tr("Train a model"),
            tr(
                "Trains a model on your own labels: an orthophoto with its polygons, or a folder of labelled pictures. The engine must be set up with training. The same run again resumes it."
            ),
            [
                Choice("RECIPE", tr("What to learn"), is_argument=True, detail=_RECIPES),
                Raster("INPUT", tr("Orthophoto"), is_argument=True),
                Vector("LABELS", tr("Its labels"), is_argument=True),
                Folder("FOLDER", tr("Or a folder of labelled pictures"), is_argument=True),
                Text("CLASS_FIELD", tr("The labels' field of classes")),
                Vector("AREA", tr("Area in which the labels are complete")),
                File("START", tr("Model to start from"), detail=_MODELS),
                Number("MINUTES", tr("Minutes to train")),
                model,
            ],
        ),
        Command(
            "preview",
            tr("Draw a picture of a wall"),
            tr("Draws a thermogram of any format as a PNG."),
            [
                File("INPUT", tr("Picture"), is_required=True, is_argument=True),
                Output("OUTPUT", tr("Picture"), detail="PNG (*.png)"),
            ],
            is_hidden=True,
        ),
    ]
