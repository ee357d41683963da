// Hourly reception maps, and range by bearing.

const formatPercent = (probability) => `${+(100 * probability).toPrecision(probability < 0.1 ? 1 : 2)}%`;

/** Build the heatmap of map number `slot`. `describeCell(cell)` returns extra tooltip text. */
function buildProbabilityTrace(map, maps, slot, describeCell = () => "") {
  const { south, west, rows, columns, levels } = maps;
  const getProbability = (row, column) => {
    const level = levels[(slot * rows + row) * columns + column];
    return level > 250 ? null : (level / 250) ** 2;
  };
  const getTooltip = ([row, column]) =>
    `${formatPercent(getProbability(row, column))} reception probability\n${formatPosition(south + CELL_DEG * row, west + CELL_DEG * column)}${describeCell(row * columns + column)}`;
  return { ...map.buildCellTrace(maps, getProbability, [0, 1]), getTooltip };
}

views.reception = (card, { basemap, maps, markers, bearings, probabilities, ranges, limits }) => {
  const MARKER_STYLES = [
    { code: 2, label: "received", marker: { size: 6, color: "#f2b134", line: { color: TEXT_COLOUR, width: 0.7 } } },
    { code: 1, label: "missed", marker: { size: 5, symbol: "x-thin", line: { color: ALERT_COLOUR, width: 1.2 } } },
  ];
  const size = maps.rows * maps.columns;
  const slider = createElement("input", { type: "range", min: 0, max: maps.hours.length - 1, value: 0, ariaLabel: "Hour" });
  const timeLabel = createElement("b");
  slider.hidden = maps.hours.length < 2;
  if (maps.hours[0] !== null) card.append(createDiv("bar", timeLabel, slider));
  const split = card.appendChild(createDiv("split wide"));
  const map = new SeaMap(split, basemap);
  const polarPlot = createDiv("plot");
  split.append(createDiv("side", createDiv("bar", createElement("h3", {}, "Range by bearing")), polarPlot));
  const getMarker = (cell) => markers?.[(slider.valueAsNumber * size + cell) % markers.length];

  function buildLayers() {
    const describeCell = (cell) => MARKER_STYLES.filter(({ code }) => code === getMarker(cell)).map(({ label }) => `\n${label}`).join("");
    const markerTraces = MARKER_STYLES.map(({ code, marker }) => {
      const marked = makeIndices(size).filter((cell) => getMarker(cell) === code);
      const x = marked.map((cell) => map.toX(maps.west + CELL_DEG * (cell % maps.columns)));
      return { x, y: marked.map((cell) => toY(maps.south + CELL_DEG * Math.floor(cell / maps.columns))), mode: "markers", marker };
    });
    return [buildProbabilityTrace(map, maps, slider.valueAsNumber, describeCell), ...markerTraces];
  }

  const maxRangeKm = computeExtent(ranges)[1] || 1;
  function showHour() {
    const slot = slider.valueAsNumber;
    timeLabel.textContent = maps.hours[slot] === null ? "" : `${formatTimestamp(maps.hours[slot])} UTC`;
    const rings = probabilities.map((probability, i) => {
      const start = (slot * probabilities.length + i) * bearings.length;
      return { name: formatPercent(probability), values: ranges.slice(start, start + bearings.length), colour: RAMP[i + 2], limits };
    });
    drawPolarPlot(polarPlot, bearings, rings, maxRangeKm);
  }

  map.legend.append(createRampLegend("reception probability 0", "1"));
  if (markers) map.legend.append(createLegendEntry("#f2b134", "received"), createElement("span", {}, createElement("b", { style: { color: ALERT_COLOUR } }, "× "), "missed"));
  map.showLayers(buildLayers);
  showHour();
  slider.oninput = () => (map.draw(), showHour());
};

views.range = (card, { basemap, bearings, ranges, ships: columns }) => {
  const split = card.appendChild(createDiv("split wide"));
  const map = new SeaMap(split, basemap);
  const polarPlot = createDiv("plot");
  split.append(createDiv("side", polarPlot));
  const rings = ranges.map(({ name, values }, i) => ({ name: formatHeading(name), values, colour: PALETTE[i % PALETTE.length] }));
  const [sin, cos] = [Math.sin, Math.cos].map((f) => (degrees) => f(degrees * RADIANS));
  const { lat, lon } = basemap.station;

  function buildRangeTrace({ values, colour }) {
    const vertices = [...makeIndices(bearings.length), 0].map((i) => {
      const arc = (values[i] ?? 0) / KM_PER_DEGREE;
      const sine = sin(lat) * cos(arc) + cos(lat) * sin(arc) * cos(bearings[i]);
      const lonOffset = Math.atan2(sin(bearings[i]) * sin(arc) * cos(lat), cos(arc) - sin(lat) * sine);
      return [map.toX(lon + lonOffset / RADIANS), toY(Math.asin(sine) / RADIANS)];
    });
    const line = { color: colour, width: 1.5 };
    return { x: vertices.map(([x]) => x), y: vertices.map(([, y]) => y), mode: "lines", fill: "toself", fillcolor: `${colour}28`, line };
  }

  const ships = indexByName(columns);
  const furthest = {
    x: ships.lon.map((value) => map.toX(value)),
    y: ships.lat.map(toY),
    mode: "markers",
    marker: { size: 7, color: TEXT_COLOUR, line: { color: "#fff", width: 1 } },
    getTooltip: (i) => `${ships.name?.[i] || ships.mmsi[i]}\n${ships.range_km[i].toFixed(0)} km`,
  };
  map.legend.append(...rings.map(({ name, colour }) => createLegendEntry(colour, name)));
  if (ships.lat.length) map.legend.append(createLegendEntry(TEXT_COLOUR, "furthest ships"));
  map.showLayers(() => [...rings.map(buildRangeTrace), furthest]);
  drawPolarPlot(polarPlot, bearings, rings, computeExtent(ranges.flatMap(({ values }) => values))[1]);
};
