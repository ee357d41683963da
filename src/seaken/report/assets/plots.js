// Line, bar and polar plots. All are SVG, so that none needs WebGL.

const PLOT_OPTIONS = { displayModeBar: false, responsive: true, showTips: false };
const GRID_COLOUR = "#e8ecf0";

const buildPlotLayout = (layout) => ({
  font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: TEXT_COLOUR },
  colorway: PALETTE,
  margin: { t: 30, r: 24, b: 50, l: 60 },
  legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
  ...layout,
});

function toPlotValues({ kind, values }) {
  const formatValue = { time: formatTimestamp, text: escapeMarkup, id: String }[kind];
  return formatValue ? values.map((value) => (value === null ? null : formatValue(value))) : values;
}

function drawSeries(card, series, getStyle, { log, diagonal } = {}) {
  if (!series.length) return card.append(createElement("p", { className: "prose" }, "Nothing to show."));
  const buildAxis = ({ name, kind }, type) => ({
    title: { text: escapeMarkup(formatHeading(name)), standoff: 10 },
    type: { time: "date", text: "category", id: "category" }[kind] ?? type,
    gridcolor: GRID_COLOUR,
    zerolinecolor: "#c9d3db",
    automargin: true,
  });
  const traces = series.map(({ name, x, y }) => ({ name: escapeMarkup(formatHeading(name)), x: toPlotValues(x), y: toPlotValues(y), ...getStyle(x) }));
  if (diagonal) {
    const line = { color: "#98a4ae", dash: "dot", width: 1 };
    traces.push({ x: [0, 1], y: [0, 1], mode: "lines", line, showlegend: false, hoverinfo: "skip" });
  }
  const layout = { xaxis: buildAxis(series[0].x, "linear"), yaxis: buildAxis(series[0].y, log ? "log" : "linear") };
  Plotly.newPlot(card.appendChild(createDiv("plot")), traces, buildPlotLayout({ ...layout, showlegend: series.length > 1 }), PLOT_OPTIONS);
}

views.lines = (card, { series, ...options }) =>
  drawSeries(card, series, (x) => ({ mode: x.values.length > 60 ? "lines" : "lines+markers", line: { width: 2 } }), options);

views.bars = (card, { series }) => drawSeries(card, series, () => ({ type: "bar" }));

/** Plot range against bearing. `ranges` are `{name, values, colour, limits}`, the widest first.
 * A value at its limit (the edge of the map) is only a lower bound: it gets an arrow and no outline. */
function drawPolarPlot(node, bearings, ranges, maxRangeKm) {
  const traces = ranges.map(({ name, values, colour }) => ({
    type: "scatterpolar",
    mode: "lines",
    name: escapeMarkup(name),
    theta: [...bearings, bearings[0]],
    r: [...values, values[0]].map((km) => km ?? 0),
    fill: "toself",
    fillcolor: `${colour}30`,
    line: { color: colour, width: 1.5 },
    hoveron: "points",
    hovertemplate: "%{theta}: %{r:.0f} km",
  }));
  ranges.forEach(({ values, colour, limits }, index) => {
    const bounded = makeIndices(bearings.length).filter((i) => limits?.[i] > 0 && values[i] >= limits[i]);
    if (!bounded.length) return;
    const ring = traces[index];
    const r = ring.r.map((km, i) => (bounded.includes(i % bearings.length) ? null : km));
    const theta = bounded.map((i) => bearings[i]);
    const marker = { color: colour, size: 7, symbol: "arrow", angle: theta };
    traces.push({ ...ring, r, fill: "none", legendgroup: ring.name });
    traces.push({ type: "scatterpolar", mode: "markers", name: ring.name, theta, r: bounded.map((i) => values[i]), marker, showlegend: false, legendgroup: ring.name, hovertemplate: "%{theta}: beyond the map's edge at %{r:.0f} km" });
    Object.assign(ring, { line: { width: 0 }, hoverinfo: "skip", hovertemplate: null, showlegend: false, legendgroup: ring.name });
  });
  const polar = {
    bgcolor: "#fff",
    angularaxis: { direction: "clockwise", rotation: 90, dtick: 45, gridcolor: GRID_COLOUR, linecolor: "#c9d3db" },
    radialaxis: { range: [0, maxRangeKm * 1.05], ticksuffix: " km", nticks: 4, angle: 90, tickangle: 90, gridcolor: GRID_COLOUR, showline: false, ticks: "" },
  };
  const legend = { orientation: "h", x: 0.5, xanchor: "center", y: 0.01, yref: "container", yanchor: "bottom" };
  Plotly.react(node, traces, buildPlotLayout({ polar, legend, dragmode: false, margin: { t: 30, r: 48, b: 50, l: 48 } }), PLOT_OPTIONS);
}
