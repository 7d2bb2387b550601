// Draws a survey on a Leaflet map. Text from the survey enters the page only as text nodes.
function showSurvey(map, data) {
  "use strict";
  const MOST_DRAWN = 12000, VILLAGE_ZOOM = 15, ROOF_ZOOM = 18, words = data.words;
  const buildings = L.layerGroup().addTo(map), damage = L.layerGroup().addTo(map);
  const anomalies = L.layerGroup().addTo(map), imagery = L.layerGroup().addTo(map), labels = L.layerGroup();
  const drawn = new Set();
  let colouring = "condition";

  function element(tag, className, ...children) {
    const node = Object.assign(document.createElement(tag), className ? { className } : {});
    node.append(...children.filter(Boolean));
    return node;
  }
  const html = (text) => element("span", "", text).innerHTML;

  const loaded = (node, src) =>
    new Promise((resolve, reject) => Object.assign(node, { onload: () => resolve(node), onerror: reject, src }));

  function control(position, node) {
    L.DomEvent.disableClickPropagation(node);
    L.DomEvent.disableScrollPropagation(node);
    Object.assign(L.control({ position }), { onAdd: () => node }).addTo(map);
    return node;
  }

  // Imagery

  Object.assign(map.options, { minZoom: 0, maxZoom: 23 }); // or the tiles of one village would set the limits
  map.createPane("orthophoto").style.zIndex = 250;
  const Tiles = L.GridLayer.extend({
    // A tile is whole (j), has a mask beside it (m), or is not there.
    createTile({ x, y, z }, done) {
      const row = (this.options.levels[z - 1] || {})[y], kind = row && row[1][x - row[0]];
      const endings = { j: ["jpg"], m: ["jpg", "png"] }[kind] || [], side = endings.length ? 512 : 1;
      const tile = Object.assign(element("canvas"), { width: side, height: side }), pen = tile.getContext("2d");
      const parts = endings.map((ending) => loaded(element("img"), `${this.options.folder}/${z - 1}/${x}_${y}.${ending}`));
      Promise.all(parts).then((pictures) => {
        for (const picture of pictures) {
          pen.drawImage(picture, 0, 0);
          pen.globalCompositeOperation = "destination-in";
        }
        done(null, tile);
      }, (error) => done(error, tile));
      return tile;
    },
  });
  data.imagery.forEach(({ bounds, levels }, number) => {
    const zooms = Object.keys(levels).map((zoom) => Number(zoom) + 1), least = Math.min(...zooms);
    const range = { minZoom: least - 3, minNativeZoom: least, maxNativeZoom: Math.max(...zooms), maxZoom: 24 };
    const options = { bounds, levels, tileSize: 512, pane: "orthophoto", ...range };
    if (data.folder && zooms.length) new Tiles({ ...options, folder: `${data.folder}/tiles/${number}` }).addTo(imagery);
  });

  // Popups

  const state = (item) =>
    item.reviewed
      ? element("span", "gf-state gf-reviewed", words.reviewed)
      : element("span", "gf-state", words.unreviewed);

  // Pictures come in packs, as scripts, since a page that is opened from disk may fetch nothing else.
  const packs = {};
  function picture(place, alt) {
    if (!place || !data.folder) return null;
    const [pack, index] = place, node = Object.assign(element("img"), { alt });
    packs[pack] ||= loaded(document.head.appendChild(element("script")), `${data.folder}/pictures/${pack}.js`);
    packs[pack].then(
      (script) => (node.src = `data:image/svg+xml,${encodeURIComponent(script.pictures[index])}`),
      () => delete packs[pack],
    );
    return node;
  }

  function key(colour, shape = "") {
    const node = element("span", `gf-key ${shape}`);
    node.style.background = colour;
    return node;
  }

  function findings(items, chosen) {
    const line = (item) => element("li", item === chosen && "gf-chosen", key(item.colour), item.text, state(item));
    return items && element("ol", "", ...items.map(line));
  }

  function wallParts(wall, chosen) {
    return [element("h2", "", wall.title), picture(wall.picture, wall.title), findings(wall.anomalies, chosen)];
  }

  function popUp(at, parts) {
    const size = map.getSize(), width = Math.min(290, size.x - 70), top = head.offsetHeight + 20;
    const room = { minWidth: width, maxWidth: width, maxHeight: Math.max(size.y - top - 110, 120) };
    const content = element("div", "gf-popup", ...parts);
    if (size.x < 700) legend.open = false;
    L.popup({ ...room, autoPanPaddingTopLeft: [8, top] }).setLatLng(at).setContent(content).openOn(map);
  }

  function showBuilding(building, at) {
    const rows = (building.values || []).map(
      (value, i) => value && element("tr", "", element("th", "", data.labels[i]), element("td", "", value)),
    );
    popUp(at, [
      element("h2", "", building.id, state(building)),
      picture(building.picture, building.id),
      findings(building.damage),
      element("table", "", ...rows),
      ...(building.walls || []).flatMap((number) => wallParts(data.walls[number])),
    ]);
  }

  // Buildings are drawn only where the reader looks, the most urgent first, so that a county stays quick.

  function unpacked(rings) {
    return rings.map((steps) => {
      const corners = [];
      for (let i = 0, lat = 0, lng = 0; i < steps.length; i += 2) {
        corners.push([(lat += steps[i]) / 1e7, (lng += steps[i + 1]) / 1e7]);
      }
      return corners;
    });
  }

  function style(building) {
    const colour = building[colouring], zoom = map.getZoom(), isLoud = building.flagged || colouring === "class";
    return {
      color: colour,
      fillColor: colour,
      fillOpacity: zoom >= 20 ? 0.06 : isLoud ? 0.55 : 0.15,
      weight: zoom >= ROOF_ZOOM ? 2 : building.flagged ? 1.5 : 0.6,
      dashArray: building.reviewed || zoom < ROOF_ZOOM ? null : "5 4",
    };
  }

  function shapesOf(building) {
    building.shape ||= L.polygon(unpacked(building.rings)).on("click", (event) => showBuilding(building, event.latlng));
    building.patches ||= (building.damage || []).map(({ rings, colour, reviewed }) => {
      const look = { color: colour, weight: 1.5, fillOpacity: 0.3, dashArray: reviewed ? null : "3 3" };
      return L.polygon(unpacked(rings), { ...look, interactive: false });
    });
    return building;
  }

  // From afar, damage would hide the colours of the buildings.
  const showsDamage = () => map.getZoom() >= ROOF_ZOOM || !map.hasLayer(buildings);

  function draw() {
    const view = map.getBounds().pad(0.2), margin = 0.0015; // for a large building whose first corner is out of view
    const [south, north] = [view.getSouth() - margin, view.getNorth() + margin].map((degrees) => degrees * 1e7);
    const [west, east] = [view.getWest() - margin, view.getEast() + margin].map((degrees) => degrees * 1e7);
    const inView = data.buildings.filter(({ rings: [[y, x]] }) => y > south && y < north && x > west && x < east);
    const wanted = new Set(inView.slice(0, MOST_DRAWN));
    crowded.hidden = inView.length <= MOST_DRAWN;
    for (const building of drawn) {
      if (wanted.has(building)) continue;
      buildings.removeLayer(building.shape);
      building.patches.forEach((patch) => damage.removeLayer(patch));
      drawn.delete(building);
    }
    for (const building of wanted) {
      shapesOf(building).shape.setStyle(style(building)).addTo(buildings);
      building.patches.forEach((patch) => (showsDamage() ? patch.addTo(damage) : damage.removeLayer(patch)));
      drawn.add(building);
    }
    [damage, anomalies].forEach((group) => group.eachLayer((layer) => layer.bringToFront()));
    if (data.villages.length > 1 && map.getZoom() <= VILLAGE_ZOOM) labels.addTo(map);
    else labels.remove();
  }

  for (const wall of data.walls) {
    for (const anomaly of wall.anomalies.filter(({ at }) => at)) {
      const look = { radius: 7, color: "#222", weight: 2, fillColor: anomaly.colour, fillOpacity: 1 };
      L.circleMarker(anomaly.at, { ...look, dashArray: anomaly.reviewed ? null : "3 3" })
        .on("click", () => popUp(anomaly.at, wallParts(wall, anomaly)))
        .addTo(anomalies);
    }
  }
  for (const [name, bounds] of data.villages) {
    const icon = L.divIcon({ className: "gf-village", html: element("span", "", name), iconSize: [0, 0] });
    L.marker(L.latLngBounds(bounds).getCenter(), { icon }).on("click", () => map.fitBounds(bounds)).addTo(labels);
  }

  // Search

  const input = Object.assign(element("input"), { type: "search", placeholder: words.search, ariaLabel: words.search });
  const results = element("div", "gf-results"), crowded = element("p", "", words.crowded);
  const notice = data.notice && element("p", "", data.notice);
  const title = element("h1", "", data.title);
  const head = control("topleft", element("div", "gf-box gf-head", title, input, results, notice, crowded));
  const bare = (text) => text.normalize("NFKC").trim().toLowerCase();

  function goTo(building) {
    const bounds = shapesOf(building).shape.getBounds();
    map.fitBounds(bounds, { maxZoom: 21, animate: false, padding: [40, 40] });
    showBuilding(building, [bounds.getNorth(), bounds.getCenter().lng]);
  }

  function result(text, act) {
    const button = element("button", "", text);
    button.onclick = () => setTimeout(() => (results.replaceChildren(), input.blur(), act()));
    return button;
  }

  input.oninput = () => {
    const wanted = bare(input.value), exact = [], partial = [];
    for (const [name, bounds] of wanted ? data.villages : []) {
      if (bare(name).includes(wanted)) (bare(name) === wanted ? exact : partial).push([name, () => map.fitBounds(bounds)]);
    }
    for (const building of wanted ? data.buildings : []) {
      building.names ||= [building.id, ...data.searched.flatMap((i) => building.values[i].split("; "))].filter(Boolean);
      building.keys ||= building.names.map(bare);
      if (!building.keys.some((name) => name.includes(wanted))) continue;
      (building.keys.includes(wanted) ? exact : partial).push([building.names.join(" · "), () => goTo(building)]);
    }
    const buttons = exact.concat(partial).slice(0, 6).map(([text, act]) => result(text, act));
    results.replaceChildren(...(buttons.length || !wanted ? buttons : [element("p", "", words.no_match)]));
  };
  input.onkeydown = (event) => event.key === "Enter" && !event.isComposing && results.querySelector("button")?.click();

  // Switches, legend and scale

  const colourings = { condition: L.layerGroup().addTo(map), class: L.layerGroup() };
  const overlays = [
    [words.orthophoto, imagery, imagery.getLayers().length],
    [words.buildings, buildings, data.buildings.length],
    [words.roof_damage, damage, data.legend.damage.length],
    [words.facade_anomalies, anomalies, data.walls.length],
  ];
  const switches = L.control.layers(null, null, { collapsed: map.getSize().x < 700 });
  Object.entries(colourings).forEach(([name, layer]) => switches.addBaseLayer(layer, html(words[`by_${name}`])));
  overlays.forEach(([name, layer, count]) => count && switches.addOverlay(layer, html(name)));
  switches.addTo(map).getContainer().querySelector("a").title = words.layers;
  L.control.zoom({ position: "bottomright", zoomInTitle: words.zoom_in, zoomOutTitle: words.zoom_out }).addTo(map);
  L.control.scale({ imperial: false }).addTo(map);
  const legend = control("bottomleft", element("details", "gf-box gf-legend"));
  legend.open = map.getSize().x >= 700;

  function explain() {
    const section = (layer, heading, entries, shape) =>
      map.hasLayer(layer) && entries.length
        ? [element("h2", "", heading), ...entries.map(([text, colour]) => element("div", "", key(colour, shape), text))]
        : [];
    legend.replaceChildren(
      element("summary", "", words.legend),
      ...section(buildings, words.buildings, data.legend[colouring]),
      ...section(damage, words.roof_damage, showsDamage() ? data.legend.damage : []),
      ...section(anomalies, words.facade_anomalies, data.legend.anomalies, "gf-round"),
      data.notice ? "" : element("h2", "", key("none", "gf-dashed"), words.unreviewed_key),
    );
  }

  map.on("baselayerchange overlayadd overlayremove", () => {
    colouring = map.hasLayer(colourings.class) ? "class" : "condition";
    draw();
    explain();
  });
  map.on("moveend", draw).on("zoomend", explain);
  if (data.attribution) map.attributionControl.addAttribution(html(data.attribution));
  document.documentElement.lang = data.language;
  map.fitBounds(data.bounds, { animate: false, maxZoom: 21 });
  draw();
  explain();
  const linked = data.buildings.find(({ id }) => `#${encodeURIComponent(id)}` === location.hash);
  if (linked) goTo(linked);
}
