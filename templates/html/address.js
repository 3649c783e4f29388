// The view is kept after the address's #, so that a reload or a colleague gets the same one.
const SORTS = ["result", ...[...document.querySelectorAll("[data-sort]")].map((button) => button.dataset.sort)];

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const sort = (given.get("sort") ?? "").replace(/^-/, "");
  return {
    filter: given.get("q") ?? "",
    groups: new Set((given.get("show") ?? "").split(",").filter((name) => Object.hasOwn(data.groups, name))),
    metric: data.metrics.find(([key]) => key === given.get("metric"))?.[0] ?? null,
    sort: SORTS.includes(sort) ? sort : SORTS[0],
    descending: SORTS.includes(sort) && given.get("sort") !== sort,
    page: Math.max(Number.parseInt(given.get("page"), 10) || 1, 1) - 1,
    open: new Set(given.getAll("open")),
    row: given.get("row"), // to open and go to; empty for the table's top
  };
}

function writeAddress({ filter, groups, metric, sort, descending, page, open, row }) {
  const entries = [
    filter && ["q", filter],
    groups.size && ["show", [...groups].join(",")],
    metric !== null && ["metric", metric],
    (sort !== SORTS[0] || descending) && ["sort", (descending ? "-" : "") + sort],
    page && ["page", page + 1],
    row && ["row", row],
    ...[...open].filter((key) => key !== row).map((key) => ["open", key]),
  ];
  history.replaceState(null, "", `#${new URLSearchParams(entries.filter(Boolean))}`);
}

function linkTo(row) {
  return `#${new URLSearchParams({ row: row.key })}`;
}
