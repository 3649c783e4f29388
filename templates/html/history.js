// The history's cells, and what opens under a benchmark.
function metricCells(metric) {
  const { latest, change, interval } = metric.text;
  const drift = element("td", `number change ${metric.verdict}`, element("b", "", change || "–"), interval && element("small", "", interval));
  return [
    element("td", "label muted", metric.label),
    element("td", "number", metric.stepCount ? plural(metric.stepCount, "step") : ""),
    element("td", "number", latest || "–"),
    withAttributes(drift, { title: metric.since }),
    element("td", "plot", smallPlot(metric)),
  ];
}

function summary(row) {
  return row.summary;
}

function plotAxis() {
  return element("div", "ends", element("span", "", data.commits[0].date), element("span", "", data.commits.at(-1).date));
}

function onceShown() {}

function details(row) {
  const plot = (metric) => element("div", "", largePlot(metric, row.edits), stepsTable(metric.steps));
  return [
    row.metrics.length > 0 && section("Levels", ...row.metrics.map(plot)),
    section("Benchmark", code(row.id), ...row.notes.map((note) => element("p", "muted", ...prose(note)))),
  ];
}

function stepsTable(steps) {
  const cells = ({ at, base, commit, commits, pull, change, verdict, accepted }) => [
    element("b", `toned ${verdict}`, change),
    commits === 1 ? commitLink(commit) : linked(`compare/${base}...${commit}`, `${base.slice(0, 7)}..${commit.slice(0, 7)}`),
    element("span", "", pull && linked(`pull/${pull}`, `#${pull}`), accepted && " accepted"),
    commits === 1 ? data.commits[at].subject : `One of ${plural(commits, "commit")}`,
  ];
  return smallTable(["Step", "Commit", "Pull request", "Subject"], steps.map(cells));
}

function linked(path, text) {
  return data.url ? withAttributes(element("a", "", code(text)), { href: `${data.url}/${path}` }) : code(text);
}

function commitLink(sha) {
  return linked(`commit/${sha}`, sha.slice(0, 7));
}
