function metricCells(metric) {
  const { base, head, change, interval } = metric.text;
  return [
    element("td", "label muted", metric.label),
    element("td", "number before", base || "–"),
    element("td", "number after", head || "–"),
    element("td", `number change ${metric.verdict}`, element("b", "", change || "–"), interval && element("small", "", interval)),
    element("td", "plot", changePlot(metric)),
  ];
}

function summary({ failure, causes }) {
  const place = causes?.places[0];
  if (failure) return failure.location ? `${failure.title} at ${failure.location}` : failure.title;
  return place && `${place.where}: ${place.effect}`;
}

// What opens under a benchmark. It is built on first use, which keeps a long report quick.
function details(row) {
  const plots = row.metrics.filter((metric) => metric.samples).map(samplesPlot);
  const notes = row.uncharted ? [...row.notes, data.uncharted] : row.notes;
  return [
    row.failure && failureSection(row.failure),
    row.causes && causesSection(row.causes),
    row.flame && section("Where the time went", ...flameGraph(row.flame)),
    plots.length > 0 && section(
      "Samples",
      element("div", "plots", ...plots),
      element("small", "", "Each dot is a sample, and the upright line is the figure in the caption."),
    ),
    section(
      row.command ? "Reproduce" : "Benchmark",
      row.command ? element("pre", "command", row.command) : code(row.id),
      ...notes.map((note) => element("p", "muted", ...prose(note))),
    ),
  ];
}

function onceShown(body) {
  body.querySelectorAll(".log").forEach(scrollToFailure);
}

function failureSection({ title, message, location, source, amounts, advice, log, baseLog }) {
  return section(
    title,
    element("p", "", code(message)),
    location && element("p", "", "At ", code(location), source && ": ", code(source)),
    amounts.length > 0 && element("p", "", amounts.map((amount) => amount.join(" ")).join(" · ")),
    log && output("Output", log),
    advice && element("p", "muted", ...prose(advice)),
    baseLog && output("Output on base", baseLog),
  );
}

function output(title, { name, index, line }) {
  if (index === null) return element("p", "muted", `${title}, `, code(name), ", is not in this page.");
  const lines = data.logs[index].split("\n");
  const text = element(
    "pre",
    "log",
    lines.slice(0, line).map((each) => `${each}\n`).join(""),
    element("mark", "", lines[line]),
    lines.slice(line + 1).map((each) => `\n${each}`).join(""),
  );
  withAttributes(text, { tabindex: 0, role: "region", "aria-label": title });
  return element("div", "", element("small", "", `${title}, from `, code(name)), text);
}

// Low in the box, since what led up to it is above.
function scrollToFailure(log) {
  const { offsetTop, offsetHeight } = log.querySelector("mark");
  log.scrollTop = offsetTop - Math.max(0, 0.8 * log.clientHeight - offsetHeight);
}

function causesSection({ places, counts, kernels, notes, log }) {
  const cause = (place) => element(
    "p",
    "cause",
    code(place.where), " in ", code(place.function), element("span", "muted", ` (${place.changed}): `),
    element("b", "", place.effect), ". ", ...prose(place.remark),
  );
  const count = ({ text, where }) => element("li", "", ...prose(text), where && ", mostly at ", code(where));
  const kernelCells = (kernel) => [kernel.name, kernel.base, kernel.head, code(kernel.where)];
  return (places.length || counts.length || kernels.length || notes.length) && section(
    "Why",
    ...places.map(cause),
    counts.length > 0 && element("ul", "", ...counts.map(count)),
    smallTable(["Kernel, per call", "Base", "Head", "Mostly at"], kernels.map(kernelCells)),
    ...notes.map((note) => element("p", "", ...prose(note))),
    log && output("Output under the profiler", log),
  );
}
