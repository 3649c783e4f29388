// Which rows a view has, and in what order.
const NOTABILITY = { worse: 3, better: 2, inconclusive: 1 };

const collator = new Intl.Collator("en", { numeric: true });
const rowsByKey = new Map();

data.rows.forEach((row, rank) => {
  row.rank = rank;
  // Two ids can differ only in what the page cannot show.
  row.key = rowsByKey.has(row.id) ? `${row.id} ${rank}` : row.id;
  rowsByKey.set(row.key, row);
  row.names = folded(`${row.name} ${row.escaped ?? ""}`);
  row.ids = folded(row.escaped ? `${row.id} ${row.id.replace(row.escaped, () => row.name)}` : row.id);
});

// The chosen metric; or else all that changed, the worst first; or else the first.
function shownMetrics(row, chosen) {
  if (chosen !== null) return row.metrics.filter(({ key }) => key === chosen);
  const notable = row.metrics.filter(({ verdict, steps }) => NOTABILITY[verdict] || steps?.length);
  notable.sort((a, b) => (NOTABILITY[b.verdict] ?? 0) - (NOTABILITY[a.verdict] ?? 0) || Math.abs(b.badness) - Math.abs(a.badness));
  return notable.length ? notable : row.metrics.slice(0, 1);
}

// The path that all rows share would match them all, so only what looks like an id is tried on it.
function hasWord(row, word) {
  return row.names.includes(word) || (/::|\/|\.py/.test(word) && row.ids.includes(word));
}

function rowsFor(view) {
  const words = folded(view.filter).split(/\s+/);
  const rows = data.rows.filter((row) => words.every((word) => hasWord(row, word))
    && (!view.groups.size || row.groups.some((group) => view.groups.has(group)))
    && (view.metric === null || shownMetrics(row, view.metric).length));
  const sign = view.descending ? -1 : 1;
  if (view.sort === "result") return rows.sort((a, b) => sign * (a.rank - b.rank));
  if (view.sort === "name") return rows.sort((a, b) => sign * collator.compare(a.name, b.name));
  const keyed = rows.map((row) => ({ row, ...sortKey(row, view) }));
  // Rows with no figure go last either way, and seconds are never ranked against bytes.
  keyed.sort((a, b) => (a.value === null) - (b.value === null)
    || collator.compare(b.unit, a.unit)
    || sign * (a.tier - b.tier || a.value - b.value));
  return keyed.map(({ row }) => row);
}

// By change, a new failure is the worst, and then comes what is confirmed.
function sortKey(row, { sort, metric: chosen }) {
  const [metric] = shownMetrics(row, chosen);
  if (sort !== "change") return { tier: 0, value: metric?.[sort] ?? null, unit: metric?.unit ?? "" };
  if (chosen === null && row.groups[0] === "new_failure") return { tier: 2, value: 0, unit: "" };
  return { tier: Number(metric?.verdict === "worse"), value: metric?.badness ?? null, unit: "" };
}
