// Events and places beside a map, and the density map.

/** Selecting a row shows its shape, and the tracks of its vessels around its time. */
views.events = (card, { basemap, columns, lat, lon, category, period, shapes, zones, tracks }) => {
  const TRACK_MARGIN_S = 3 * 3600;
  const MAX_MARKERS = 5000;
  const split = card.appendChild(createDiv("split"));
  const map = new SeaMap(split, basemap);
  const events = indexByName(columns);
  const [zoneRings, parts] = [map.projectRings(zones), map.projectRings(shapes)];
  const points = { ...tracks, ...map.projectPoints(tracks) };
  const categories = [...new Set(category)].sort();
  const getColour = (name) => PALETTE[categories.indexOf(name) % PALETTE.length];
  const getLabel = (row, prefix = "") => events[`${prefix}name`]?.[row] || events[`${prefix}mmsi`]?.[row] || events.place?.[row];
  let [rows, selected] = [makeIndices(lat.length), null];

  const buildMarkerTrace = (indices, size) => ({
    x: indices.map((row) => map.toX(lon[row])),
    y: indices.map((row) => toY(lat[row])),
    mode: "markers",
    marker: { size, color: indices.map((row) => getColour(category[row])), line: { color: "#fff", width: 1 } },
    getTooltip: (i) => [getLabel(indices[i]), events.other_mmsi && getLabel(indices[i], "other_"), category[indices[i]]].filter(Boolean).join("\n"),
    select: (i) => select(indices[i]),
  });

  function buildShapeTrace(indices, color, width) {
    const isShown = new Set(indices);
    const trace = { x: [], y: [], mode: "lines", line: { color, width }, ...(shapes.filled ? { fill: "toself", fillcolor: `${color}30` } : {}) };
    parts.ends.forEach((end, part) => {
      if (!isShown.has(shapes.row[part])) return;
      for (let i = parts.ends[part - 1] ?? 0; i < end; i++) trace.x.push(parts.x[i]), trace.y.push(parts.y[i]);
      trace.x.push(null), trace.y.push(null);
    });
    return trace;
  }

  function buildTrackTrace(row, prefix, color) {
    const [start, end] = [events[period[0]][row] - TRACK_MARGIN_S, events[period[1]][row] + TRACK_MARGIN_S];
    const drawn = tracks.mmsi.flatMap((mmsi, track) => {
      if (mmsi !== events[`${prefix}mmsi`][row]) return [];
      const [first, last] = [tracks.starts[track], tracks.starts[track + 1] - 1];
      const overlaps = (i) => points.time[Math.min(i + 1, last)] >= start && points.time[Math.max(i - 1, first)] <= end;
      return [...makeIndices(last - first + 1).map((i) => first + i).filter(overlaps), -1];
    });
    return {
      x: drawn.map((i) => points.x[i] ?? null),
      y: drawn.map((i) => points.y[i] ?? null),
      mode: "lines+markers",
      line: { color, width: 1.5 },
      marker: { color, size: 4 },
      name: String(getLabel(row, prefix)),
      getTooltip: (n) => `${getLabel(row, prefix)}\n${formatTimestamp(points.time[drawn[n]])}`,
    };
  }

  function buildSelectionTraces(row) {
    const prefixes = period ? ["", "other_"].filter((prefix) => events[`${prefix}mmsi`]) : [];
    return [buildShapeTrace([row], ALERT_COLOUR, 2), ...prefixes.map((prefix, i) => buildTrackTrace(row, prefix, [ALERT_COLOUR, TEXT_COLOUR][i]))];
  }

  function buildLayers() {
    const areas = { ...map.buildRingTrace(zoneRings), fillcolor: "#6a62c220", line: { color: "#6a62c2", width: 1.2 } };
    if (selected === null) {
      map.legend.replaceChildren(...categories.map((name) => createLegendEntry(getColour(name), name)));
      const outlines = categories.map((name) => buildShapeTrace(rows.filter((row) => category[row] === name), getColour(name), 1));
      return [areas, ...outlines, buildMarkerTrace(rows.slice(0, MAX_MARKERS).reverse(), shapes.ends.length ? 6 : 8)];
    }
    const [shape, ...vesselTraces] = buildSelectionTraces(selected);
    map.legend.replaceChildren(...vesselTraces.map(({ name, line }) => createLegendEntry(line.color, name)));
    return [areas, shape, ...vesselTraces.map(({ name, ...trace }) => trace), buildMarkerTrace([selected], 11)];
  }

  function select(row) {
    selected = row;
    const traces = [...buildSelectionTraces(row), buildMarkerTrace([row], 0)];
    map.fitView(traces.flatMap(({ x }) => x), traces.flatMap(({ y }) => y), 1.4, 2);
    setSearch.markRow(row);
    map.scrollIntoView();
  }

  const onSearch = (matchingRows) => (([rows, selected] = [matchingRows, null]), map.fitRows({ lat, lon }, rows));
  const setSearch = drawTable(split.appendChild(createDiv("side")), columns, { onSelect: select, onSearch });
  map.showLayers(buildLayers);
  map.onFit = () => ((selected = null), setSearch.markRow(null));
};

/** Cells are summed into blocks of at least three pixels, so that any cell size draws quickly. */
views.density = (card, { basemap, cell_deg: cellDeg, row, column, layer, millihours, layers }) => {
  const DENSITY_RAMP = ["#cfe8e6", "#62b8bd", "#1f83a3", "#5a3f8f", "#cf3a2c"];
  const layerSelect = createElement("select", { ariaLabel: "Layer" }, ...["all", ...layers].map((name) => createElement("option", {}, name)));
  if (layers.length > 1) card.append(createDiv("bar", layerSelect));
  const map = new SeaMap(card, basemap);
  const cellX = Float64Array.from(column, (index) => map.toX((index + 0.5) * cellDeg));

  map.showLayers(({ x, y, pixel }) => {
    const blockDeg = cellDeg * Math.ceil((3 * pixel) / cellDeg);
    const [west, south] = [x[0], toLat(y[0])].map((degrees) => Math.floor(degrees / blockDeg));
    const [width, height] = [Math.ceil(x[1] / blockDeg) - west, Math.ceil(toLat(y[1]) / blockDeg) - south];
    const hours = makeIndices(height).map(() => new Float64Array(width));
    row.forEach((index, i) => {
      if (layerSelect.selectedIndex && layer[i] !== layerSelect.selectedIndex - 1) return;
      const [r, c] = [Math.floor(((index + 0.5) * cellDeg) / blockDeg) - south, Math.floor(cellX[i] / blockDeg) - west];
      if (r >= 0 && r < height && c >= 0 && c < width) hours[r][c] += millihours[i] / 1000;
    });
    const z = hours.map((values) => Array.from(values, (value) => (value ? Math.log10(value) : null)));
    const zmax = Math.ceil(Math.max(0, ...z.map((values) => computeExtent(values)[1])));
    const ramp = createElement("i", { className: "ramp", style: { background: `linear-gradient(90deg,${DENSITY_RAMP})` } });
    map.legend.replaceChildren(createElement("span", {}, `vessel-hours per ${+blockDeg.toPrecision(3)}° cell: 0.01`, ramp, (10 ** zmax).toLocaleString("en")));
    return [
      {
        type: "heatmap",
        x: makeIndices(width + 1).map((i) => (west + i) * blockDeg),
        y: makeIndices(height + 1).map((i) => toY((south + i) * blockDeg)),
        z,
        zmin: -2,
        zmax,
        colorscale: DENSITY_RAMP.map((colour, i) => [i / (DENSITY_RAMP.length - 1), colour]),
        showscale: false,
        hoverongaps: false,
        getTooltip: ([r, c]) => `${+hours[r][c].toPrecision(3)} vessel-hours\n${formatPosition((south + r + 0.5) * blockDeg, (west + c + 0.5) * blockDeg)}`,
      },
    ];
  });
  layerSelect.onchange = () => map.draw();
};
