"""Files that released versions wrote open whole."""

import shutil
from pathlib import Path

import pytest
from editing import at
from scenes import ROOFS, read

import geofacade


@pytest.mark.parametrize("stored", sorted(Path(__file__).parents[1].glob("stored/*.gpkg")), ids=lambda path: path.name)
def test_a_stored_survey_keeps_its_ids_reviews_and_deletions_through_a_rerun(stored, ortho, stand_in, out):
    before = read(shutil.copy(stored, out))
    with pytest.warns(geofacade.GeofacadeWarning, match="stay deleted"):
        geofacade.survey(ortho, out, building_model=stand_in)
    assert [row["building_id"] for row in read(out)] == [row["building_id"] for row in before]
    assert [row["run_id"] == before[0]["run_id"] for row in read(out)].count(False) == 1  # the only untouched one
    assert (at(out, ROOFS[0])["note"], at(out, ROOFS[1])["condition"], at(out, ROOFS[2])["review"]) == (
        "Visited",
        "CC3",
        "rejected",
    )
    assert (len(read(out, "detections")), read(out, "runs")[-1]["survey_date"]) == (5, "2026-04-30")
