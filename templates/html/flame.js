const FRAME_HEIGHT = 25;

// `frames` has each caller before its callees. The graph is one tab stop; arrows move within it.
function flameGraph(frames) {
  const graph = withAttributes(element("div", "flame"), { role: "group", "aria-label": "Flame graph" });
  const readout = element("p", "readout");
  const search = withAttributes(element("input", "search"), {
    type: "search", placeholder: "Find a function", "aria-label": "Find a function", autocomplete: "off", spellcheck: false,
  });
  const found = withAttributes(element("span", "found muted"), { role: "status" });
  const describe = ({ base, head, change, culprit }) => `base ${base}, head ${head}; ${change}${culprit ? ". Likely cause" : ""}`;
  const read = (frame) => readout.replaceChildren(code(frame.name), ` ${describe(frame)}`);
  const path = [];
  let current = frames.find((frame) => frame.culprit) ?? frames[0];
  let matches = [];
  let visited = -1;

  const boxes = new Map(frames.map((frame) => {
    path.length = frame.depth;
    const callers = [...path];
    path.push(frame);
    const button = element("button", ["faster", "", "slower"][Math.sign(frame.heat) + 1], frame.name);
    button.classList.toggle("culprit", frame.culprit);
    button.style.top = `${frame.depth * FRAME_HEIGHT}px`;
    button.style.setProperty("--heat", percent(Math.abs(frame.heat)));
    button.addEventListener("click", () => zoom(frame.depth ? frame : null));
    button.addEventListener("focus", () => select(frame));
    button.addEventListener("mouseenter", () => read(frame));
    withAttributes(button, { tabindex: -1, "aria-label": `${frame.name}: ${describe(frame)}` });
    graph.append(button);
    return [frame, { button, callers }];
  }));

  function select(frame) {
    boxes.get(current).button.tabIndex = -1;
    current = frame;
    boxes.get(frame).button.tabIndex = 0;
    read(frame);
  }

  // With no target, all of it shows.
  function zoom(target) {
    const { left: start, width: whole } = target ?? { left: 0, width: 1 };
    for (const [frame, { button, callers }] of boxes) {
      const inside = !target || callers.includes(target);
      button.hidden = !(inside || frame === target || boxes.get(target).callers.includes(frame));
      const left = inside ? (frame.left - start) / whole : 0;
      placed(button, left, inside ? left + frame.width / whole : 1);
    }
    if (boxes.get(current).button.hidden) select(target);
  }

  search.addEventListener("input", () => {
    const text = folded(search.value.trim());
    matches = text ? frames.filter((frame) => folded(frame.name).includes(text)) : [];
    graph.classList.toggle("searching", Boolean(text));
    boxes.forEach(({ button }, frame) => button.classList.toggle("match", matches.includes(frame)));
    found.textContent = text && (matches.length ? `${plural(matches.length, "frame")}; Enter zooms to the next` : "No function matches");
    visited = -1;
    zoom(null);
    if (matches.length) select(matches[0]);
  });
  search.addEventListener("keydown", ({ key }) => {
    if (key !== "Enter" || !matches.length) return;
    visited = (visited + 1) % matches.length;
    select(matches[visited]);
    zoom(current);
  });

  graph.addEventListener("keydown", (event) => {
    const shown = frames.filter((frame) => !boxes.get(frame).button.hidden);
    const level = shown.filter((frame) => frame.depth === current.depth);
    const moves = {
      ArrowUp: boxes.get(current).callers.at(-1),
      ArrowDown: shown.find((frame) => boxes.get(frame).callers.at(-1) === current),
      ArrowLeft: level[level.indexOf(current) - 1],
      ArrowRight: level[level.indexOf(current) + 1],
      Escape: current,
    };
    if (!(event.key in moves) || hasModifier(event)) return;
    event.preventDefault();
    if (event.key === "Escape") zoom(null);
    const next = moves[event.key] ?? current;
    select(next);
    boxes.get(next).button.focus();
  });

  graph.style.height = `${(frames.reduce((most, { depth }) => Math.max(most, depth), 0) + 1) * FRAME_HEIGHT}px`;
  zoom(null);
  select(current);
  const legend = "Callers are on top, and width is time on the slower side. A red function adds time to each call by itself, "
    + "and a blue one saves it; grey is within noise. ▶ marks a likely cause. Click or Enter zooms in, and the top frame or Esc zooms out.";
  return [element("div", "toolbar", search, found), graph, readout, element("small", "", legend)];
}
