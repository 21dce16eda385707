// The map and its legend.

// Each set's colour and shape, and the legend's sections, for two columns that may be undefined.
function dress(color, marker) {
  const key = ([text, color, shape]) => ({ text, color, shape });
  const colors = color && (marker ? color.colors : color.colorsAlone);
  const shapes = marker && marker.shapes;
  const of = (coding, set) => coding && key(coding.keys[coding.rows[set]]);
  return {
    look: (set) => ({
      color: of(colors || shapes, set)?.color ?? DATA.plain,
      shape: of(shapes || colors, set)?.shape ?? "circle",
    }),
    sections: (sets) =>
      [[color, colors], [marker, shapes]]
        .filter(([column]) => column)
        .map(([column, coding]) => {
          const used = new Set(sets.map((set) => coding.rows[set]));
          return [column.name, coding.keys.filter((_, row) => used.has(row)).map(key)];
        }),
  };
}

function drawLegend(holder, style, sets) {
  const item = (key) =>
    html("li", {}, svg("svg", { width: 14, height: 14 }, mark(key, [7, 7], 5)), key.text);
  const parts = style.sections(sets).flatMap(([title, keys]) => [
    html("h3", {}, title),
    html("ul", {}, keys.map(item)),
  ]);
  holder.replaceChildren(...parts);
}

function drawMap(holder, layer, map, style) {
  if (map.problem) {
    holder.replaceChildren(html("p", {}, `No map: ${map.problem}.`));
    return;
  }
  const leaders = map.rows.map((_, i) =>
    map.leaders?.[i] ? segment(map.points[i], map.anchors[i], { class: "leader" }) : null,
  );
  const sets = map.rows.map((row, i) => {
    const set = layer.sets[row];
    const attributes = { class: "set", tabindex: 0, "data-set": set, "aria-label": describe(set) };
    const node = svg("g", attributes, mark(style.look(set), map.points[i], map.radius));
    if (map.placed?.[i]) {
      const [x, y] = map.centres[i];
      const at = { x, y: y + 0.33 * map.font, "font-size": map.font, "text-anchor": "middle" };
      node.append(svg("text", at, DATA.labels[set]));
    }
    return node;
  });
  const links = svg("g");
  const frame = { class: "map", viewBox: `0 0 ${DATA.frame.join(" ")}` };
  const picture = svg("svg", frame, leaders, links, sets);
  holder.replaceChildren(picture);

  function dim() {
    picture.classList.remove("lit");
    picture.querySelectorAll(".near").forEach((node) => node.classList.remove("near"));
    links.replaceChildren();
    hideTip();
  }

  function light(i) {
    dim();
    const row = map.rows[i];
    const near = layer.neighbours[row].map((other) => map.rows.indexOf(other)).filter((j) => j >= 0);
    picture.classList.add("lit");
    for (const j of [i, ...near]) [sets[j], leaders[j]].forEach((n) => n?.classList.add("near"));
    links.append(...near.map((j) => segment(map.points[i], map.points[j], { class: "link" })));
    const boxes = [i, ...near].map((j) => sets[j].getBoundingClientRect());
    showTip(neighbourTip(layer, row), {
      left: Math.min(...boxes.map((box) => box.left)),
      right: Math.max(...boxes.map((box) => box.right)),
      top: boxes[0].top,
    });
  }

  // Measure all before changing any, or the browser lays the page out once for each label.
  const texts = sets.map((node) => node.querySelector("text"));
  const wide = texts.map((text, i) => text && text.getComputedTextLength() > map.widths[i]);
  sets.forEach((node, i) => {
    if (wide[i]) fill(texts[i], { textLength: map.widths[i], lengthAdjust: "spacingAndGlyphs" }, []);
    node.addEventListener("pointerenter", () => light(i));
    node.addEventListener("focus", () => light(i));
    node.addEventListener("pointerleave", dim);
    node.addEventListener("blur", dim);
  });
}

function neighbourTip(layer, row) {
  const set = layer.sets[row];
  const facts = DATA.columns.map((column) => column.values[set]).filter(Boolean);
  return [
    html("b", {}, describe(set)),
    html("p", {}, [...facts, `rank ${layer.ranks[row]}`].join(" · ")),
    scoreTable(layer, row, layer.neighbours[row], "nearest"),
  ];
}
