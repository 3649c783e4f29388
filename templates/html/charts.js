// One scale for every row: nearly linear around zero and logarithmic beyond, so that both a
// 3% threshold and a threefold slowdown can be read from it.
const WIDEST_RATIO = 4;
const KNEE = 0.04;
const CHANGE_TICKS = [[0.5, "−50%"], [0.9, "−10%"], [1, "0"], [1.1, "+10%"], [2, "2×"]];
const SAMPLE_STEPS = 1000;

function changePosition(ratio) {
  const stretch = (value) => Math.asinh(Math.log(value) / KNEE);
  const within = Math.min(Math.max(ratio, 1 / WIDEST_RATIO), WIDEST_RATIO);
  return 0.5 + stretch(within) / stretch(WIDEST_RATIO) / 2;
}

function plotAxis() {
  const tick = ([ratio, text]) => placed(element("span", "tick", text), changePosition(ratio));
  return element("div", "track", ...CHANGE_TICKS.map(tick));
}

function changePlot({ ratio, interval, threshold, verdict, text }) {
  if (ratio === null) return null;
  const span = (name, ends) => placed(element("i", name), ...ends.map(changePosition));
  const beyond = ratio > WIDEST_RATIO ? "beyond" : ratio < 1 / WIDEST_RATIO ? "beyond low" : "";
  const track = element(
    "div",
    `track ${verdict}`,
    element("i", "rule"),
    threshold && span("band", [1 / (1 + threshold), 1 + threshold]),
    element("i", "zero"),
    interval && interval[0] < WIDEST_RATIO && interval[1] > 1 / WIDEST_RATIO && span("interval", interval),
    span(`point ${beyond}`, [ratio]),
  );
  const description = [
    `${text.change}, ${verdict}`,
    interval && `95% interval ${text.interval}`,
    threshold && `threshold ${Number((threshold * 100).toPrecision(3))}%`,
  ].filter(Boolean).join("; ");
  return withAttributes(track, { role: "img", title: description });
}

function samplesPlot({ label, verdict, text, samples }) {
  const along = (index) => index / (samples.ticks.length - 1);
  const upright = (name, at, inset) => shape("line", {
    class: name, x1: percent(at), x2: percent(at), y1: percent(inset), y2: percent(1 - inset),
  });
  const lanes = samples.lanes.flatMap(({ side, count, dots, mark }) => {
    const description = `${side}: ${text[side] || "no figure"}, from ${plural(count, "sample")}`;
    const strip = shape("svg", { class: side, role: "img", "aria-label": description });
    strip.append(
      ...samples.ticks.map((_, index) => upright("grid", along(index), 0)),
      ...dots.map((dot, index) => shape("circle", {
        cx: percent(dot / SAMPLE_STEPS), cy: percent(0.15 + (0.7 * (index + 0.5)) / dots.length), r: dots.length < 20 ? 4 : 2.6,
      })),
    );
    if (mark !== null) strip.append(upright("mark", mark / SAMPLE_STEPS, 0.08));
    const amount = dots.length < count ? `${dots.length} of ${count.toLocaleString("en")}` : plural(count, "sample");
    const name = element("div", side, element("b", "", side), element("small", "", amount));
    return [withAttributes(name, { title: description }), strip];
  });
  const ticks = samples.ticks.map((tick, index) => placed(element("span", "tick", tick), along(index)));
  const figures = [`${text.base || "–"} → ${text.head || "–"}`, text.change, verdict].filter(Boolean);
  const axis = [element("small", "", samples.log && "log scale"), element("div", "track", ...ticks)];
  return element(
    "figure",
    "card",
    element("figcaption", "", element("b", "", label), element("span", "muted", ` ${figures.join(", ")}`)),
    element("div", "lanes", ...lanes, ...axis),
  );
}
