// The table of both pages. Each has its own metricCells, summary, plotAxis, details and onceShown.
const PAGE = 200;

const [table, filter, metricChoice, pageChoice] = ["benchmarks", "filter", "metric", "page"].map(byId);
const chips = new Map();
const bodies = new Map(); // of the rows on this page
let view;
let matching;

function drawRow(row) {
  const lines = shownMetrics(row, view.metric).map((metric) => element("tr", "line", ...metricCells(metric)));
  if (!lines.length) {
    const reason = element("td", "reason muted", row.failure?.message || row.notes[0]);
    lines.push(element("tr", "line", withAttributes(reason, { colspan: 5 })));
  }
  const opener = withAttributes(element("button", "opener", row.name), { title: row.id });
  const link = withAttributes(element("a", "link", "#"), { href: linkTo(row), "aria-label": `Link to ${row.name}` });
  const name = element("th", "name", element("div", "", opener, link), summary(row) && element("small", "", summary(row)));
  const tags = row.groups.map((group) => element("span", `tag ${data.groups[group].tone}`, data.groups[group].title));
  lines[0].prepend(
    withAttributes(name, { scope: "rowgroup", rowspan: lines.length }),
    withAttributes(element("td", "result", ...tags.flatMap((tag) => [tag, " "])), { rowspan: lines.length }),
  );
  const body = element("tbody", "", ...lines);
  body.addEventListener("click", ({ target }) => {
    // Dragging over a figure to copy it is no request to open the row.
    if (target !== opener && (target === link || !target.closest(".line") || !getSelection().isCollapsed)) return;
    if (!view.open.delete(row.key)) view.open.add(row.key);
    view.row = null;
    showDetails(row);
    writeAddress(view);
  });
  // Followed here, it keeps the filter and the order. Copied, it leads to the row alone.
  link.addEventListener("click", (event) => {
    if (hasModifier(event) || event.shiftKey) return;
    event.preventDefault();
    view.open.add(row.key);
    view.row = row.key;
    showDetails(row);
    writeAddress(view);
  });
  bodies.set(row, body);
  return body;
}

function showDetails(row) {
  const [body, isOpen] = [bodies.get(row), view.open.has(row.key)];
  body.querySelector(".opener").ariaExpanded = isOpen;
  body.querySelector(".details")?.remove();
  if (!isOpen) return;
  body.append(element("tr", "details", withAttributes(element("td", "", ...details(row)), { colspan: 7 })));
  onceShown(body);
}

// Rows are drawn a page at a time; sorting and filtering still cover all of them.
function draw() {
  const pages = Math.max(Math.ceil(matching.length / PAGE), 1);
  const number = (count) => count.toLocaleString("en");
  view.page = Math.min(view.page, pages - 1);
  bodies.clear();
  const rows = matching.slice(view.page * PAGE, (view.page + 1) * PAGE);
  table.replaceChildren(table.tHead, ...rows.map(drawRow));
  rows.forEach(showDetails);

  pageChoice.replaceChildren(...Array.from({ length: pages }, (_, page) => element(
    "option", "", `${number(page * PAGE + 1)} to ${number(Math.min((page + 1) * PAGE, matching.length))}`,
  )));
  pageChoice.selectedIndex = view.page;
  byId("paging").hidden = pageChoice.parentNode.hidden = pages === 1;
  byId("previous").disabled = view.page === 0;
  byId("next").disabled = view.page === pages - 1;
  const part = matching.length < data.rows.length ? `${number(matching.length)} of ` : "";
  const where = pages > 1 ? `, page ${view.page + 1} of ${pages}` : "";
  byId("count").textContent = part + plural(data.rows.length, "benchmark") + where;
  byId("empty").hidden = matching.length > 0;
  chips.forEach((chip, group) => chip.setAttribute("aria-pressed", view.groups.has(group)));
  for (const button of table.tHead.querySelectorAll("button")) {
    const order = view.descending ? "descending" : "ascending";
    button.parentNode.ariaSort = button.dataset.sort === view.sort ? order : null;
  }
}

function change(changes) {
  Object.assign(view, { page: 0, row: null }, changes);
  matching = rowsFor(view);
  draw();
  writeAddress(view);
}

function goTo(index) {
  const [row, page] = [matching[index], Math.floor(index / PAGE)];
  if (row && page !== view.page) change({ page });
  bodies.get(row)?.querySelector(".opener").focus();
}

function followAddress() {
  view = readAddress();
  const wanted = rowsByKey.get(view.row);
  if (wanted && !rowsFor(view).includes(wanted)) Object.assign(view, { filter: "", groups: new Set(), metric: null });
  matching = rowsFor(view);
  if (wanted) {
    view.open.add(wanted.key);
    view.page = Math.floor(matching.indexOf(wanted) / PAGE);
  }
  filter.value = view.filter;
  metricChoice.selectedIndex = data.metrics.findIndex(([key]) => key === view.metric) + 1;
  draw();
  if (view.row && !wanted) byId("count").textContent = `This report has no benchmark ${view.row}`;
  if (wanted) goTo(matching.indexOf(wanted));
  if (view.row !== null) (bodies.get(wanted) ?? byId("all")).scrollIntoView();
}

function onKey(event) {
  if (hasModifier(event) || event.defaultPrevented) return;
  const body = event.target.closest(".opener, .link")?.closest("tbody");
  const index = view.page * PAGE + [...table.tBodies].indexOf(body);
  const rowKeys = body && {
    ArrowDown: () => goTo(index + 1),
    ArrowUp: () => (index ? goTo(index - 1) : filter.focus()),
    Home: () => goTo(0),
    End: () => goTo(matching.length - 1),
  };
  const typing = event.target === filter ? { ArrowDown: () => goTo(view.page * PAGE) } : {};
  const keys = event.target.matches("input") ? typing : { "/": () => { filter.focus(); filter.select(); }, ...rowKeys };
  if (Object.hasOwn(keys, event.key)) {
    event.preventDefault();
    keys[event.key]();
  }
}

for (const [group, { title, tone, count }] of Object.entries(data.groups)) {
  const chip = element("button", `chip ${tone}`, element("b", "", count.toLocaleString("en")), ` ${title}`);
  chip.addEventListener("click", () => {
    if (!view.groups.delete(group)) view.groups.add(group);
    change({});
  });
  chips.set(group, chip);
  byId("groups").append(chip);
}
for (const button of table.tHead.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    const { sort } = button.dataset;
    change({ sort, descending: sort === view.sort ? !view.descending : !["name", "result"].includes(sort) });
    button.focus();
  });
}
data.metrics.forEach(([, label]) => metricChoice.append(element("option", "", label)));
byId("axis").append(plotAxis());
byId("previous").addEventListener("click", () => goTo((view.page - 1) * PAGE));
byId("next").addEventListener("click", () => goTo((view.page + 1) * PAGE));
pageChoice.addEventListener("change", () => change({ page: pageChoice.selectedIndex }));
filter.addEventListener("input", () => change({ filter: filter.value }));
metricChoice.addEventListener("change", () => change({ metric: data.metrics[metricChoice.selectedIndex - 1]?.[0] ?? null }));
document.addEventListener("keydown", onKey);
// A link to where the address already points changes nothing in it, and must still go there.
document.addEventListener("click", ({ target, defaultPrevented }) => {
  if (!defaultPrevented && target.closest("a")?.href === location.href) followAddress();
});
addEventListener("hashchange", followAddress);
document.documentElement.classList.add("ready");
followAddress();
