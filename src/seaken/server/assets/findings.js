// The list of findings, and one finding's evidence and state.

import { fetchJson, formatTime, ignoreNotFound, postJson, toIsoTime, toSeconds } from "./api.js";
import { appendTable, createFacts, createMenu, createNote, createParagraph, createTitle, formatKind, formatPosition, getVesselLabel } from "./components.js";
import { createLink, navigateTo, updateRoute } from "./route.js";
import { appendSpeedPlot, drawTrack, toPoints } from "./ships.js";

const MAX_LISTED = 1000;
const MAX_DOTS = 300;
const CONTEXT_S = 2 * 3600;
const MAX_TRACK_HOURS = 72;
const CONTEXT_COLOUR = "#7d8b97";
const STATE_FILTERS = { open: "Open", acknowledged: "Acknowledged", dismissed: "Dismissed", "open,acknowledged,dismissed": "All" };
const ORDERS = { time: "Newest first", score: "Highest score" };
const STATE_ACTIONS = { acknowledged: "Acknowledge", dismissed: "Dismiss", open: "Reopen" };

const hasPosition = ({ lat }) => lat !== null;
const openFinding = ({ id }) => navigateTo({ view: "findings", finding: id });

export async function loadFindingsView(app, route, signal) {
  if (route.finding) return loadFindingView(app, route, signal);
  const { state = "open", order = "time", time } = route;
  const findings = await fetchJson("findings", { state, order, end: time, limit: MAX_LISTED }, { signal });
  const drawDots = (rows) => {
    app.map.overlay.clearLayers();
    for (const finding of rows.filter(hasPosition).slice(0, MAX_DOTS).reverse()) {
      const label = `${formatKind(finding.kind)}: ${getVesselLabel(finding)}`;
      app.map.addDot(finding, ALERT_COLOUR, { radius: 3 + 4 * finding.score, label, onSelect: () => openFinding(finding) });
    }
  };
  return (panel) => {
    const stateMenu = createMenu("State", STATE_FILTERS, state, (value) => updateRoute({ state: value }));
    panel.append(createTitle("Findings", stateMenu, createMenu("Order", ORDERS, order, (value) => updateRoute({ order: value }))));
    app.map.fitPositions(findings.filter(hasPosition), { maxZoom: 10, outlierFraction: 0.02 });
    app.map.setLegend([[ALERT_COLOUR, "findings; larger for a higher score"]]);
    app.map.highlightShips(null, new Set());
    drawDots(findings);
    const columns = {
      kind: ["text", (f) => formatKind(f.kind)],
      ship: ["text", getVesselLabel],
      score: ["number", (f) => +f.score.toFixed(2)],
      reason: ["text", (f) => `${formatTime(f.start)}: ${f.reason}`],
    };
    const onSearch = (matches, isTyped) => {
      if (matches) app.map.fitPositions(matches.filter(hasPosition), { maxZoom: 10, force: isTyped });
      drawDots(matches ?? findings);
    };
    if (findings.length) appendTable(panel, findings, columns, { detail: "reason", onSelect: openFinding, onSearch });
    else panel.append(createParagraph("No such findings up to this time."));
    const { unaudited_weeks: weekCount, skipped } = app.status;
    const notes = [findings.length === MAX_LISTED && `The first ${MAX_LISTED.toLocaleString("en")} are listed.`, weekCount > 0 && `Auditing the history: ${weekCount} week(s) remain.`, skipped];
    if (notes.some(Boolean)) panel.append(createNote(notes.filter(Boolean).join(" ")));
  };
}

async function loadFindingView({ map, status }, route, signal) {
  const finding = await fetchJson(`findings/${encodeURIComponent(route.finding)}`, {}, { signal });
  const [start, end] = [toSeconds(finding.start), toSeconds(finding.end)];
  const period = { time: toIsoTime(end + CONTEXT_S), hours: Math.min((end - start + 2 * CONTEXT_S) / 3600, MAX_TRACK_HOURS) };
  const vessel = finding.mmsi && (await fetchJson(`vessels/${finding.mmsi}`, period, { signal }).catch(ignoreNotFound));
  return (panel) => {
    const label = getVesselLabel(finding);
    const ship = finding.mmsi && createLink({ view: "ships", mmsi: finding.mmsi, time: finding.end }, `${label}${finding.name ? ` (${finding.mmsi})` : ""}`);
    panel.append(
      createTitle(formatKind(finding.kind) + (label && `: ${label}`), createLink({ view: "findings" }, "All findings")),
      createParagraph(finding.reason),
      createFacts({ Ship: ship, Start: `${formatTime(finding.start)} UTC`, End: `${formatTime(finding.end)} UTC`, Position: formatPosition(finding), Score: finding.score.toFixed(2) }),
      createStateControls(finding),
    );
    const points = vessel ? [...toPoints(vessel.track), ...toPoints(vessel.outliers)] : [];
    const stations = finding.kind === "out_of_range" ? status.stations : [];
    map.fitPositions([finding, ...points, ...stations].filter(hasPosition), { maxZoom: vessel ? 13 : 9 });
    if (vessel) {
      drawTrack(map, vessel, ({ time }) => (time >= start && time < end ? ALERT_COLOUR : CONTEXT_COLOUR));
      const track = toPoints(vessel.track);
      if (track.length) map.addDot(track.at(-1), "#16283a", { radius: 4, label: `end of the track, ${formatTimestamp(track.at(-1).time)}` });
      map.setLegend([[ALERT_COLOUR, "during the finding"], [CONTEXT_COLOUR, "2 h before and after"], ["#16283a", "end of the track"]]);
      map.highlightShips(null, new Set());
      appendSpeedPlot(panel, track);
    }
    if (hasPosition(finding)) {
      map.addDot(finding, ALERT_COLOUR, { radius: 7 });
      panel.append(createParagraph(createLink({ view: "ships", time: finding.start, map: `10/${finding.lat}/${finding.lon}` }, "Show the ships nearby at its start")));
    }
    panel.append(createNote("The score, from 0 to 1, ranks findings by their kind and the strength of their evidence. It is not a probability."));
  };
}

function createStateControls(finding) {
  const label = createElement("span", { role: "status" });
  const buttons = Object.entries(STATE_ACTIONS).map(([state, text]) => {
    const onclick = () => postJson(`findings/${finding.id}`, { state }).then(showState, ({ message }) => (label.textContent = `Not saved: ${message}`));
    return createElement("button", { value: state, onclick }, text);
  });
  function showState({ state }) {
    const hadFocus = buttons.includes(document.activeElement);
    label.textContent = STATE_FILTERS[state];
    for (const button of buttons) button.hidden = button.value === state;
    if (hadFocus) buttons.findLast(({ hidden }) => !hidden).focus();
  }
  showState(finding);
  return createDiv("actions", ...buttons, createElement("span", { className: "count" }, "State: ", label));
}
