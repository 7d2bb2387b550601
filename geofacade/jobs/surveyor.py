"""The steps of one survey. A batch replaces some of them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import shapely

from geofacade.arrays import Geometries
from geofacade.errors import InputError
from geofacade.geo.grid import Grid
from geofacade.geo.raster import Raster
from geofacade.geo.tiles import Tiling
from geofacade.geo.vectors import read_polygons
from geofacade.inference.layout import Scale
from geofacade.inference.loop import Scanner
from geofacade.jobs.orders import Order, knows_styles
from geofacade.jobs.saving import recorded
from geofacade.networks.runtime import Model
from geofacade.networks.spec import ModelSpec
from geofacade.progress import Progress
from geofacade.roofs.buildings import BUILDING_RESOLUTION_M, GAP_M, Buildings, detected_buildings, given_buildings
from geofacade.roofs.imagery import check_for_buildings, ground_for_damage, shows_styles
from geofacade.roofs.inspection import Inspector
from geofacade.roofs.local_styles import LocalStyles, keep_styles
from geofacade.roofs.records import Records
from geofacade.roofs.register import read_register
from geofacade.roofs.style import name_styles
from geofacade.store.package import Package
from geofacade.store.pictures import Picture
from geofacade.store.previous import Previous, carry_over
from geofacade.store.register import save_register
from geofacade.store.rerun import Batch, save
from geofacade.store.runs import Run, latest
from geofacade.store.schema import BUILDINGS, REGISTER, SURVEY_LAYERS
from geofacade.store.transaction import check_output, writing

_NO_MODEL = ModelSpec(task="maps", architecture="", classes=())


class Surveyor:
    """One survey, from its raster to its GeoPackage."""

    def __init__(self, raster: Raster, order: Order, *, workers: int, progress: Progress) -> None:
        self.raster, self.order, self.workers, self.progress = raster, order, workers, progress

    def run(self) -> str:
        """Check all that can be checked, look at the imagery, and save. Returns the id of the run."""
        raster, order, workers = self.raster, self.order, self.workers
        inputs = [raster.path, *order.files]
        earlier = order.previous and Previous.read(order.previous, raster, order.date)
        layers = [*SURVEY_LAYERS, *[REGISTER] * bool(order.register or (earlier and earlier.register))]
        check_output(order.output, inputs, layers, raster.grid.crs)
        listed = order.register and read_register(
            order.register, raster, id_field=order.id_field, crs=order.register_crs
        )
        region = self.region()
        given = None if order.footprints is None else _on_raster(order.footprints, raster, BUILDINGS.name)

        if order.choices.style_model is None:
            learned = LocalStyles.kept_in(order.output, order.previous)
            self.order = order = replace(order, choices=replace(order.choices, learned=learned))
        finder, roofer, styler = order.choices.models(workers, detects=given is None)
        spec = finder.runtime.spec if finder else _NO_MODEL
        grid, tiling = self._lay_out(finder)
        scanner, inspector = self.scanner(finder), self.inspector(roofer)
        sharp_ground, why_not = ground_for_damage(raster, inspector.resolution_m)
        if sharp_ground.is_empty:
            inspector = self.inspector(None)

        with raster.keeping_for(inspector.resolution_m) as raster:
            reach = self.reach(region)
            if given is None:
                scan = scanner.scan(raster, grid, tiling, reach)
                classes = spec.classes if knows_styles(finder) else None
                buildings = detected_buildings(scan, classes, boxes=spec.task == "detect", workers=workers)
            else:  # a footprint may reach out of the area, and all of it must be looked at
                given = given if reach is None else given[shapely.intersects(given, reach)]
                scan = scanner.scan(raster, grid, tiling, reach and shapely.union_all([reach, *given]))
                buildings = given_buildings(given, scan)
        buildings, seen = self.own(buildings, region), scan.coverage
        coverage = seen if region is None else seen.intersection(region)
        earlier = earlier and earlier.aligned(buildings.outlines, coverage, grid.crs)
        records = Records(inspector, raster, seen.intersection(sharp_ground) if why_not else seen)
        pictures = records.pictures(shown := buildings.outlines[buildings.shown])
        if styler and shows_styles(raster):
            buildings = buildings.styled(self.styles(styler, pictures, shown))
        gap = GAP_M / grid.resolution_m * abs(grid.transform.determinant) ** 0.5 if finder else None
        notes = {"roofs_not_assessed": why_not, "shift_m": earlier and earlier.shift_m}
        settings = scanner.settings(grid) | inspector.settings | {name: note for name, note in notes.items() if note}

        self.progress("Saving", 0, 1)
        with writing(order.output, layers, grid.crs) as package:
            village = order.village or latest(package, "village") or (earlier and earlier.village)
            run = Run(
                command="survey",
                inputs=inputs,
                models={model.name: model.sha256 for model in (finder, styler, inspector.runtime and roofer) if model},
                settings=settings | {"pixel_m": round(raster.grid.resolution_m, 4)},
                flight=(coverage, scan.thumbnail),
                village=village or raster.path.resolve().stem,
                survey_date=order.date,
            )
            rows = [{"village": run.village, **row} for row in buildings.rows]
            ground = self.make_way(package, run, coverage)
            with recorded(package, run):
                save(package, Batch(layer=BUILDINGS, rows=rows, outlines=buildings.outlines, ground=ground, gap=gap))
                if earlier:
                    carry_over(package, earlier, coverage)
                records.save(package, coverage)
                if styler and (order.choices.style_model or order.choices.learned):
                    keep_styles(package, styler)
                if listed:
                    save_register(package, listed)
            self.progress("Saving", 1, 1)
        return package.token

    def _lay_out(self, finder: Model | None) -> tuple[Grid, Tiling]:
        spec, chosen = finder.runtime.spec if finder else _NO_MODEL, self.order.choices.resolution
        scale = Scale(resolution_m=(spec.resolution_m or BUILDING_RESOLUTION_M) if chosen is None else chosen)
        check_for_buildings(self.raster, scale.resolution_m if finder else None)
        return scale.lay_out(self.raster, spec)

    def region(self) -> shapely.Geometry | None:
        """Return the ground to survey, unless that is all of the raster."""
        return self.order.area and shapely.union_all(_on_raster(self.order.area, self.raster, "area"))

    def reach(self, region: shapely.Geometry | None) -> shapely.Geometry | None:
        """Return the ground to look at."""
        return region

    def own(self, buildings: Buildings, region: shapely.Geometry | None) -> Buildings:
        """Return those of the buildings that were seen which belong to this survey."""
        return buildings.within(region)

    def scanner(self, model: Model | None) -> Scanner:
        """Return the first pass."""
        return self.order.choices.scanner(model, self.workers, self.progress)

    def inspector(self, model: Model | None) -> Inspector:
        """Return the second pass."""
        return self.order.choices.inspector(model, self.workers, self.progress)

    def styles(self, model: Model, pictures: Sequence[Picture], outlines: Geometries) -> list[str]:
        """Return the style of each roof."""
        return name_styles(model.runtime, pictures, outlines, workers=self.workers, progress=self.progress)

    def make_way(self, package: Package, run: Run, coverage: shapely.Geometry) -> shapely.Geometry | set[str]:
        """Return the ground, or the buildings, whose earlier findings this run replaces."""
        return coverage


def _on_raster(source: Path, raster: Raster, layer: str) -> Geometries:
    polygons: Geometries = read_polygons(source, raster.grid.crs, layers=[layer])
    polygons = polygons.compress(shapely.intersects(polygons, raster.outline))
    if not len(polygons):
        raise InputError(
            f"No polygon of {source} lies on {raster.path}. Check that they are of the same place, and that each "
            "states the right coordinate system."
        )
    return polygons
