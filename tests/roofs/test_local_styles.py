import shutil
from dataclasses import replace

import pytest
from editing import sql

import geofacade
from geofacade import InputError
from geofacade.networks.openvino_runtime import read_spec
from geofacade.networks.output import save_with_spec
from geofacade.networks.runtime import model_path

LOCAL, USUAL = {"院落", "other"}, {"traditional", "modern"}


@pytest.fixture
def local(tmp_path):
    spec = replace(read_spec(model_path("style")), classes=tuple(sorted(LOCAL)))
    save_with_spec(model_path("style"), spec, tmp_path / "local")
    return tmp_path / "local"


@pytest.fixture
def styles(ortho, stand_in, out):
    return lambda output=out, **how: set(geofacade.survey(ortho, output, building_model=stand_in, **how)["class"])


def test_a_rerun_and_the_next_flight_keep_learned_styles_without_the_file(styles, local, out, tmp_path):
    first = styles(style_model=local)
    local.unlink()
    assert first <= LOCAL
    assert styles() == styles(tmp_path / "next.gpkg", previous=out) == styles(tmp_path / "next.gpkg") == first
    assert styles(tmp_path / "other.gpkg") <= USUAL


def test_naming_the_bundled_model_forgets_them(styles, local, out, tmp_path):
    styles(style_model=local)
    earlier = shutil.copy(out, tmp_path / "earlier.gpkg")
    assert styles(style_model="style") | styles() | styles(previous=earlier) <= USUAL


@pytest.mark.parametrize("value", ['{"name": "a"}', '{"name":"a","sha256":"","classes":["a"],"head":[[1]]}'])
def test_damaged_styles_are_refused_with_the_remedy(styles, local, out, value):
    styles(style_model=local)
    sql(out, "UPDATE geofacade_settings SET value = ? WHERE name = 'styles'", value)
    with pytest.raises(InputError, match="Give --style-model"):
        styles()
    assert styles(style_model=local) <= LOCAL
