// The list of ships, and one ship's details and track.

import { fetchJson, formatTime, ignoreNotFound } from "./api.js";
import { appendTable, appendTimeSeries, createFacts, createNote, createParagraph, createSubtitle, createTitle, formatKind, formatNumber, formatPosition, getVesselLabel } from "./components.js";
import { createLink, navigateTo } from "./route.js";

const TRACK_HOURS = 6;
const GAP_S = 900;
const MAX_OUTLIER_DOTS = 300;

/** Convert a track's columns to an array of points. */
export const toPoints = (columns) => columns.time.map((_, i) => Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[i]])));

/** Draw a vessel's track in the colours of `getColour(point)`. Reporting gaps are dotted, and outliers are dots. */
export function drawTrack(map, { track, outliers }, getColour) {
  const points = toPoints(track);
  let run = points.slice(0, 1);
  points.slice(1).forEach((point, i) => {
    const isGap = point.time - points[i].time > GAP_S;
    if (!isGap) run.push(point);
    if (isGap || getColour(point) !== getColour(run[0])) {
      map.addLine(run, { color: getColour(run[0]) });
      if (isGap) map.addLine([points[i], point], { color: getColour(points[i]), dashArray: "2 6" });
      run = [point];
    }
  });
  if (run.length) map.addLine(run, { color: getColour(run[0]) });
  for (const point of toPoints(outliers).slice(-MAX_OUTLIER_DOTS)) map.addDot(point, ALERT_COLOUR, { radius: 3, label: `off the track, ${formatTimestamp(point.time)}` });
}

/** Plot the speed over time, with a break at each reporting gap. */
export function appendSpeedPlot(panel, points) {
  const plotted = points.flatMap((point, i) => (i && point.time - points[i - 1].time > GAP_S ? [{ time: point.time, sog: null }, point] : [point]));
  if (points.length > 1) appendTimeSeries(panel, "speed_kn", plotted.map(({ time }) => time), plotted.map(({ sog }) => sog));
}

export async function loadShipsView(app, route, signal) {
  if (route.mmsi) return loadVesselView(app, route, signal);
  return (panel) => {
    const vessels = [...app.vessels.values()].sort((a, b) => !a.name - !b.name || getVesselLabel(a).localeCompare(getVesselLabel(b)));
    panel.append(createTitle("Ships"));
    if (!vessels.length) return panel.append(createParagraph(app.status.end ? "No ship reported in the hour before this time." : "No report has arrived yet."));
    const columns = {
      ship: ["text", getVesselLabel],
      behavior: ["text", (v) => v.behavior ?? "unknown"],
      speed_kn: ["number", (v) => v.sog],
      particulars: ["text", (v) => [v.ship_type_name, v.flag, v.name && (v.vessel_id ?? v.mmsi), v.activity !== "transit" && v.activity].filter(Boolean).join(", ")],
    };
    const onSearch = (matches, isTyped) => {
      app.map.highlightShips(null, matches && new Set(matches.map(({ mmsi }) => mmsi)));
      if (matches) app.map.fitPositions(matches, { force: isTyped });
    };
    appendTable(panel, vessels, columns, { detail: "particulars", onSelect: ({ mmsi }) => navigateTo({ view: "ships", mmsi }), onSearch });
  };
}

async function loadVesselView({ map }, { mmsi, time }, signal) {
  const [vessel, findings] = await Promise.all([
    fetchJson(`vessels/${encodeURIComponent(mmsi)}`, { time, hours: TRACK_HOURS }, { signal }).catch(ignoreNotFound),
    fetchJson("findings", { mmsi, end: time, limit: 50 }, { signal }),
  ]);
  return (panel) => {
    panel.append(createTitle(getVesselLabel(vessel ?? findings[0] ?? { mmsi }), createLink({ view: "ships" }, "All ships")));
    if (vessel) {
      const points = toPoints(vessel.track);
      map.fitPositions([vessel, ...points]);
      drawTrack(map, vessel, ({ behavior }) => COLOURS[behavior]);
      map.highlightShips(vessel.mmsi, null);
      panel.append(describeVessel(vessel));
      appendSpeedPlot(panel, points);
      panel.append(createNote(`The map shows the last ${TRACK_HOURS} hours of its track. A dotted line is a reporting gap.`));
    } else {
      panel.append(createParagraph(`No report in the ${TRACK_HOURS} hours before this time.`));
    }
    const createItem = ({ id, kind, start, reason }) => createElement("li", {}, createLink({ view: "findings", finding: id }, `${formatKind(kind)}, ${formatTime(start)}`), `: ${reason}`);
    panel.append(createSubtitle(findings.length ? "Findings" : "No findings"), createElement("ul", {}, ...findings.map(createItem)));
  };
}

function describeVessel(vessel) {
  const activity = vessel.activity && vessel.activity !== "transit" ? `, ${vessel.activity}` : "";
  return createFacts({
    Behavior: createElement("span", {}, createSwatch(COLOURS[vessel.behavior]), vessel.behavior + activity),
    "Last report": `${formatTime(vessel.time)} UTC`,
    Position: formatPosition(vessel),
    Speed: formatNumber(vessel.sog, " kn", 1),
    Course: formatNumber(vessel.cog, "°"),
    MMSI: vessel.vessel_id ?? String(vessel.mmsi),
    IMO: vessel.imo && String(vessel.imo),
    "Call sign": vessel.call_sign,
    Flag: vessel.flag,
    Type: vessel.ship_type_name,
    Length: formatNumber(vessel.length_m, " m"),
    Draught: formatNumber(vessel.draught_m, " m", 1),
    Destination: vessel.destination,
    "Received by": vessel.station,
  });
}
