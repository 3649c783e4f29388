// Plots of a metric's level. Commits lie evenly along them, and the scale is logarithmic.
const LEVEL_STEPS = 10000;
const NARROWEST = Math.log(1.2); // so that noise looks flat
const MOST_DOTS = 60;
const MOST_IN_SMALL_PLOT = 150;
const LABEL_WIDTH = 84; // pixels
const UNITS = {
  s: [["ns", 1e-9], ["µs", 1e-6], ["ms", 1e-3], ["s", 1]],
  B: [["B", 1], ["KiB", 2 ** 10], ["MiB", 2 ** 20], ["GiB", 2 ** 30], ["TiB", 2 ** 40]],
};

const releases = data.commits.flatMap(({ release }, at) => (release ? [at] : []));

function along(at) {
  return data.commits.length > 1 ? at / (data.commits.length - 1) : 0.5;
}

function summed(differences) {
  let sum = 0;
  return differences.split(",").map((each) => (sum += Number(each)));
}

function geometry(metric) {
  const [positions, levels] = [summed(metric.positions), summed(metric.levels).map((each) => each / LEVEL_STEPS)];
  const [low, high] = [Math.min, Math.max].map((pick) => levels.reduce((a, b) => pick(a, b)));
  const span = 1.1 * Math.max(high - low, NARROWEST);
  const top = (low + high + span) / 2;
  const nearest = (at) => positions.reduce((best, each, index) => (Math.abs(each - at) < Math.abs(positions[best] - at) ? index : best), 0);
  return { positions, levels, top, span, nearest, down: (level) => (top - level) / span };
}

function upright(name, at) {
  return shape("line", { class: name, x1: percent(along(at)), x2: percent(along(at)), y1: 0, y2: "100%" });
}

// A small plot has fewer pixels than a long history has points, so it takes every `stride`th.
function drawing(metric, { positions, levels, down, nearest }, radius, stride = 1) {
  const dot = (name, at, index, r) => shape("circle", { class: name, cx: percent(along(at)), cy: percent(down(levels[index])), r });
  const move = (at, index) => (!index || metric.gaps.includes(at) ? "M" : "L");
  const turns = new Set([...metric.gaps, ...metric.steps.map(({ at }) => at), undefined]);
  const isDrawn = (at, index) => index % stride === 0 || turns.has(at) || turns.has(positions[index + 1]);
  const path = positions.map((at, index) => (
    isDrawn(at, index) ? `${move(at, index)}${along(at).toFixed(4)} ${down(levels[index]).toFixed(3)}h0` : ""
  ));
  const stretched = shape("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
  stretched.append(shape("path", { d: path.join("") }));
  const description = `${metric.label} at ${plural(positions.length, "commit")}, with ${plural(metric.stepCount, "step")}`;
  const svg = shape("svg", { class: "levels", role: "img", "aria-label": description });
  svg.append(
    ...releases.slice(-MOST_DOTS).map((at) => upright("release", at)),
    stretched,
    ...metric.steps.map(({ at, verdict }) => dot(`step ${verdict}`, at, nearest(at), radius)),
  );
  return { svg, dot };
}

function smallPlot(metric) {
  const lie = geometry(metric);
  return drawing(metric, lie, 3, Math.ceil(lie.positions.length / MOST_IN_SMALL_PLOT)).svg;
}

function largePlot(metric, edits) {
  const lie = geometry(metric);
  const { positions, levels, nearest } = lie;
  const values = metric.values.split(",").map(Number);
  const { svg, dot } = drawing(metric, lie, 5);
  const ticks = levelTicks(lie);
  svg.prepend(
    ...ticks.map((level) => shape("line", { class: "grid", x1: 0, x2: "100%", y1: percent(lie.down(level)), y2: percent(lie.down(level)) })),
    ...(positions.length <= MOST_DOTS ? positions.map((at, index) => dot("point", at, index, 2.5)) : []),
  );
  const cursor = upright("cursor", 0);
  svg.append(cursor);
  const readout = withAttributes(element("p", "readout"), { "aria-live": "polite" });
  let chosen;
  const choose = (index) => {
    chosen = Math.min(Math.max(index, 0), positions.length - 1);
    const at = positions[chosen];
    const { sha, date, subject, pull, release, machine } = data.commits[at];
    const read = Number.isNaN(values[chosen]) ? "not timed" : `read ${amount(values[chosen], metric.unit)}${machine && ` on ${machine}`}`;
    withAttributes(cursor, { x1: percent(along(at)), x2: percent(along(at)) });
    readout.replaceChildren(element(
      "span", "",
      element("b", "", changeText(levels[chosen])), " at ", commitLink(sha), pull && " ", pull && linked(`pull/${pull}`, `#${pull}`), ` ${subject}`,
      element("small", "", [date, release, read, edits.includes(at) && "the benchmark was edited here"].filter(Boolean).join(" · ")),
    ));
  };
  const area = withAttributes(element("div", "area", svg), { tabindex: 0, role: "group", "aria-label": "Left and right arrows choose a commit" });
  const follow = ({ clientX }) => {
    const { left, width } = area.getBoundingClientRect();
    choose(nearest(((clientX - left) / width) * (data.commits.length - 1)));
  };
  area.addEventListener("pointermove", follow);
  area.addEventListener("pointerdown", follow);
  area.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!move || hasModifier(event)) return;
    event.preventDefault();
    choose(chosen + move);
  });
  choose(Infinity);
  const levelLabel = (level) => {
    const label = element("span", "level", changeText(level));
    label.style.top = percent(lie.down(level));
    return label;
  };
  area.append(...ticks.map(levelLabel), ...releaseLabels());
  const { change, interval } = metric.text;
  const drift = change && ` ${change} ${metric.since}${interval && ` (${interval})`}, ${metric.verdict}`;
  return element("figure", "card history", element("figcaption", "", element("b", "", metric.label), element("span", "muted", drift)), area, readout);
}

// The latest that have room.
function releaseLabels() {
  const room = LABEL_WIDTH / (0.65 * byId("benchmarks").clientWidth);
  const kept = [];
  for (const at of releases.toReversed()) {
    if (!kept.length || along(kept.at(-1)) - along(at) >= room) kept.push(at);
  }
  return kept.map((at) => placed(element("span", "tag-name", data.commits[at].release), along(at)));
}

// Round percentages in a narrow plot, and round multiples in a wide one.
function levelTicks({ top, span }) {
  if (span > Math.log(6)) {
    const step = Math.LN2 * Math.ceil(span / Math.LN2 / 5);
    return multiples(top - span, top, step);
  }
  const [low, high] = [Math.expm1(top - span), Math.expm1(top)];
  const size = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = size * [1, 2, 5, 10].find((each) => (high - low) / (each * size) <= 5);
  return multiples(low, high, step).map(Math.log1p);
}

function multiples(low, high, step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function changeText(level) {
  const ratio = Math.exp(level);
  if (ratio > 1.9995 || ratio < 0.1) return `${Number(ratio.toPrecision(3))}×`;
  const change = Number((100 * (ratio - 1)).toFixed(1));
  return `${change > 0 ? "+" : ""}${change}%`.replace("-", "−");
}

function amount(value, unit) {
  const units = Object.hasOwn(UNITS, unit) ? UNITS[unit] : [[unit, 1]];
  const [name, scale] = units.find(([, each]) => Math.abs(value) / each < 999.5) ?? units.at(-1);
  return `${Number((value / scale).toPrecision(3)).toLocaleString("en", { maximumSignificantDigits: 3 })} ${name}`.trim();
}
