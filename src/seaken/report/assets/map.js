// A Mercator map on Plotly's plain axes, which need neither tiles nor WebGL. Longitudes are
// unwrapped about the map's centre, so the antimeridian needs no special case.

const RADIANS = Math.PI / 180;
const KM_PER_DEGREE = 111.195;
const CELL_DEG = 0.25;
const RAMP = ["#f3f8f9", "#bfe3df", "#62b8bd", "#1f83a3", "#1b4a7d"];

const toY = (lat) => Math.asinh(Math.tan(Math.max(-85, Math.min(85, lat)) * RADIANS)) / RADIANS;
const toLat = (y) => Math.atan(Math.sinh(y * RADIANS)) / RADIANS;
const wrapLongitude = (lon) => ((((lon + 180) % 360) + 360) % 360) - 180;
const formatPosition = (lat, lon) =>
  `${Math.abs(lat).toFixed(2)}°${lat < 0 ? "S" : "N"} ${Math.abs(wrapLongitude(lon)).toFixed(2)}°${wrapLongitude(lon) < 0 ? "W" : "E"}`;
const computeExtent = (values) => values.reduce(([low, high], v) => (v === null ? [low, high] : [Math.min(low, v), Math.max(high, v)]), [Infinity, -Infinity]);
const createLegendEntry = (colour, label) => createElement("span", {}, createSwatch(colour), label);
const createRampLegend = (low, high) =>
  createElement("span", {}, low, createElement("i", { className: "ramp", style: { background: `linear-gradient(90deg,${RAMP})` } }), high);

/**
 * `layers(view)` returns the traces to draw, and is called again when the view changes. A trace may
 * define `getTooltip(index)`, called on hover, and `select(index)`, called on click.
 */
class SeaMap {
  constructor(parent, { box, land, station }) {
    this.centre = box.west + box.width / 2;
    this.initialView = { x: [box.west, box.west + box.width], y: [toY(box.south), toY(box.north)] };
    this.land = this.projectRings(land);
    this.station = station;
    this.layers = () => [];
    this.plot = createDiv("plot");
    this.legend = createDiv("legend");
    this.scale = createDiv("scale");
    const createButton = (label, title, onclick) => createElement("button", { title, ariaLabel: title, onclick }, label);
    const controls = createDiv(
      "controls",
      createButton("+", "Zoom in", () => this.zoom(0.5)),
      createButton("−", "Zoom out", () => this.zoom(2)),
      createButton("Fit", "Show everything", () => (this.onFit?.(), this.fitView(this.initialView.x, this.initialView.y, 1))),
    );
    this.node = parent.appendChild(createDiv("map", this.plot, this.legend, this.scale, controls));
  }

  toX(lon) {
    return this.centre + wrapLongitude(lon - this.centre);
  }

  /** Convert encoded positions to map coordinates. */
  projectPoints({ lat, lon }) {
    return { x: Float64Array.from(lon, (v) => this.toX(v / 1e5)), y: Float64Array.from(lat, (v) => toY(v / 1e5)) };
  }

  /** Convert encoded rings, whose longitudes are already unwrapped, to map coordinates. */
  projectRings({ lat, lon, ends }) {
    return { x: Float64Array.from(lon, (v) => v / 1e5), y: Float64Array.from(lat, (v) => toY(v / 1e5)), ends };
  }

  /** Build a filled trace, omitting vertices that are within 1.5 pixels of the previous one or far outside the view. */
  buildRingTrace({ x, y, ends }) {
    const { pixel, x: xRange, y: yRange } = this.view;
    const getAxisOutcode = (v, [low, high]) => (v < 1.5 * low - 0.5 * high ? 1 : v > 1.5 * high - 0.5 * low ? 2 : 0);
    const getOutcode = (i) => getAxisOutcode(x[i], xRange) | (getAxisOutcode(y[i], yRange) << 2);
    const trace = { x: [], y: [], mode: "lines", fill: "toself" };
    ends.forEach((end, ring) => {
      const kept = [ends[ring - 1] ?? 0];
      for (let i = kept[0] + 1; i < end - 1; i++) {
        const last = kept.at(-1);
        const hidden = getOutcode(last) & getOutcode(i) & getOutcode(i + 1);
        if (!hidden && Math.abs(x[i] - x[last]) + Math.abs(y[i] - y[last]) > 1.5 * pixel) kept.push(i);
      }
      if (kept.length > 2) for (const i of [...kept, kept[0], -1]) trace.x.push(x[i] ?? null), trace.y.push(y[i] ?? null);
    });
    return trace;
  }

  showLayers(layers) {
    this.layers = layers;
    this.fitView(this.initialView.x, this.initialView.y, 1);
    const callHandler = (action, { points: [point] }) => this.traces[point.curveNumber][action]?.(point.pointIndex);
    this.plot.on("plotly_hover", (hover) => showTooltip(hover.event, callHandler("getTooltip", hover)));
    this.plot.on("plotly_unhover", () => showTooltip());
    this.plot.on("plotly_click", (click) => callHandler("select", click));
    this.plot.on("plotly_relayout", () => this.draw(this.plot.layout.xaxis.range, this.plot.layout.yaxis.range));
  }

  fitView(xs, ys, scaleFactor = 1.5, minHeightKm = 0) {
    const [[west, east], [south, north]] = [computeExtent(xs), computeExtent(ys)];
    const [x, y] = [(west + east) / 2, (south + north) / 2];
    const { clientWidth: width, clientHeight: height } = this.node;
    const minHeight = minHeightKm / KM_PER_DEGREE / Math.cos(toLat(y) * RADIANS);
    const half = (Math.max((east - west) / width, (north - south) / height, minHeight / height) * scaleFactor) / 2;
    this.draw([x - half * width, x + half * width], [y - half * height, y + half * height]);
  }

  /** Bring the map on screen, where a narrow layout puts it above the table. */
  scrollIntoView() {
    this.node.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  /** Fit the view to the `rows` of `table`, which has `lat` and `lon`, or to everything if all rows match. */
  fitRows({ lat, lon }, rows) {
    const located = rows.filter((row) => lat[row] !== null);
    if (rows.length === lat.length) this.fitView(this.initialView.x, this.initialView.y, 1);
    else if (located.length) this.fitView(located.map((row) => this.toX(lon[row])), located.map((row) => toY(lat[row])), 1.4, 5);
    else this.draw();
  }

  zoom(factor) {
    this.fitView(this.view.x, this.view.y, factor);
  }

  draw(x = this.view.x, y = this.view.y) {
    this.view = { x: [...x], y: [...y], pixel: (x[1] - x[0]) / this.node.clientWidth };
    const layers = this.layers(this.view);
    const shaded = layers.some(({ type }) => type === "heatmap");
    const land = { ...this.buildRingTrace(this.land), fillcolor: shaded ? "#e9e4d6b0" : "#e9e4d6", line: { color: "#b3ab96", width: 0.7 } };
    this.traces = [land, ...layers, ...this.buildStationTrace()];
    const traces = this.traces.map(({ getTooltip, select, ...trace }) => ({ ...trace, hoverinfo: getTooltip ? "none" : "skip" }));
    const layout = {
      margin: { t: 0, r: 0, b: 0, l: 0 },
      plot_bgcolor: "#f3f8f9",
      showlegend: false,
      dragmode: "pan",
      hovermode: "closest",
      hoverdistance: 8,
      xaxis: { range: [...x], visible: false },
      yaxis: { range: [...y], visible: false, scaleanchor: "x" },
    };
    Plotly.react(this.plot, traces, layout, { ...PLOT_OPTIONS, scrollZoom: true, doubleClick: false });
    this.drawScale();
  }

  drawScale() {
    const { x, y, pixel } = this.view;
    const lat = toLat((y[0] + y[1]) / 2);
    const pixelKm = pixel * KM_PER_DEGREE * Math.cos(lat * RADIANS);
    const power = 10 ** Math.floor(Math.log10(260 * pixelKm));
    const km = [5, 2, 1].map((n) => n * power).find((length) => length <= 260 * pixelKm);
    this.scale.style.width = `${km / pixelKm}px`;
    this.scale.textContent = km < 1 ? `${+(km * 1000).toPrecision(1)} m` : `${km} km`;
    this.scale.dataset.centre = formatPosition(lat, (x[0] + x[1]) / 2);
  }

  buildStationTrace() {
    if (!this.station) return [];
    const { id, lat, lon } = this.station;
    const marker = { symbol: "triangle-up", size: 14, color: TEXT_COLOUR, line: { color: "#fff", width: 1.5 } };
    return [{ x: [this.toX(lon)], y: [toY(lat)], mode: "markers", marker, getTooltip: () => `Station ${id}\n${formatPosition(lat, lon)}` }];
  }

  /** Build a heatmap trace. `value(row, column)` returns null for a cell without data. */
  buildCellTrace({ south, west, rows, columns }, value, [zmin, zmax], colours = RAMP) {
    const middle = (CELL_DEG * (columns - 1)) / 2;
    return {
      type: "heatmap",
      x: makeIndices(columns + 1).map((i) => this.toX(west + middle) - middle + CELL_DEG * (i - 0.5)),
      y: makeIndices(rows + 1).map((i) => toY(south + CELL_DEG * (i - 0.5))),
      z: makeIndices(rows).map((row) => makeIndices(columns).map((column) => value(row, column))),
      colorscale: colours.map((colour, i) => [i / (colours.length - 1), colour]),
      zmin,
      zmax,
      showscale: false,
      hoverongaps: false,
    };
  }
}

views.cells = (card, { basemap, lat, lon, layers }) => {
  const layerSelect = createElement("select", { ariaLabel: "Layer" }, ...layers.map(({ name }) => createElement("option", {}, formatHeading(name))));
  if (layers.length > 1) card.append(createDiv("bar", layerSelect));
  const map = new SeaMap(card, basemap);
  const [[south, north], [west, east]] = [computeExtent(lat), computeExtent(lon.map((v) => map.toX(v)))];
  const toCellCount = (degrees) => Math.round(degrees / CELL_DEG);
  const grid = { south, west, rows: toCellCount(north - south) + 1, columns: toCellCount(east - west) + 1 };
  const rowByCell = new Map(lat.map((v, i) => [`${toCellCount(v - south)},${toCellCount(map.toX(lon[i]) - west)}`, i]));

  map.showLayers(() => {
    if (!lat.length) return [];
    const layer = layers[layerSelect.selectedIndex];
    const classes = layer.kind === "text" && [...new Set(layer.values)].filter((name) => name !== null).sort();
    const numbers = classes ? layer.values.map((name) => (name === null ? null : classes.indexOf(name))) : layer.values;
    const colours = classes ? makeIndices(classes.length + 1).map((i) => PALETTE[i % PALETTE.length]) : RAMP;
    const range = classes ? [0, classes.length] : computeExtent(numbers);
    const ends = range.map((value) => String(+value.toPrecision(3)));
    map.legend.replaceChildren(...(classes ? classes.map((name, i) => createLegendEntry(colours[i], name)) : [createRampLegend(...ends)]));
    const text = createFormatter(layer);
    const getTooltip = ([row, column]) => {
      const i = rowByCell.get(`${row},${column}`);
      return `${formatHeading(layer.name)}: ${text(i)}\n${formatPosition(lat[i], lon[i])}`;
    };
    return [{ ...map.buildCellTrace(grid, (row, column) => numbers[rowByCell.get(`${row},${column}`)] ?? null, range, colours), getTooltip }];
  });
  layerSelect.onchange = () => map.draw();
};
