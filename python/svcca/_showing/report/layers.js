// The scores and the groupings across the layers: one chart and two tables.

const STACK_COLORS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7"];

function drawLayerScores(holder, chosen, choose) {
  const { layers } = DATA;
  const level = (layer) => (DATA.adjusted ? 0 : layer.means.chance);
  const all = layers.flatMap((layer) => [...layer.quantiles, level(layer)]).filter(Number.isFinite);
  const span = Math.max(Math.max(...all) - Math.min(...all), 0.01);
  const step = [0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5].find((s) => span / s <= 8) ?? span / 4;
  const first = Math.floor(Math.min(...all) / step);
  const last = Math.max(Math.ceil(Math.max(...all) / step), first + 1);

  const [left, top, height] = [64, 10, 280];
  const pitch = Math.min(72, 980 / (layers.at(-1).x + 1));
  const right = left + pitch * (layers.at(-1).x + 1);
  const x = (layer) => left + pitch * (layer.x + 0.5);
  const y = (value) => top + (height * (last - value / step)) / (last - first);
  const text = (at, words) => svg("text", { "font-size": 12, "text-anchor": "middle", ...at }, words);

  const parts = [text({ transform: `translate(12 ${top + height / 2}) rotate(-90)` }, DATA.title)];
  for (let tick = first; tick <= last; tick++) {
    const at = y(tick * step);
    parts.push(segment([left, at], [right, at], { class: "grid" }));
    parts.push(text({ x: left - 6, y: at + 4, "text-anchor": "end" }, fixed(tick * step, step < 0.01 ? 3 : 2)));
  }
  [...new Set(layers.map((layer) => layer.stack))].forEach((stack, number) => {
    const members = layers.filter((layer) => layer.stack === stack);
    const stroke = STACK_COLORS[number % STACK_COLORS.length];
    for (const layer of members) {
      const [least, p5, p25, median, p75, p95, most] = layer.quantiles.map(y);
      const [at, half] = [x(layer), 0.26 * pitch];
      const short = layer.short.length > pitch / 7 + 1 ? `${layer.short.slice(0, pitch / 7)}…` : layer.short;
      parts.push(
        segment([at, least], [at, most], { stroke, "stroke-width": 0.6 }),
        segment([at, p5], [at, p95], { stroke, "stroke-width": 2.5 }),
        svg("rect", { x: at - half, y: p75, width: 2 * half, height: p25 - p75, fill: "#f4f7fa", stroke }),
        segment([at - half, median], [at + half, median], { stroke, "stroke-width": 2 }),
        text({ x: at, y: top + height + 18 }, short),
      );
    }
    const line = (value, attributes) => {
      const points = members.map((layer) => [x(layer), y(value(layer))]);
      parts.push(
        svg("polyline", { points: points.join(" "), fill: "none", "stroke-width": 1.5, ...attributes }),
        ...points.map(([cx, cy]) => svg("circle", { cx, cy, r: 2.5, fill: attributes.stroke })),
      );
    };
    line((layer) => layer.means[DATA.adjusted ? "adjusted" : "score"], { class: "mean", stroke: "#1c1e21" });
    if (members[0].chance) line(level, { class: "chance", stroke: "#d55e00", "stroke-dasharray": "6 4" });
    parts.push(text({ x: (x(members[0]) + x(members.at(-1))) / 2, y: top + height + 38 }, stack));
  });
  layers.forEach((layer, index) => {
    const box = { x: x(layer) - pitch / 2, y: top, width: pitch, height };
    const kind = layer === chosen ? "column chosen" : "column";
    const column = svg("rect", { class: kind, ...box }, svg("title", {}, layer.name));
    column.addEventListener("click", () => choose(index));
    parts.push(column);
  });
  const picture = svg("svg", { viewBox: `0 0 ${right} ${top + height + 44}` }, parts);
  picture.style.maxWidth = `${right}px`;
  holder.replaceChildren(picture);
}

function rankRange({ ranks }) {
  const [least, most] = [Math.min(...ranks), Math.max(...ranks)];
  return least === most ? `${least}` : `${least}–${most}`;
}

function drawLayerTable(table, chosen) {
  const means = Object.keys(chosen.means);
  const shares = DATA.columns.flatMap(({ name }) => [`${name} R²`, `${name} partial R²`]);
  const rows = DATA.layers.map((layer) => [
    layer.name,
    rankRange(layer),
    ...means.map((name) => fixed(layer.means[name])),
    ...layer.explained.flatMap((figures) => [fixed(figures.r2), fixed(figures.partial_r2)]),
  ]);
  const headings = ["layer", "ranks", ...means.map((name) => `mean ${name}`), ...shares];
  table.replaceChildren(...tableParts(headings, rows));
  table.tBodies[0].rows[DATA.layers.indexOf(chosen)].className = "chosen";
}

function drawExplained(table, layer) {
  const headings = [
    "grouping", "mean within groups", "mean between groups", "R²", "partial R²",
    "neighbour in group", "if picked at random",
  ];
  const rows = layer.explained.map((figures, i) => [
    DATA.columns[i].name,
    ...[figures.within, figures.between, figures.r2, figures.partial_r2].map((value) => fixed(value)),
    percent(figures.neighbours),
    percent(figures.neighbours_chance),
  ]);
  table.replaceChildren(...tableParts(headings, rows));
}
