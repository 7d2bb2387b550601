import pytest
import shapely
from editing import at, draw, dump, edit, sql
from scenes import ROOFS

import geofacade
from geofacade import GeofacadeWarning, InputError

SQUARE, COURTYARD, RANGE, ELL, TURNED = ROOFS


@pytest.fixture(autouse=True)
def _surveyed(ortho, stand_in, out):
    geofacade.survey(ortho, out, building_model=stand_in)


def damage(out, bounds, name="deficiency", **fields):
    draw(out, shapely.box(*bounds), "roof_damage", **{"class": name}, **fields)


def test_what_was_not_assessed_is_null_and_refresh_alone_changes_nothing(out):
    before = dump(out)
    found = geofacade.refresh(out)
    assert found[["damage_m2", "roof_condition", "condition", "risk_score", "priority"]].isna().all(axis=None)
    assert dump(out) == before


def test_damage_is_clipped_counted_once_and_dropped_when_rejected(out):
    damage(out, (8, 10, 12, 12))
    damage(out, (11, 10, 13, 12), "plant")
    damage(out, (10, 15, 20, 20), "collapse", review="rejected")
    geofacade.refresh(out)
    row = at(out, SQUARE)
    assert (row["damage_m2"], row["damage_fraction"]) == pytest.approx((6, 0.06), rel=0.01)
    assert (row["roof_condition"], row["condition"], row["priority"]) == ("CC2", "CC2", 1)
    sql(out, "UPDATE roof_damage SET review = 'rejected'")
    assert geofacade.refresh(out)["condition"].isna().all()


@pytest.mark.parametrize(
    ("name", "side_m", "grade"),
    [
        ("plant", 1, "CC1"),
        ("addition", 3, "CC2"),
        ("deficiency", 6, "CC3"),
        ("collapse", 1, "CC2"),
        ("collapse", 2, "CC3"),
    ],
)
def test_the_rule_for_roofs(out, name, side_m, grade):
    damage(out, (11, 11, 11 + side_m, 11 + side_m), name)
    geofacade.refresh(out)
    assert at(out, SQUARE)["roof_condition"] == grade


def test_an_adjusted_rule_stays_with_the_file(ortho, stand_in, out):
    damage(out, (11, 11, 14, 14))
    geofacade.refresh(out, major=0.08)
    geofacade.survey(ortho, out, building_model=stand_in)
    assert at(out, SQUARE)["condition"] == "CC3"
    with pytest.raises(InputError, match="--moderate"):
        geofacade.refresh(out, moderate=5)


def test_the_worse_of_roof_and_facade_unless_the_officer_says_otherwise(out):
    damage(out, (11, 11, 12, 12))
    fields = {"class": "detachment", "building_id": at(out, SQUARE)["building_id"]}
    draw(out, shapely.Point(10, 15, 2), "facade_anomalies", **fields)
    geofacade.refresh(out)
    assert [at(out, SQUARE)[name] for name in ("roof_condition", "facade_condition", "condition")] == [
        "CC1",
        "CC3",
        "CC3",
    ]
    edit(out, SQUARE, assessed_condition="CC0")
    geofacade.refresh(out)
    assert (at(out, SQUARE)["condition"], at(out, SQUARE)["risk_score"]) == ("CC0", 0)


def test_listed_traditional_and_badly_damaged_buildings_lead(out):
    edit(out, SQUARE, assessed_condition="cc 3", **{"class": "modern"})
    edit(out, COURTYARD, assessed_condition="3", **{"class": "Traditional"})
    edit(out, RANGE, assessed_condition="CC3", register_id="A1", **{"class": "modern"})
    edit(out, ELL, assessed_condition="CC1", **{"class": "traditional"})
    geofacade.refresh(out)
    assert [at(out, roof)["priority"] for roof in (RANGE, COURTYARD, SQUARE, ELL, TURNED)] == [1, 2, 3, 4, None]


@pytest.mark.parametrize("field", ["assessed_condition", "review"])
def test_a_value_that_means_nothing_is_named_and_kept(out, field):
    edit(out, SQUARE, **{field: "bad"})
    with pytest.warns(GeofacadeWarning, match=f"{at(out, SQUARE)['building_id']} has the {field} 'bad'"):
        geofacade.refresh(out)
    assert (at(out, SQUARE)[field], at(out, SQUARE)["condition"]) == ("bad", None)


def test_badly_drawn_outlines_are_measured_and_left_alone(out):
    bow_tie = shapely.Polygon([(40, 10), (50, 20), (50, 10), (40, 20), (40, 12)])
    edit(out, SQUARE, outline=bow_tie)
    sql(out, "INSERT INTO buildings (note) VALUES ('no outline yet')")
    found = geofacade.refresh(out)
    assert found["area_m2"].iloc[0] == pytest.approx(50, rel=0.01)
    assert not found.geometry.iloc[0].is_valid
    assert found["area_m2"].isna().tolist() == [False] * 5 + [True]
