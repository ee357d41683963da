// Each station's health, and its coverage in this hour against the usual.

import { fetchJson, formatTime, toSeconds } from "./api.js";
import { appendPlot, appendTimeSeries, createFacts, createMenu, createNote, createParagraph, createSubtitle, createTiles, createTitle, formatNumber } from "./components.js";
import { computeDestination } from "./livemap.js";
import { createLink, updateRoute } from "./route.js";

const STATE_COLOURS = { up: "#3d9160", down: "#cf3a2c", silent: "#cf3a2c", waiting: "#e08a1e", recorded: "#98a4ae" };
const WEATHER_COLOUR = "#7d5aa6";
const RANGES = [
  { key: "usual_km", name: "usual", colour: "#6b7884" },
  { key: "current_km", name: "this hour", colour: "#14708c" },
  { key: "observed_km", name: "furthest ships", colour: "#e08a1e" },
];

export async function loadStationsView({ map, status }, _, signal) {
  const stations = await fetchJson("stations", {}, { signal });
  return (panel) => {
    panel.append(createTitle("Stations"), ...status.problems.map((problem) => createParagraph(createSwatch(ALERT_COLOUR), problem)));
    if (!stations.length) panel.append(createParagraph("There is no feed and no station. Start the service with --listen or --station."));
    for (const station of stations) appendStation(panel.appendChild(createElement("article")), station);
    map.fitPositions(status.stations, { maxZoom: 7 });
  };
}

function appendStation(card, station) {
  const { id, lat, state, feed, calibrated, hourly = [], minutely = [], rejected = {} } = station;
  const calibration = calibrated ? `from ${formatTime(calibrated.start)} to ${formatTime(calibrated.end)}` : "not yet: the log is too short";
  card.append(
    createSubtitle(createSwatch(STATE_COLOURS[state]), `${id}: ${state}`),
    createTiles({
      "lines a minute": formatNumber(station.lines_per_minute),
      "ships, last hour": formatNumber(station.ship_count),
      "furthest ship": formatNumber(station.range_km, " km"),
    }),
    createFacts({
      Feed: feed && `${feed}, ${station.connected ? "open" : "not connected"}`,
      "Last line": feed && (station.last_line ? `${formatTime(station.last_line)} UTC` : "none since the service started"),
      "Last report": station.last_report && `${formatTime(station.last_report)} UTC`,
      "Lines received": formatNumber(station.line_count),
      Rejected: Object.entries(rejected).map(([reason, count]) => `${formatNumber(count)} ${reason}`).join(", "),
      "Future timestamps": station.future_report_count ? `${formatNumber(station.future_report_count)} reports, stored but not audited` : null,
      Calibrated: lat === null ? null : calibration,
      Coverage: lat === null ? "needs a station file" : createLink({ view: "coverage", station: id }, "this hour against the usual"),
    }),
  );
  if (minutely.length > 1) appendTimeSeries(card, "lines a minute", minutely.map(([seconds]) => seconds), minutely.map(([, count]) => count));
  if (hourly.length > 1) {
    const byHour = new Map(hourly.map((row) => [toSeconds(row.hour), row]));
    const [first, last] = [hourly[0], hourly.at(-1)].map(({ hour }) => toSeconds(hour));
    const hours = Array.from({ length: (last - first) / 3600 + 1 }, (_, i) => first + 3600 * i);
    appendTimeSeries(card, "furthest_km", hours, hours.map((hour) => byHour.get(hour)?.range_km ?? 0));
    appendTimeSeries(card, "ships", hours, hours.map((hour) => byHour.get(hour)?.ship_count ?? 0));
    card.append(createNote("Ships and ranges count Class A only."));
  }
}

export async function loadCoverageView({ map, status: { stations } }, route, signal) {
  if (!stations.length) return (panel) => panel.append(createTitle("Coverage"), createParagraph("Coverage needs the antenna's position. Start the service with --station FILE."));
  const id = route.station ?? stations[0].id;
  const coverage = await fetchJson("coverage", { station: id, time: route.time }, { signal });
  const station = stations.find((each) => each.id === id);
  const ranges = RANGES.map((range) => ({ ...range, values: coverage[range.key] }));
  const toOutline = (values) => values.map((km, i) => computeDestination(station, coverage.bearings_deg[i], km));
  const computeArea = (values) => values.reduce((sum, km) => sum + km * km, 0);
  const formatMaximum = (values) => formatNumber(Math.max(...values), " km");
  return (panel) => {
    const options = Object.fromEntries(stations.map((each) => [each.id, each.id]));
    const menus = stations.length > 1 ? [createMenu("Station", options, id, (value) => updateRoute({ station: value, map: null }))] : [];
    const areas = ranges.filter(({ key }) => key !== "observed_km");
    map.fitPositions([station, ...areas.flatMap(({ values }) => toOutline(values))], { maxZoom: 10 });
    for (const { key, values, colour } of areas) map.addArea(toOutline(values), { color: colour, dashArray: key === "usual_km" ? "5 4" : null });
    const weather = coverage.weather_km ?? [];
    toOutline(weather).forEach((point, i, points) => {
      if (weather[i] !== null && weather.at(i - 1) !== null) map.addLine([points.at(i - 1), point], { color: WEATHER_COLOUR, weight: 1.5 });
    });
    map.setLegend([...areas.map(({ colour, name }) => [colour, name]), ...(weather.some(Boolean) ? [[WEATHER_COLOUR, "from the weather"]] : [])]);
    const usualArea = computeArea(coverage.usual_km);
    panel.append(
      createTitle(`Coverage of ${id}`, ...menus),
      createTiles({
        "of the usual area": usualArea ? formatNumber((100 * computeArea(coverage.current_km)) / usualArea, "%") : null,
        "range this hour": formatMaximum(coverage.current_km),
        "usual range": formatMaximum(coverage.usual_km),
      }),
    );
    const maxKm = Math.max(10, ...ranges.flatMap(({ values }) => values));
    appendPlot(panel, (node) => drawPolarPlot(node, coverage.bearings_deg, ranges, maxKm), "plot polar");
    panel.append(
      createNote(
        `At ${formatTime(coverage.time)} UTC. An outline is the furthest water at which a Class A ship is more likely than not to be received within an hour. `,
        "“Usual” is the long-run average, and “this hour” is estimated from the ships of the last 4 hours. ",
        "“Furthest ships” are the positions reported in the last hour, false ones included. ",
        coverage.calibrated ? "The model is calibrated on this station's log." : "The log is too short to calibrate, so the model is the physics of the station file.",
      ),
    );
  };
}
