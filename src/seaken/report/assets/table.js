// Sortable, searchable tables.

/** Return a function that formats a row of the column. All numbers have the same decimals, so that they align. */
function createFormatter({ name, kind, values }) {
  const largest = kind === "number" ? values.reduce((maximum, v) => Math.max(maximum, Math.abs(v)), 0) : 0;
  const decimals = /^(lat|lon)$/.test(name) ? 4 : largest >= 1000 ? 0 : largest >= 100 ? 1 : largest > 1 ? 2 : 4;
  const isExact = (digits) => values.every((v) => v === null || +v.toFixed(digits) === v);
  const digits = kind === "number" ? (makeIndices(decimals).find(isExact) ?? decimals) : 0;
  const numbers = new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  const number = (v) => (v && Math.abs(v) < 10 ** -digits ? String(+v.toPrecision(2)) : numbers.format(v));
  const formatValue = { time: formatTimestamp, number, count: number }[kind] ?? String;
  return (row) => (values[row] === null ? "" : formatValue(values[row]));
}

const MIN_INLINE_COLUMNS = 2;

/** Return a test that every word of `query` starts a word of the text. Scripts without spaces match anywhere. */
function createMatcher(query) {
  const toPattern = (word) => new RegExp((/^[\p{Script=Latin}\d]/u.test(word) ? "(?<![\\p{L}\\p{N}])" : "") + word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu");
  const patterns = query.split(/\s+/).filter(Boolean).map(toPattern);
  return (text) => patterns.every((pattern) => pattern.test(text));
}

/** Save `rows` as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe. */
function downloadCsv(columns, rows) {
  const quoteText = (text) => `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const formatters = { text: quoteText, time: (seconds) => new Date(seconds * 1000).toISOString().replace(".000", "") };
  const formatCell = ({ kind, values }, row) => (values[row] === null ? "" : (formatters[kind] ?? String)(kind === "text" ? String(values[row]) : values[row]));
  const lines = [columns.map(({ name }) => quoteText(name)), ...rows.map((row) => columns.map((column) => formatCell(column, row)))];
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines.map((cells) => `${cells.join(",")}\r\n`)], { type: "text/csv" }));
  createElement("a", { href, download: "table.csv" }).click();
  URL.revokeObjectURL(href);
}

/**
 * Draw a table in `parent`. The column named `detail` is rendered on a second line. `onSelect(row)` and
 * `onSearch(rows)` link it to other views; such a table wraps the columns that do not fit onto another line.
 * Returns a function that sets the search text, whose `markRow(row)` highlights a row, or none for null.
 */
function drawTable(parent, columns, { detail, onSelect, onSearch } = {}) {
  const rowOrder = makeIndices(columns[0]?.values.length ?? 0);
  const fields = columns.map((column) => ({ ...column, text: createFormatter(column) }));
  const listedFields = fields.filter(({ name }) => name !== detail);
  const detailField = fields.find(({ name }) => name === detail);
  const getAlignment = ({ kind }) => (kind === "number" || kind === "count" ? "numeric" : "");
  let [inlineCount, rows, selectedRow, searchable] = [listedFields.length, rowOrder, null, undefined];

  function buildRow(row) {
    const cells = listedFields.slice(0, inlineCount).map((field) => {
      const text = field.text(row);
      const swatches = field.kind === "text" && Object.hasOwn(COLOURS, text) ? [createSwatch(COLOURS[text])] : [];
      return createElement("td", { className: getAlignment(field), title: text }, ...swatches, text);
    });
    const body = createElement("tbody", { className: row === selectedRow ? "selected" : "" }, createElement("tr", {}, ...cells));
    const appendLine = (className, text) =>
      text && body.append(createElement("tr", {}, createElement("td", { className, colSpan: inlineCount }, createElement("div", {}, text))));
    const wrapped = listedFields.slice(inlineCount).filter((field) => field.text(row));
    appendLine("detail wrapped", wrapped.map((field) => `${formatHeading(field.name)}: ${field.text(row)}`).join(" · "));
    appendLine("detail", detailField?.text(row));
    if (onSelect) {
      body.tabIndex = row === rows[0] ? 0 : -1;
      addActivation(body, () => (markRow(row), onSelect(row)));
    }
    return body;
  }

  function markRow(row) {
    selectedRow = row;
    const node = row === null ? null : list.getNode(row);
    markSelected(table, node);
    if (!node) return;
    const top = node.getBoundingClientRect().top - scroller.getBoundingClientRect().top - table.tHead.offsetHeight;
    if (top < 0 || top + table.tHead.offsetHeight + node.offsetHeight > scroller.clientHeight) scroller.scrollTop += top;
  }

  function sortBy({ values, kind }, header) {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    headers.forEach((other) => (other.ariaSort = "none"));
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const compare = kind === "text" ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
    rowOrder.sort((a, b) => (values[a] === null) - (values[b] === null) || sign * compare(values[a], values[b]));
    refreshRows();
  }

  function refreshRows() {
    const [isFiltered, isMatch] = [search.value.trim() !== "", createMatcher(search.value)];
    if (isFiltered) searchable ??= makeIndices(rowOrder.length).map((row) => fields.map((field) => field.text(row)).join(" "));
    rows = rowOrder.filter((row) => !isFiltered || isMatch(searchable[row]));
    count.textContent = `${isFiltered ? `${rows.length.toLocaleString("en")} of ` : ""}${rowOrder.length.toLocaleString("en")} row${rowOrder.length === 1 ? "" : "s"}`;
    list.setItems(rows);
    if (onSelect) fitColumns();
  }

  /** Show as many columns as fit the scroller, or all of them if the toggle is pressed. */
  function fitColumns() {
    const setInlineCount = (number) => {
      inlineCount = number;
      headers.forEach((header, i) => (header.hidden = i >= number));
      list.setItems(rows);
    };
    setInlineCount(listedFields.length);
    const overflows = () => scroller.scrollWidth > scroller.clientWidth;
    toggle.hidden = !overflows();
    if (toggle.hidden || toggle.ariaPressed === "true") return;
    const fitting = headers.filter((header) => header.getBoundingClientRect().right - table.getBoundingClientRect().left <= scroller.clientWidth).length;
    setInlineCount(Math.max(fitting, MIN_INLINE_COLUMNS));
    while (overflows() && inlineCount > MIN_INLINE_COLUMNS) setInlineCount(inlineCount - 1);
  }

  const headers = listedFields.map((field) => {
    const header = createElement("th", { className: getAlignment(field), ariaSort: "none", tabIndex: 0 }, formatHeading(field.name));
    addActivation(header, () => sortBy(field, header));
    return header;
  });
  const search = createElement("input", { type: "search", placeholder: "Search", ariaLabel: "Search the table" });
  search.oninput = () => {
    selectedRow = null;
    refreshRows();
    onSearch?.(rows);
  };
  const count = createElement("span", { className: "count" });
  const toggle = createElement("button", { ariaPressed: "false", hidden: true, title: "Show every column, to sort by it" }, "Columns");
  toggle.onclick = () => ((toggle.ariaPressed = toggle.ariaPressed !== "true"), fitColumns());
  const download = createElement("button", { title: "Save the listed rows", onclick: () => downloadCsv(columns, rows) }, "CSV");
  const table = createElement("table", {}, createElement("thead", {}, createElement("tr", {}, ...headers)));
  const scroller = createDiv("scroll", table);
  const list = createLazyList(scroller, table, buildRow);
  addArrowNavigation(table, "tbody");
  search.hidden = !onSelect && rowOrder.length <= 15;
  parent.append(createDiv("bar", search, count, toggle, download), scroller);
  refreshRows();
  let fittedWidth = scroller.offsetWidth;
  new ResizeObserver(() => {
    if (!onSelect || scroller.offsetWidth === fittedWidth) return;
    fittedWidth = scroller.offsetWidth;
    fitColumns();
    markRow(selectedRow);
  }).observe(scroller);
  return Object.assign((text) => ((search.value = text), search.oninput()), { markRow });
}

views.table = (card, { columns }) => drawTable(card, columns);

views.matrix = (card, { counts, rows, columns }) => {
  const buildRow = (name, i) => {
    const total = counts[i].reduce((sum, n) => sum + n, 0) || 1;
    const getShading = (fraction) => ({ background: `rgba(20,112,140,${0.05 + 0.9 * fraction})`, color: fraction > 0.5 ? "#fff" : TEXT_COLOUR });
    const buildCell = (n) => createElement("td", { style: getShading(n / total) }, n.toLocaleString("en"));
    return createElement("tr", {}, createElement("th", {}, name), ...counts[i].map(buildCell));
  };
  const header = createElement("thead", {}, createElement("tr", {}, ...["", ...columns].map((name) => createElement("th", {}, name))));
  card.append(createDiv("scroll", createElement("table", { className: "matrix" }, header, createElement("tbody", {}, ...rows.map(buildRow)))));
};
