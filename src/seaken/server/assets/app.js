// Start-up, the rendering of the address's view, and the live updates.

import { fetchJson, toSeconds } from "./api.js";
import { createParagraph, createTitle } from "./components.js";
import { loadCallsView, loadEncountersView } from "./events.js";
import { loadFindingsView } from "./findings.js";
import { LiveMap } from "./livemap.js";
import { buildAddress, readRoute } from "./route.js";
import { loadShipsView } from "./ships.js";
import { loadCoverageView, loadStationsView } from "./stations.js";
import { updateTimeBar } from "./timebar.js";

/** `load(app, route, signal)` fetches a view's data, and returns a function that draws it in the panel. */
const VIEWS = {
  ships: { label: "Ships", load: loadShipsView },
  findings: { label: "Findings", load: loadFindingsView },
  coverage: { label: "Coverage", load: loadCoverageView },
  stations: { label: "Stations", load: loadStationsView },
  calls: { label: "Calls", load: loadCallsView },
  encounters: { label: "Encounters", load: loadEncountersView },
};
const POLL_INTERVAL_MS = 5000;
const RELOAD_INTERVAL_MS = 15_000;

const panel = document.getElementById("panel");
const vessels = new Map();
const app = { vessels, map: new LiveMap(vessels), status: null };
const links = Object.entries(VIEWS).map(([name, { label }]) => createElement("a", { name }, label));
const refreshButton = createElement("button", { className: "primary", onclick: () => renderView({ isUpdate: true }) }, "Update");
let [rendering, hasRendered, vesselsTime, reloadedAt, hasStaleVessels, isOffline] = [null, false, null, -Infinity, true, false];

async function loadVessels(time, signal) {
  const { features } = await fetchJson("vessels", { time }, { signal });
  vessels.clear();
  for (const { geometry, properties } of features) mergeVessel({ ...properties, lon: geometry.coordinates[0], lat: geometry.coordinates[1] });
  [vesselsTime, reloadedAt, hasStaleVessels] = [time, performance.now(), false];
  app.map.ships.drawShips();
}

function mergeVessel(values) {
  vessels.set(values.mmsi, Object.assign(vessels.get(values.mmsi) ?? {}, values, { seconds: toSeconds(values.time) }));
}

/** Draw the address's view. An update keeps the map's view, and the panel's scroll position. */
async function renderView({ isUpdate = false } = {}) {
  rendering?.abort();
  const { signal } = (rendering = new AbortController());
  const route = readRoute();
  const name = Object.hasOwn(VIEWS, route.view) ? route.view : "ships";
  for (const link of links) Object.assign(link, { href: buildAddress({ view: link.name }), ariaCurrent: link.name === name ? "page" : null });
  updateTimeBar(app.status);
  panel.ariaBusy = String(!isUpdate);
  let draw;
  try {
    const wasEmpty = !vessels.size;
    if (hasStaleVessels || route.time !== vesselsTime) await loadVessels(route.time, signal);
    if (isUpdate) app.map.isPinned = true;
    else app.map.restoreView(route.map);
    const isOverview = name === "ships" && !route.mmsi && hasRendered && !isUpdate;
    const isFirstData = !hasRendered || (wasEmpty && app.map.leaflet.getZoom() <= 2);
    if (isOverview || isFirstData) fitOverview(isUpdate);
    draw = await VIEWS[name].load(app, route, signal);
  } catch (error) {
    if (signal.aborted) return;
    draw = (parent) => parent.append(createTitle(VIEWS[name].label), createParagraph(`This view could not be loaded: ${error.message}`));
  }
  if (signal.aborted) return;
  replacePanel(draw, isUpdate);
  [rendering, hasRendered] = [null, true];
}

function fitOverview(force) {
  app.map.fitPositions(vessels.size ? [...vessels.values()] : app.status.stations, { maxZoom: 11, outlierFraction: 0.02, force });
}

function replacePanel(draw, isUpdate) {
  const { scrollTop } = panel;
  const focused = panel.contains(document.activeElement) && document.activeElement;
  for (const plot of panel.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
  panel.replaceChildren();
  app.map.clearOverlay();
  draw(panel);
  Object.assign(panel, { scrollTop: isUpdate ? scrollTop : 0, ariaBusy: "false" });
  const heading = panel.querySelector("h2");
  document.title = `${heading.textContent} · seaken`;
  if (focused) ([...panel.querySelectorAll("select")].find(({ ariaLabel }) => ariaLabel === focused.ariaLabel) ?? heading).focus();
}

/** Redraw the panel with new data. If the user is working in it, offer a button instead. */
function refreshPanel() {
  if (rendering || readRoute().time || document.hidden) return;
  const isScrolled = [panel, ...panel.querySelectorAll(".scroll")].some(({ scrollTop }) => scrollTop > 0);
  const isSorted = panel.querySelector('[aria-sort]:not([aria-sort="none"])');
  const hasFocus = panel.contains(document.activeElement) && document.activeElement.tagName !== "H2";
  const hasSelection = !getSelection().isCollapsed;
  const isPointedAt = matchMedia("(hover: hover)").matches && panel.querySelector(".list:hover");
  if (!(isScrolled || isSorted || hasFocus || hasSelection || isPointedAt)) renderView({ isUpdate: true });
  else if (!refreshButton.isConnected) panel.querySelector("h2").after(refreshButton);
}

function showHealth() {
  const problems = isOffline ? ["the service is unreachable"] : app.status.problems;
  const summary = `${vessels.size.toLocaleString("en")} ships, ${readRoute().time || !app.status.live ? "history" : "live"}`;
  const [node, text] = [document.getElementById("health"), problems.join("; ") || summary];
  node.className = problems.length ? "problem" : "";
  if (node.title !== text) node.textContent = node.title = text;
}

async function pollStatus() {
  const previous = app.status;
  try {
    [app.status, isOffline] = [await fetchJson("status"), false];
    updateTimeBar(app.status);
    const isDue = app.status.live ? performance.now() - reloadedAt > RELOAD_INTERVAL_MS : previous.end !== app.status.end;
    if ((isDue || !vessels.size) && !rendering && !readRoute().time && !document.hidden) {
      if (vessels.size) await loadVessels(undefined, (rendering = new AbortController()).signal).then(() => (rendering = null));
      else hasStaleVessels = true;
      refreshPanel();
    } else if (previous.unaudited_weeks !== app.status.unaudited_weeks) {
      refreshPanel();
    }
  } catch (error) {
    if (error.name !== "AbortError") [isOffline, rendering] = [true, null];
  }
  showHealth();
  setTimeout(pollStatus, POLL_INTERVAL_MS);
}

let stream = null;

/** Keep the stream open only while the tab is visible: a browser has six connections per server. */
function updateStream() {
  stream?.close();
  if (document.hidden || !app.status.live) return;
  stream = new EventSource(new URL("api/stream", location.origin + location.pathname));
  stream.addEventListener("vessels", ({ data }) => {
    if (vesselsTime !== undefined) return;
    JSON.parse(data).forEach(mergeVessel);
    app.map.ships.scheduleDraw();
  });
  stream.addEventListener("finding", () => readRoute().view === "findings" && !readRoute().finding && refreshPanel());
  stream.onerror = ({ target }) => target.readyState === EventSource.CLOSED && setTimeout(updateStream, POLL_INTERVAL_MS);
}

async function startApplication() {
  let zones;
  [app.status, zones] = await Promise.all([fetchJson("status"), fetchJson("zones")]);
  document.getElementById("simulated").hidden = !app.status.simulated;
  document.querySelector("nav").append(...links);
  document.body.append(tooltip);
  addEventListener("hashchange", () => renderView().then(showHealth));
  document.addEventListener("visibilitychange", updateStream);
  await renderView();
  app.map.addBaseLayers(app.status, zones);
  updateStream();
  showHealth();
  setTimeout(pollStatus, POLL_INTERVAL_MS);
  document.body.dataset.ready = "true";
}

startApplication().catch(({ message }) => panel.append(createParagraph(`The service could not be reached: ${message}. Reload the page.`)));
