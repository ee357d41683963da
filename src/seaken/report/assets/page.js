// Page layout and shared helpers. Text from the data enters the document only through `createElement`
// and `showTooltip`, which create text nodes, or through `escapeMarkup` for Plotly.

const views = {};
const PALETTE = ["#14708c", "#e08a1e", "#7d5aa6", "#3d9160", "#cf4a3c", "#c2649a", "#8a6d3b", "#27364a", "#9bb83a"];
const COLOURS = { underway: "#2479a8", anchored: "#e08a1e", moored: "#7d5aa6", unknown: "#98a4ae" };
const TEXT_COLOUR = "#16283a";
const ALERT_COLOUR = "#cf3a2c";

function createElement(tag, { style, ...properties } = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  Object.assign(node.style, style);
  node.append(...children);
  return node;
}

const createDiv = (className, ...children) => createElement("div", { className }, ...children);
const createSwatch = (background) => createElement("i", { className: "swatch", style: { background } });
const makeIndices = (length) => Array.from({ length }, (_, i) => i);
const escapeMarkup = (text) => String(text).replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
const formatTimestamp = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ");
const formatHeading = (name) => name.replace(/_(km|h|m|s|kn|deg)$/, " ($1)").replaceAll("_", " ");
const indexByName = (columns) => Object.fromEntries(columns.map((column) => [column.name, column.values]));

const tooltip = createElement("div", { className: "tooltip", hidden: true });

function showTooltip(event, text) {
  tooltip.hidden = !text;
  if (!text) return;
  tooltip.textContent = text;
  tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 8)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 8)}px`;
}

/**
 * Create a list that builds its rows on scroll. Returns `setItems(items)`, and `getNode(item)`, which
 * builds the rows up to that item. The children that `parent` already has stay, and keep the focus.
 */
function createLazyList(scroller, parent, buildRow) {
  const nodes = new Map();
  let items = [];
  const appendRows = (count) => {
    for (const item of items.slice(nodes.size, count)) nodes.set(item, parent.appendChild(buildRow(item)));
  };
  scroller.addEventListener("scroll", () => {
    if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight) appendRows(nodes.size + 80);
  });
  return {
    setItems(newItems) {
      nodes.forEach((node) => node.remove());
      nodes.clear();
      [items, scroller.scrollTop] = [[...newItems], 0];
      appendRows(80);
    },
    getNode: (item) => (appendRows(items.indexOf(item) + 20), nodes.get(item)),
  };
}

/** Call `action` on a click, Enter or Space. Every other key keeps its default. */
function addActivation(node, action) {
  node.addEventListener("click", action);
  node.addEventListener("keydown", (event) => {
    if (event.target !== node || !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    action(event);
  });
}

/** Make the `selector` rows of `list` one tab stop, within which the arrow keys move the focus. */
function addArrowNavigation(list, selector) {
  list.addEventListener("focusin", ({ target }) => {
    if (!target.matches(selector)) return;
    list.querySelectorAll(`${selector}[tabindex="0"]`).forEach((row) => (row.tabIndex = -1));
    target.tabIndex = 0;
  });
  list.addEventListener("keydown", (event) => {
    const next = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
    if (!event.target.matches(selector) || !next?.matches(selector)) return;
    event.preventDefault();
    next.focus();
  });
}

function markSelected(list, node) {
  list.querySelector(".selected")?.classList.remove("selected");
  node?.classList.add("selected");
}

function decodeArray(_, value) {
  if (!value?.packed) return value;
  const text = atob(value.base64);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  return new { uint8: Uint8Array, uint32: Uint32Array, int32: Int32Array }[value.packed](bytes.buffer);
}

views.text = (card, { paragraphs }) =>
  card.append(...paragraphs.map((paragraph) => createElement("p", { className: "prose" }, paragraph)));

views.tiles = (card, { tiles }) =>
  card.append(createDiv("tiles", ...tiles.map(([label, value]) => createElement("p", {}, createElement("b", {}, value), createElement("span", {}, label)))));

function drawPage() {
  const sections = JSON.parse(document.getElementById("sections").textContent, decodeArray);
  const cards = sections.map(({ half }) => createElement("section", { className: half ? "half" : "" }));
  document.querySelector("main").append(...cards);
  document.body.append(tooltip);
  sections.forEach(({ view, title, data, note }, i) => {
    if (title) cards[i].append(createElement("h2", {}, title));
    views[view](cards[i], data);
    if (note) cards[i].append(createElement("p", { className: "note" }, note));
  });
  document.body.dataset.ready = "true";
}
