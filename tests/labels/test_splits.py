import itertools
import shutil
from collections import Counter
from pathlib import Path

import pytest
import shapely
from editing import draw, edit
from label_files import write_pictures
from scenes import ROOFS, SAMPLE, assert_same, on_map, write_polygons

import geofacade
from geofacade import GeofacadeWarning, InputError
from geofacade.labels.data import read_data
from geofacade.labels.sites import photo_sites
from geofacade.labels.splits import split


def test_an_orthophoto_is_split_by_place():
    with pytest.warns(GeofacadeWarning, match="only the ground near its labels"):
        (site,) = read_data([SAMPLE / "village.tif", SAMPLE / "village.buildings.geojson"]).sites
    parts = {part.role: part for part in split([site])}
    assert site.area.area < 0.95 * site.raster.outline.area
    assert sum(part.area.area for part in parts.values()) == pytest.approx(site.area.area)
    assert shapely.union_all([part.area for part in parts.values()]).area == pytest.approx(site.area.area)
    shares = {
        role: shapely.within(shapely.centroid(site.labels.shapes), part.area).mean() for role, part in parts.items()
    }
    assert shares == pytest.approx({"train": 0.7, "tune": 0.15, "score": 0.15}, abs=0.03)


def test_copies_of_a_photo_stay_together_even_if_folders_part_them(tmp_path):
    write_pictures(tmp_path / "set/train", "yolo", 30)
    for number, (folder, ending) in itertools.product(range(30), [("images", "jpg"), ("labels", "txt")]):
        source = tmp_path / f"set/train/{folder}/p{number}.{ending}"
        for name in (
            f"train/{folder}/p{number}_jpg.rf.a1",
            f"{'valid' if number < 8 else 'train'}/{folder}/twin{number}",
        ):
            (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, tmp_path / f"set/{name}.{ending}")
    photos = read_data([tmp_path / "set"]).photos
    roles = {}
    for site in split(photo_sites(photos, tmp_path, resolution_m=1, long_side_px=100, pixel_m=None)):
        roles.setdefault(site.photo.original.lstrip("ptwin"), set()).add(site.role)
    assert Counter(role for (role,) in roles.values()) == {"train": 22, "tune": 4, "score": 4}


def test_a_survey_gives_only_what_people_reviewed(ortho, stand_in, out):
    geofacade.survey(ortho, out, building_model=stand_in)
    with pytest.raises(InputError, match="has been reviewed"):
        read_data([ortho, out])
    drawn = shapely.box(60, 30, 75, 50)
    edit(out, ROOFS[0], review="accepted")
    edit(out, ROOFS[3], review="rejected")
    draw(out, drawn)
    (site,) = read_data([ortho, out]).sites
    assert_same(site.labels.shapes, [on_map(ROOFS[0]), on_map(drawn)])
    assert [site.area.contains(on_map(roof).representative_point()) for roof in ROOFS] == [
        True,
        False,
        False,
        True,
        False,
    ]


def test_labels_beside_an_orthophoto_with_their_area_and_any_class_field(tmp_path, ortho):
    shutil.copy(ortho, tmp_path / "a.tif")
    write_polygons(tmp_path / "a.gpkg", ROOFS[:3], "EPSG:4326", "houses", Kind=[1, 2, None])
    write_polygons(tmp_path / "a.gpkg", [shapely.box(0, 0, 130, 150)], "EPSG:4326", "area")
    (site,) = read_data([tmp_path / "a.tif"], class_field="kind").sites
    assert (site.labels.classes.tolist(), site.area.area) == (["1", "2", ""], pytest.approx(130 * 150))
    with pytest.raises(InputError, match=r"no field 'type'\. It has Kind"):
        read_data([tmp_path / "a.tif"], class_field="type")


def test_data_that_is_incomplete_says_what_is_missing(tmp_path, ortho):
    with pytest.raises(InputError, match="has no labels"):
        read_data([ortho])
    with pytest.raises(InputError, match="has no imagery"):
        read_data([write_polygons(tmp_path / "a.shp", ROOFS)])
    with pytest.raises(InputError, match="too few labels"):
        split(
            photo_sites(
                read_data([write_pictures(tmp_path / "b", "voc", 2)]).photos,
                tmp_path,
                resolution_m=1,
                long_side_px=99,
                pixel_m=None,
            )
        )


@pytest.mark.parametrize("styles", [False, True])
def test_the_projects_own_splits_share_no_ground(real_data, styles):
    sites = split(read_data([Path(__file__).parents[2] / "training_data/splits.toml"], styles=styles).sites)
    scored = {site.name for site in sites if site.role == "score"}
    assert scored == {"banepa-south-b", "kampala-a", "zanzibar-b", *["mashiki"] * styles}
    for a, b in itertools.combinations(sites, 2):
        assert a.raster.grid.crs != b.raster.grid.crs or (a.area & b.area).area < 1e-6 * a.area.area
