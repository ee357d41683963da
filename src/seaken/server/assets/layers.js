// The Leaflet layers of the coastline and of the ships. Both draw on canvases.

import { fetchJson } from "./api.js";

const TILE_PIXELS = 1024;
const TILE_ZOOM_OFFSET = 2;
const HIT_RADIUS_PIXELS = 12;
const STALE_S = 20 * 60;
const MOVING_KN = 0.8;
const REDRAW_DELAY_MS = 250;

/** Return the longitude that is equivalent to `lon` and nearest to `reference`. */
export const unwrapLongitude = (lon, reference) => lon + 360 * Math.round((reference - lon) / 360);

export const LandLayer = L.GridLayer.extend({
  options: { tileSize: TILE_PIXELS, minZoom: TILE_ZOOM_OFFSET, updateWhenZooming: false, keepBuffer: 1 },

  createTile({ x, y, z }, done) {
    const size = TILE_PIXELS * Math.min(devicePixelRatio, 2);
    const canvas = createElement("canvas", { width: size, height: size });
    const drawRings = ({ extent, rings }) => {
      const context = canvas.getContext("2d");
      context.scale(size / extent, size / extent);
      for (const ring of rings) {
        context.moveTo(ring[0], ring[1]);
        for (let i = 2; i < ring.length; i += 2) context.lineTo(ring[i], ring[i + 1]);
      }
      Object.assign(context, { fillStyle: "#e9e4d6", strokeStyle: "#b3ab96", lineWidth: (0.8 * extent) / TILE_PIXELS, lineJoin: "round" });
      context.fill("evenodd");
      context.stroke();
      done(null, canvas);
    };
    fetchJson(`land/${z - TILE_ZOOM_OFFSET}/${x}/${y}`).then(drawRings, (error) => done(error, canvas));
    return canvas;
  },
});

/** Draws `vessels`, a Map by MMSI, with one path per colour. A moving ship is an arrow, and others a dot. */
export const ShipLayer = L.Layer.extend({
  initialize(vessels) {
    Object.assign(this, { vessels, drawn: [], selectedMmsi: null, matchingMmsis: null, timer: null });
  },

  onAdd(map) {
    this.canvas = map.createPane("ships").appendChild(createElement("canvas", { className: "ship-layer leaflet-zoom-hide" }));
    map.getPane("ships").style.zIndex = 390;
    map.on("moveend resize", () => this.drawShips()).on("move", () => this.scheduleDraw());
  },

  scheduleDraw() {
    this.timer ??= setTimeout(() => requestAnimationFrame(() => this.drawShips()), REDRAW_DELAY_MS);
  },

  drawShips() {
    clearTimeout(this.timer);
    this.timer = null;
    const map = this._map;
    const { x: width, y: height } = map.getSize();
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(this.canvas.style, { width: `${width}px`, height: `${height}px` });
    L.DomUtil.setPosition(this.canvas, map.containerPointToLayerPoint([0, 0]));
    const context = this.canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);

    const centre = map.getCenter().lng;
    let latest = -Infinity;
    this.drawn = [];
    for (const vessel of this.vessels.values()) {
      const { x, y } = map.latLngToContainerPoint([vessel.lat, unwrapLongitude(vessel.lon, centre)]);
      if (x > -10 && y > -10 && x < width + 10 && y < height + 10) this.drawn.push({ x, y, vessel });
      latest = Math.max(latest, vessel.seconds);
    }
    const isCrowded = this.drawn.length > 1500;
    const isFaded = (vessel) => (this.matchingMmsis ? !this.matchingMmsis.has(vessel.mmsi) : vessel.seconds < latest - STALE_S);
    for (const [faded, ships] of [...Map.groupBy(this.drawn, ({ vessel }) => isFaded(vessel))].sort(([a], [b]) => b - a)) {
      context.globalAlpha = faded ? 0.3 : 1;
      for (const [behavior, group] of Map.groupBy(ships, ({ vessel }) => vessel.behavior)) {
        Object.assign(context, { fillStyle: COLOURS[behavior] ?? COLOURS.unknown, strokeStyle: "#fff", lineWidth: 1.5, lineJoin: "round" });
        for (const ship of group) {
          traceShip(context, ship, isCrowded ? 0.6 : 1);
          if (!isCrowded) context.stroke();
          context.fill();
        }
      }
    }
    const selected = this.drawn.find(({ vessel }) => vessel.mmsi === this.selectedMmsi);
    if (selected) {
      Object.assign(context, { globalAlpha: 1, strokeStyle: "#16283a", lineWidth: 2 });
      context.beginPath();
      context.arc(selected.x, selected.y, 12, 0, 2 * Math.PI);
      context.stroke();
    }
    this.canvas.dataset.shipCount = this.drawn.length;
  },

  /** Return the vessel nearest to a point of the map's container, if one is close. */
  findVessel(point) {
    let [nearest, minDistance] = [null, HIT_RADIUS_PIXELS];
    for (const { x, y, vessel } of this.drawn) {
      const distance = Math.hypot(x - point.x, y - point.y);
      if (distance < minDistance) [nearest, minDistance] = [vessel, distance];
    }
    return nearest;
  },
});

function traceShip(context, { x, y, vessel: { sog, cog, heading } }, scale) {
  const course = cog ?? heading ?? null;
  context.beginPath();
  if (sog >= MOVING_KN && course !== null) {
    const [sin, cos] = [Math.sin((course * Math.PI) / 180) * scale, Math.cos((course * Math.PI) / 180) * scale];
    for (const [across, along] of [[0, 8], [4.5, -6], [0, -3.5], [-4.5, -6]]) context.lineTo(x + across * cos + along * sin, y + across * sin - along * cos);
    context.closePath();
  } else {
    context.arc(x, y, 4 * scale, 0, 2 * Math.PI);
  }
}
