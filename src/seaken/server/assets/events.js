// Port calls and encounters.

import { fetchJson, formatTime } from "./api.js";
import { appendTable, createNote, createParagraph, createTitle, getVesselLabel } from "./components.js";
import { navigateTo } from "./route.js";

const EVENT_COLOUR = "#3d9160";

const getOtherLabel = (row) => getVesselLabel({ name: row.other_name, mmsi: row.other_mmsi });
const formatEnd = (time, isObserved, word) => (isObserved ? formatTime(time) : `${word} ${formatTime(time)}`);

const CALLS = {
  path: "port-calls",
  title: "Port calls",
  getEnd: (row) => row.departure,
  getLabel: (row) => `${getVesselLabel(row)} at ${row.port ?? "an unnamed port"}`,
  columns: {
    ship: ["text", getVesselLabel],
    port: ["text", (row) => row.port],
    wait_h: ["number", (row) => row.wait_h],
    berth_h: ["number", (row) => row.berth_h],
    period: ["text", (row) => `arrived ${formatEnd(row.arrival, row.arrival_observed, "before")}, ${row.departure_observed ? "left" : "still there at"} ${formatTime(row.departure)}`],
  },
};

const ENCOUNTERS = {
  path: "encounters",
  title: "Encounters",
  getEnd: (row) => row.end,
  getLabel: (row) => `${getVesselLabel(row)} and ${getOtherLabel(row)}`,
  columns: {
    ship: ["text", getVesselLabel],
    other_ship: ["text", getOtherLabel],
    separation_m: ["number", (row) => row.separation_m],
    period: ["text", (row) => `${row.context.replaceAll("_", " ")}, ${formatTime(row.start)} to ${formatTime(row.end)}`],
  },
};

async function loadEventsView({ path, title, columns, getEnd, getLabel }, { map }, { time }, signal) {
  const { start, end, rows } = await fetchJson(path, { time }, { signal });
  rows.sort((a, b) => getEnd(b).localeCompare(getEnd(a)));
  const onSelect = (row) => navigateTo({ view: "ships", mmsi: row.mmsi, time: getEnd(row) });
  const drawDots = (matches, isTyped) => {
    const located = (matches ?? rows).filter(({ lat }) => Number.isFinite(lat));
    map.overlay.clearLayers();
    map.fitPositions(located, { maxZoom: 11, force: Boolean(isTyped && matches) });
    for (const row of located.slice(0, 1000)) map.addDot(row, EVENT_COLOUR, { label: getLabel(row), onSelect: () => onSelect(row) });
  };
  return (panel) => {
    panel.append(createTitle(title));
    map.setLegend([[EVENT_COLOUR, title.toLowerCase()]]);
    drawDots(null);
    if (rows.length) appendTable(panel, rows, columns, { detail: "period", onSelect, onSearch: drawDots });
    else panel.append(createParagraph(`No ${title.toLowerCase()} in this period.`));
    if (start) panel.append(createNote(`From the reports of ${formatTime(start)} to ${formatTime(end)} UTC.`));
  };
}

export const loadCallsView = (...parameters) => loadEventsView(CALLS, ...parameters);
export const loadEncountersView = (...parameters) => loadEventsView(ENCOUNTERS, ...parameters);
