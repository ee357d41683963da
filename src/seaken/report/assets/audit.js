// Ranked findings. Selecting one shows its track over the reception map of its hour, and its evidence.

const PHASE_COLOURS = { before: "#2479a8", during: ALERT_COLOUR, after: "#3d9160" };
const NEARBY_COLOUR = "#27364a";
const formatHours = (seconds) => (seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`);

/** Plot each sample of a finding's track at its time and its speed since the previous sample. */
function drawReportPlot(node, points, track, start, end, getPhase) {
  const computeSpeed = (i, n) => {
    const j = track[n - 1];
    if (!n || points.line[i] !== points.line[j]) return 0;
    const km = Math.hypot(points.x[i] - points.x[j], points.y[i] - points.y[j]) * KM_PER_DEGREE * Math.cos(toLat(points.y[i]) * RADIANS);
    return km / 1.852 / (Math.max(points.time[i] - points.time[j], 1) / 3600);
  };
  const marker = { size: 6, color: track.map((i) => PHASE_COLOURS[getPhase(i)]) };
  const trace = { x: track.map((i) => formatTimestamp(points.time[i])), y: track.map(computeSpeed), mode: "markers", marker, hovertemplate: "%{x}: %{y:.1f} kn<extra></extra>" };
  const span = { type: "rect", x0: formatTimestamp(start), x1: formatTimestamp(end), y0: 0, y1: 1, yref: "paper", fillcolor: `${ALERT_COLOUR}18`, line: { width: 0 } };
  const axes = { xaxis: { type: "date", gridcolor: GRID_COLOUR }, yaxis: { title: { text: "speed made good (kn)" }, rangemode: "tozero", gridcolor: GRID_COLOUR } };
  Plotly.newPlot(node, [trace], buildPlotLayout({ ...axes, shapes: [span], margin: { t: 8, r: 8, b: 40, l: 50 }, dragmode: false }), PLOT_OPTIONS);
}

views.audit = (card, { basemap, findings: columns, points: packed, nearby: nearbyColumns, nearbyKm, maxScores, maps, slots, zones }) => {
  const split = card.appendChild(createDiv("split"));
  const map = new SeaMap(split, basemap);
  const evidence = card.appendChild(createElement("div", { className: "evidence", hidden: true }));
  const [findings, nearby] = [indexByName(columns), indexByName(nearbyColumns)];
  const nearbyByRow = Map.groupBy(makeIndices(nearby.row.length), (i) => nearby.row[i]);
  const points = { ...packed, ...map.projectPoints(packed) };
  const rings = map.projectRings(zones);
  const kinds = [...new Set(findings.kind)].sort();
  kinds.forEach((kind, i) => (COLOURS[kind] = PALETTE[i % PALETTE.length]));
  const getPosition = (row) => [map.toX(findings.lon[row]), toY(findings.lat[row])];
  const getTrackIndices = (row) => makeIndices((points.starts[row + 1] ?? 0) - (points.starts[row] ?? 0)).map((i) => i + points.starts[row]);
  const getTitle = (row) => findings.name[row] || findings.vessel_id?.[row] || findings.mmsi[row] || findings.kind[row];
  const getAnchor = (row) => `#${findings.kind[row]}-${findings.mmsi[row] ?? "all"}-${findings.start[row]}`;
  const getPhase = (row, i) => (points.time[i] < findings.start[row] ? "before" : points.time[i] < findings.end[row] + 300 ? "during" : "after");
  const describeNearby = (i) => `${nearby.name[i] || nearby.mmsi[i]}, ${nearby.distance_km[i].toFixed(1)} km`;
  let [rows, selected] = [makeIndices(findings.kind.length), null];

  const buildMarkerTrace = (indices, size) => ({
    x: indices.map((row) => getPosition(row)[0]),
    y: indices.map((row) => getPosition(row)[1]),
    mode: "markers",
    marker: { size, color: indices.map((row) => COLOURS[findings.kind[row]]), line: { color: "#fff", width: 1 } },
    getTooltip: (i) => `${getTitle(indices[i])}\n${findings.reason[indices[i]]}`,
    select: (i) => select(indices[i]),
  });

  function buildTrackTraces(row) {
    const buildTrace = (indices, color, dash) => {
      const drawn = indices.flatMap((i, n) => (n && points.line[i] !== points.line[indices[n - 1]] ? [-1, i] : [i]));
      return {
        x: drawn.map((i) => points.x[i] ?? null),
        y: drawn.map((i) => points.y[i] ?? null),
        mode: "lines+markers",
        line: { color, dash, width: 1.5 },
        marker: { color, size: 9, symbol: "arrow", angleref: "previous" },
        getTooltip: (n) => formatTimestamp(points.time[drawn[n]]),
      };
    };
    const track = getTrackIndices(row);
    const dash = findings.kind[row] === "silence" ? "dot" : "solid";
    const selectPhase = (phase) => track.filter((i) => getPhase(row, i) === phase);
    const whole = { ...buildTrace(track, "#a9b3bc", dash), mode: "lines" };
    return [whole, ...["during", "before", "after"].map((phase) => buildTrace(selectPhase(phase), PHASE_COLOURS[phase], phase === "during" ? dash : "solid"))];
  }

  function buildNearbyTrace(row) {
    const indices = nearbyByRow.get(row) ?? [];
    return {
      x: indices.map((i) => map.toX(nearby.lon[i])),
      y: indices.map((i) => toY(nearby.lat[i])),
      mode: "markers",
      marker: { size: 7, color: NEARBY_COLOUR, symbol: "diamond-open" },
      getTooltip: (n) => describeNearby(indices[n]),
    };
  }

  function showEvidence(row) {
    const [start, end, kind, track] = [findings.start[row], findings.end[row], findings.kind[row], getTrackIndices(row)];
    const ships = (nearbyByRow.get(row) ?? []).map(describeNearby).join("; ") || "none received";
    const facts = {
      Evidence: findings.reason[row],
      Period: `${formatTimestamp(start)} to ${formatTimestamp(end)} (${formatHours(end - start)})`,
      Score: `${findings.score[row].toFixed(2)}. This kind scores ${maxScores[kind] / 2} at its threshold and approaches ${maxScores[kind]} as the evidence grows; common, mostly harmless cases score less. The score ranks findings; it is not a probability.`,
      ...(track.length ? { [`Ships within ${nearbyKm} km at its start`]: ships } : {}),
    };
    const list = createElement("dl", {}, ...Object.entries(facts).flatMap(([term, text]) => [createElement("dt", {}, term), createElement("dd", {}, text)]));
    const heading = createElement("h3", {}, `${getTitle(row)}: ${kind} `, createElement("a", { href: getAnchor(row) }, "link"));
    const plot = createDiv("plot");
    evidence.querySelectorAll(".plot").forEach((old) => Plotly.purge(old));
    evidence.replaceChildren(createDiv("", heading, list), createElement("div", { hidden: !track.length }, createElement("h3", {}, "Reports over time, at most one in 5 minutes"), plot));
    evidence.hidden = false;
    if (track.length) drawReportPlot(plot, points, track, start, end, (i) => getPhase(row, i));
  }

  function buildLayers() {
    const areas = { ...map.buildRingTrace(rings), fillcolor: "#6a62c220", line: { color: "#6a62c2", width: 1.2 } };
    if (selected === null) {
      map.legend.replaceChildren(...kinds.map((kind) => createLegendEntry(COLOURS[kind], kind)));
      return [areas, buildMarkerTrace(rows.slice(0, 2000).reverse(), 9)];
    }
    const slot = slots[selected] ?? null;
    map.legend.replaceChildren(...Object.entries(PHASE_COLOURS).map(([phase, colour]) => createLegendEntry(colour, phase)), "◇ ships nearby");
    if (slot !== null) map.legend.append(createRampLegend(`reception ${maps.hours[slot] === null ? "in usual weather" : `at ${formatTimestamp(maps.hours[slot])}`}: 0`, "1"));
    const shading = slot === null ? [] : [{ ...buildProbabilityTrace(map, maps, slot), opacity: 0.6 }];
    return [...shading, areas, ...buildTrackTraces(selected), buildNearbyTrace(selected), buildMarkerTrace([selected], 11)];
  }

  function select(row) {
    selected = row;
    setSearch.markRow(row);
    showEvidence(row);
    history.replaceState(null, "", getAnchor(row));
    const positions = [getPosition(row), ...getTrackIndices(row).map((i) => [points.x[i], points.y[i]])];
    const { station } = basemap;
    const involvesStation = station && ["out_of_range", "silence", "station_outage"].includes(findings.kind[row]);
    if (involvesStation) positions.push([map.toX(station.lon), toY(station.lat)]);
    map.fitView(positions.map(([x]) => x), positions.map(([, y]) => y), 1.6, involvesStation ? 120 : 2);
    map.scrollIntoView();
  }

  function clearSelection() {
    setSearch.markRow((selected = null));
    evidence.hidden = true;
    history.replaceState(null, "", location.pathname + location.search);
  }

  function selectLinkedFinding() {
    const row = findings.kind.findIndex((_, i) => getAnchor(i) === location.hash);
    if (row < 0) return;
    if (!rows.includes(row)) setSearch("");
    select(row);
  }

  const onSearch = (matchingRows) => (clearSelection(), map.fitRows(findings, (rows = matchingRows)));
  const setSearch = drawTable(split.appendChild(createDiv("side")), columns, { detail: "reason", onSelect: select, onSearch });
  map.showLayers(buildLayers);
  map.onFit = clearSelection;
  addEventListener("hashchange", selectLinkedFinding);
  selectLinkedFinding();
};
