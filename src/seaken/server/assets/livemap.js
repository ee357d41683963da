// The map: the land, the ships, and an overlay that the current panel fills.

import { getVesselLabel } from "./components.js";
import { LandLayer, ShipLayer, unwrapLongitude } from "./layers.js";
import { navigateTo, recordRoute } from "./route.js";

const EARTH_RADIUS_KM = 6371;
const BEHAVIOR_LEGEND = ["underway", "anchored", "moored", "unknown"].map((name) => [COLOURS[name], name]);

/** Leaflet treats a tooltip string as HTML, so data goes through a text node. */
const createLabel = (text) => createElement("span", {}, text);

export class LiveMap {
  constructor(vessels) {
    const options = { minZoom: 2, maxZoom: 17, zoomControl: false, worldCopyJump: true, fadeAnimation: false, zoomSnap: 0.5 };
    this.leaflet = L.map("map", options).setView([20, 0], 2);
    this.ships = new ShipLayer(vessels).addTo(this.leaflet);
    this.overlay = L.layerGroup().addTo(this.leaflet);
    /** Whether the address has fixed the view, so that `fitPositions` must leave it. */
    this.isPinned = false;
    L.control.zoom({ position: "topright" }).addTo(this.leaflet);
    L.control.scale({ imperial: false }).addTo(this.leaflet);
    new ResizeObserver(() => this.leaflet.invalidateSize()).observe(this.leaflet.getContainer());
    this.leaflet.on("mousemove", ({ containerPoint, originalEvent }) => {
      const vessel = this.ships.findVessel(containerPoint);
      this.leaflet.getContainer().classList.toggle("over-ship", Boolean(vessel));
      showTooltip(originalEvent, vessel && `${getVesselLabel(vessel)}\n${vessel.behavior ?? "unknown"}, ${vessel.sog ?? "?"} kn`);
    });
    this.leaflet.on("mouseout movestart", () => showTooltip());
    this.leaflet.on("click", ({ containerPoint }) => {
      const vessel = this.ships.findVessel(containerPoint);
      showTooltip();
      if (vessel) navigateTo({ view: "ships", mmsi: vessel.mmsi, map: this.encodeView() });
    });
  }

  /** Add the layers that every view has, once the first view is set. */
  addBaseLayers({ credit, stations }, zones) {
    this.leaflet.attributionControl.setPrefix("Leaflet").addAttribution(`${credit}. Not for navigation`);
    new LandLayer().addTo(this.leaflet);
    const style = { color: "#6a62c2", weight: 1.2, fillOpacity: 0.12 };
    L.geoJSON(zones, { style, onEachFeature: ({ properties }, layer) => layer.bindTooltip(createLabel(properties.name), { sticky: true }) }).addTo(this.leaflet);
    for (const { id, lat, lon } of stations) {
      const marker = { radius: 6, color: "#fff", weight: 2, fillColor: "#16283a", fillOpacity: 1, bubblingMouseEvents: false };
      L.circleMarker([lat, unwrapLongitude(lon, this.leaflet.getCenter().lng)], marker)
        .bindTooltip(createLabel(`Station ${id}`))
        .on("click", () => navigateTo({ view: "coverage", station: id }))
        .addTo(this.leaflet);
    }
    this.leaflet.on("moveend", () => recordRoute({ map: this.encodeView() }));
  }

  encodeView() {
    const { lat, lng } = this.leaflet.getCenter().wrap();
    return `${this.leaflet.getZoom()}/${lat.toFixed(5)}/${lng.toFixed(5)}`;
  }

  restoreView(text = "") {
    const [zoom, lat, lon] = text.split("/").map(Number);
    this.isPinned = [zoom, lat, lon].every(Number.isFinite);
    if (this.isPinned && text !== this.encodeView()) this.leaflet.setView([lat, lon], zoom, { animate: false });
  }

  /** Show all `positions`, objects with `lat` and `lon`, except `outlierFraction` on each side. */
  fitPositions(positions, { maxZoom = 12, outlierFraction = 0, force = false } = {}) {
    if (!positions.length || (this.isPinned && !force)) return;
    const computeRange = (values) => {
      const [sorted, index] = [Float64Array.from(values).sort(), Math.floor(outlierFraction * values.length)];
      return [sorted[index], sorted.at(-1 - index)];
    };
    const [south, north] = computeRange(positions.map(({ lat }) => lat));
    const [west, east] = computeRange(positions.map(({ lon }) => unwrapLongitude(lon, positions[0].lon)));
    this.leaflet.fitBounds([[south, west], [north, east]], { maxZoom, padding: [36, 36], animate: false });
  }

  clearOverlay() {
    this.overlay.clearLayers();
    this.highlightShips(null, null);
    this.setLegend();
  }

  highlightShips(selectedMmsi, matchingMmsis) {
    Object.assign(this.ships, { selectedMmsi, matchingMmsis }).drawShips();
  }

  setLegend(entries = BEHAVIOR_LEGEND) {
    document.getElementById("legend").replaceChildren(...entries.map(([colour, label]) => createElement("span", {}, createSwatch(colour), label)));
  }

  /** Convert positions to Leaflet's, continuous across the antimeridian and near the view. */
  unwrapPositions(positions) {
    let previous = this.leaflet.getCenter().lng;
    return positions.map(({ lat, lon }) => [lat, (previous = unwrapLongitude(lon, previous))]);
  }

  addLine(positions, style) {
    L.polyline(this.unwrapPositions(positions), { weight: 2, interactive: false, ...style }).addTo(this.overlay);
  }

  addDot(position, fillColor, { radius = 6, label, onSelect } = {}) {
    const style = { radius, color: "#fff", weight: 1, fillColor, fillOpacity: 0.9, interactive: Boolean(label), bubblingMouseEvents: false };
    const dot = L.circleMarker(this.unwrapPositions([position])[0], style).addTo(this.overlay);
    if (label) dot.bindTooltip(createLabel(label));
    if (onSelect) dot.on("click", onSelect);
  }

  addArea(positions, style) {
    L.polygon(this.unwrapPositions(positions), { weight: 1.5, fillOpacity: 0.12, interactive: false, ...style }).addTo(this.overlay);
  }
}

/** Return the position `km` from `origin` along the great circle with the initial `bearing`. */
export function computeDestination(origin, bearing, km) {
  const [phi, theta, arc] = [(origin.lat * Math.PI) / 180, (bearing * Math.PI) / 180, km / EARTH_RADIUS_KM];
  const sine = Math.sin(phi) * Math.cos(arc) + Math.cos(phi) * Math.sin(arc) * Math.cos(theta);
  const offset = Math.atan2(Math.sin(theta) * Math.sin(arc) * Math.cos(phi), Math.cos(arc) - Math.sin(phi) * sine);
  return { lat: (Math.asin(sine) * 180) / Math.PI, lon: origin.lon + (offset * 180) / Math.PI };
}
