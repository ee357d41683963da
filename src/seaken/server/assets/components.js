// The parts that the panels share. Text from the data enters the document only as text nodes.

import { readRoute, recordRoute } from "./route.js";

export const createTitle = (text, ...controls) => createDiv("title", createElement("h2", { tabIndex: -1 }, text), ...controls);
export const createParagraph = (...children) => createElement("p", { className: "prose" }, ...children);
export const createNote = (...children) => createElement("p", { className: "note" }, ...children);
export const createSubtitle = (...children) => createElement("h3", {}, ...children);
export const formatNumber = (value, unit = "", digits = 0) =>
  value === null || value === undefined ? null : `${value.toLocaleString("en", { maximumFractionDigits: digits })}${unit}`;
export const formatKind = (kind) => kind.replaceAll("_", " ");
export const getVesselLabel = ({ name, vessel_id: vesselId, mmsi }) => name || vesselId || (mmsi ? String(mmsi) : "");
export const formatPosition = ({ lat, lon }) =>
  lat === null ? null : `${Math.abs(lat).toFixed(4)}°${lat < 0 ? "S" : "N"} ${Math.abs(lon).toFixed(4)}°${lon < 0 ? "W" : "E"}`;

/** Create a definition list. Entries whose value is null are omitted. */
export function createFacts(facts) {
  const known = Object.entries(facts).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return createElement("dl", {}, ...known.flatMap(([term, value]) => [createElement("dt", {}, term), createElement("dd", {}, value)]));
}

export function createTiles(tiles) {
  const parent = createDiv("");
  views.tiles(parent, { tiles: Object.entries(tiles).filter(([, value]) => value !== null) });
  return parent;
}

/** Create a menu of `options`, which maps values to labels. */
export function createMenu(ariaLabel, options, value, onSelect) {
  const items = Object.entries(options).map(([key, label]) => createElement("option", { value: key, selected: key === value }, label));
  return createElement("select", { ariaLabel, onchange: ({ target }) => onSelect(target.value) }, ...items);
}

/**
 * Append a table of `rows` whose search text is kept in the address. `columns` maps each heading to its
 * kind and to a function of the row. `onSelect` receives a row, and `onSearch` the matching rows.
 */
export function appendTable(panel, rows, columns, { detail, onSelect, onSearch }) {
  const list = panel.appendChild(createDiv("list"));
  const encoded = Object.entries(columns).map(([name, [kind, getValue]]) => ({
    name,
    kind,
    values: rows.map((row) => getValue(row) ?? null),
  }));
  let isRestoring = true;
  const setSearch = drawTable(list, encoded, {
    detail,
    onSelect: (index) => onSelect(rows[index]),
    onSearch(indices) {
      const text = list.querySelector("input[type=search]").value;
      if (!isRestoring) recordRoute({ q: text });
      onSearch?.(text.trim() ? indices.map((index) => rows[index]) : null, !isRestoring);
    },
  });
  if (readRoute().q) setSearch(readRoute().q);
  isRestoring = false;
}

let plotlyLoaded;

/** Call `draw` with a new child of `parent`, once Plotly has loaded. Only some views need its 5 MB. */
export function appendPlot(parent, draw, className = "") {
  const node = parent.appendChild(createDiv(className));
  plotlyLoaded ??= new Promise((onload, onerror) => document.head.append(createElement("script", { src: "assets/plotly/plotly.min.js", onload, onerror })));
  plotlyLoaded.then(
    () => node.isConnected && draw(node),
    () => (plotlyLoaded = null),
  );
}

export function appendTimeSeries(parent, name, seconds, values) {
  const series = [{ name, x: { name: "UTC", kind: "time", values: seconds }, y: { name, kind: "number", values } }];
  appendPlot(parent, (node) => views.lines(node, { series }));
}
