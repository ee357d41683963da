// Tracks, episodes and the timeline. The table's search filters all three.

const MAX_DRAWN_POINTS = 40000;

/** Return one line per behavior: the segments of `tracks` in the view, downsampled to a spacing of `step`. */
function buildVisibleLines(points, tracks, view, step) {
  const { x, y, behavior, starts } = points;
  const lines = makeIndices(4).map(() => ({ x: [], y: [], points: [] }));
  const addPoint = (line, i) => (line.x.push(x[i] ?? null), line.y.push(y[i] ?? null), line.points.push(i));
  const isOutside = (values, [low, high], a, b) => {
    const margin = (high - low) / 4;
    return Math.max(values[a], values[b]) < low - margin || Math.min(values[a], values[b]) > high + margin;
  };
  for (const track of tracks) {
    const last = starts[track + 1] - 1;
    for (let from = starts[track], to = from + 1; to <= last; to++) {
      const isNear = Math.abs(x[to] - x[from]) + Math.abs(y[to] - y[from]) < step;
      if (isNear && to < last && behavior[to] === behavior[from]) continue;
      if (!isOutside(x, view.x, from, to) && !isOutside(y, view.y, from, to) && Math.abs(x[to] - x[from]) < 180) {
        const line = lines[behavior[from]];
        if (line.points.at(-1) !== from) addPoint(line, -1), addPoint(line, from);
        addPoint(line, to);
      }
      from = to;
    }
  }
  const drawn = lines.reduce((sum, line) => sum + line.x.length, 0);
  return drawn > MAX_DRAWN_POINTS && step < 16 * view.pixel ? buildVisibleLines(points, tracks, view, step * 2) : lines;
}

/** Return those of "start" and "end" at which the data, and not the vessel, ends the episode. */
const listCutEnds = (episodes, row) => ["start", "end"].filter((side) => episodes[`${side}_observed`]?.[row] === "no");

/** Draw one lane per vessel. Returns a function that sets the displayed rows of `episodes`. */
function drawTimeline(parent, episodes, describeEpisode, onSelect) {
  const [first, last] = computeExtent([...episodes.start, ...episodes.end]);
  const toPercent = (seconds) => `${(100 * seconds) / (last - first || 1)}%`;
  const minutes = [1, 5, 15, 30, 60, 180, 360, 720, 1440, 2880, 10080, 43200, 129600].find((m) => (last - first) / 60 / m <= 10);
  const tick = (minutes ?? 525600) * 60;
  const ticks = [];
  for (let t = Math.ceil(first / tick) * tick; t < last - (last - first) / 15; t += tick) {
    ticks.push(createElement("i", { style: { left: toPercent(t - first) } }, t % 86400 ? formatTimestamp(t).slice(11) : formatTimestamp(t).slice(0, 10)));
  }

  function buildLane(rows) {
    const buildBar = (row) => {
      const [start, end] = [episodes.start[row], episodes.end[row]];
      return createElement("i", {
        className: listCutEnds(episodes, row).map((side) => `cut-${side}`).join(" "),
        style: { left: toPercent(start - first), width: toPercent(end - start), backgroundColor: COLOURS[episodes.behavior[row]] },
        onmousemove: (event) => showTooltip(event, describeEpisode(row)),
        onmouseleave: () => showTooltip(),
        onclick: (event) => select(event, row, false),
      });
    };
    const select = (event, row, wholeShip) => (event.stopPropagation(), markSelected(scroller, node), onSelect(row, wholeShip));
    const name = createElement("span", {}, episodes.name[rows[0]] || episodes.vessel_id?.[rows[0]] || episodes.mmsi[rows[0]]);
    const node = createElement("div", { className: "lane", tabIndex: rows === lanes[0] ? 0 : -1 }, name, createDiv("", ...rows.map(buildBar)));
    addActivation(node, (event) => select(event, rows[0], true));
    return node;
  }

  const scroller = createDiv("scroll", createDiv("axis", createElement("h3", { title: "A hatched end is where the data stops, not an arrival or a departure" }, "Timeline"), createDiv("", ...ticks)));
  parent.append(createDiv("timeline", scroller));
  const list = createLazyList(scroller, scroller, buildLane);
  addArrowNavigation(scroller, ".lane");
  let lanes = [];
  return (rows) => list.setItems((lanes = [...Map.groupBy(rows, (row) => episodes.mmsi[row]).values()]));
}

views.behavior = (card, { basemap, behaviors, points: packed, episodes: columns }) => {
  const split = card.appendChild(createDiv("split"));
  const map = new SeaMap(split, basemap);
  const points = { ...packed, ...map.projectPoints(packed) };
  const episodes = indexByName(columns);
  const names = new Map(episodes.mmsi.map((mmsi, row) => [mmsi, episodes.name[row] ?? episodes.vessel_id?.[row]]));
  const formatTitle = (mmsi) => [names.get(mmsi), mmsi > 0 && mmsi].filter(Boolean).join(" · ");
  const describeEpisode = (row) =>
    `${formatTitle(episodes.mmsi[row])}\n${episodes.behavior[row]} for ${episodes.duration_h[row].toFixed(1)} h from ${formatTimestamp(episodes.start[row])}` +
    listCutEnds(episodes, row).map((side) => `\nits ${side} was not observed`).join("");
  const allTracks = makeIndices(points.mmsi.length);
  const getTracks = (mmsi) => allTracks.filter((track) => points.mmsi[track] === mmsi);
  const getMmsi = (i) => points.mmsi[points.starts.findLastIndex((start) => start <= i)];
  let [rows, tracks, selected] = [makeIndices(episodes.mmsi.length), allTracks, null];

  const buildTrackTraces = (indices, view, width, opacity) =>
    buildVisibleLines(points, indices, view, view.pixel).map((line, b) => ({
      x: line.x,
      y: line.y,
      mode: "lines",
      line: { color: COLOURS[behaviors[b]], width },
      opacity,
      getTooltip: (i) => `${formatTitle(getMmsi(line.points[i]))}\n${behaviors[b]}, ${formatTimestamp(points.time[line.points[i]])}`,
      select: (i) => setSearch(getMmsi(line.points[i])),
    }));

  // Stationary episodes are deduplicated to one marker per 2 x 2 pixels.
  function buildStationaryTraces(indices, view, size, opacity) {
    const isInView = (v, [low, high]) => Math.abs(v - (low + high) / 2) < 0.75 * (high - low);
    return ["moored", "anchored"].map((behavior) => {
      const markersByPixel = new Map();
      for (const row of indices) {
        if (episodes.behavior[row] !== behavior) continue;
        const [x, y] = [map.toX(episodes.lon[row]), toY(episodes.lat[row])];
        const pixelKey = `${Math.round(x / view.pixel / 2)},${Math.round(y / view.pixel / 2)}`;
        if (isInView(x, view.x) && isInView(y, view.y)) markersByPixel.set(pixelKey, { row, x, y });
      }
      const markers = [...markersByPixel.values()];
      return {
        x: markers.map(({ x }) => x),
        y: markers.map(({ y }) => y),
        mode: "markers",
        marker: { size, opacity, color: COLOURS[behavior], line: { color: "#fff", width: 0.6 } },
        getTooltip: (i) => describeEpisode(markers[i].row),
        select: (i) => setSearch(episodes.mmsi[markers[i].row]),
      };
    });
  }

  function buildLayers(view) {
    const [isSparse, isFaded] = [tracks.length < 30, selected !== null];
    const all = [...buildTrackTraces(tracks, view, isSparse ? 2 : 1, isFaded ? 0.15 : isSparse ? 1 : 0.6), ...buildStationaryTraces(rows, view, 7, isFaded ? 0.25 : 1)];
    if (!isFaded) return all;
    const vesselIndices = rows.filter((row) => episodes.mmsi[row] === selected);
    return [...all, ...buildTrackTraces(getTracks(selected), view, 2.5, 1), ...buildStationaryTraces(vesselIndices, view, 10, 1)];
  }

  function select(row, wholeShip) {
    selected = episodes.mmsi[row];
    const isDuringEpisode = (i) => wholeShip || (points.time[i] >= episodes.start[row] && points.time[i] <= episodes.end[row]);
    const vesselIndices = getTracks(selected).flatMap((t) => makeIndices(points.starts[t + 1] - points.starts[t]).map((i) => i + points.starts[t]));
    const shown = vesselIndices.filter(isDuringEpisode);
    const xs = [map.toX(episodes.lon[row]), ...shown.map((i) => points.x[i])];
    map.fitView(xs, [toY(episodes.lat[row]), ...shown.map((i) => points.y[i])], 1.4, 2);
    setSearch.markRow(row);
    map.scrollIntoView();
  }

  function onSearch(matchingRows) {
    const ships = new Set(matchingRows.map((row) => episodes.mmsi[row]));
    [rows, selected] = [matchingRows, null];
    tracks = matchingRows.length === episodes.mmsi.length ? allTracks : allTracks.filter((track) => ships.has(points.mmsi[track]));
    showTimeline(rows);
    map.fitRows(episodes, rows);
  }

  const setSearch = drawTable(split.appendChild(createDiv("side")), columns, { onSelect: select, onSearch });
  const showTimeline = drawTimeline(card, episodes, describeEpisode, select);
  showTimeline(rows);
  map.legend.append(...behaviors.map((behavior) => createLegendEntry(COLOURS[behavior], behavior)));
  map.showLayers(buildLayers);
  map.onFit = () => setSearch.markRow((selected = null));
};
