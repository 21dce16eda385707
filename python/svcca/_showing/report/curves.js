// Lines along the layers, with their areas, bars and dots.

function drawCurves(holder, chart, { view, choose }) {
  const { axis, corners: [[first, low], [last, high]] } = chart;
  const height = 300;
  const pitch = Math.min(72, 760 / (last - first));
  const x = (value) => pitch * (value - first);
  const y = (value) => (height * (high - value)) / (high - low);
  const width = x(last);
  const text = (at, words) => svg("text", { "font-size": 12, "text-anchor": "middle", ...at }, words);
  const points = (line) => line.x.map((at, i) => line.y[i] === null ? null : [x(at), y(line.y[i])]);
  // A missing point breaks the line.
  const path = (line) => points(line).map((at, i, all) => (at ? `${all[i - 1] ? "L" : "M"}${at}` : "")).join("");
  const pen = ({ color, width, dashed }) =>
    ({ stroke: color, fill: "none", "stroke-width": 1.5 * width, "stroke-dasharray": dashed ? "6 4" : "none" });
  const dots = (line, r) => points(line).map((at) => at && svg("circle", { cx: at[0], cy: at[1], r, fill: line.color }));

  const parts = [caption(`translate(-56 ${height / 2}) rotate(-90)`, chart.title)];
  for (const [value, words] of scaleTicks(low, high)) {
    const at = y(value);
    parts.push(segment([0, at], [width, at], { class: "grid" }));
    parts.push(text({ x: -6, y: at + 4, "text-anchor": "end" }, words));
  }
  const slant = axis.ticks.some((tick) => tick.length > 4);
  const ticks = svg("g", {}, axis.ticks.map((tick, i) => {
    const transform = `translate(${x(axis.places[i])} ${height + 18}) rotate(${slant ? -40 : 0})`;
    return text({ class: "tick", transform, "text-anchor": slant ? "end" : "middle" }, tick);
  }));
  const columns = axis.names.map((name, i) => {
    const box = { x: x(axis.places[i] - 0.5), width: pitch, height };
    const column = svg("rect", { class: name === view ? "column chosen" : "column", ...box }, svg("title", {}, name));
    column.addEventListener("click", () => choose(name));
    return column;
  });
  const picture = svg(
    "svg", { role: "img", "aria-label": `${chart.title} by ${axis.title}` },
    parts,
    ticks,
    chart.headings.map(([name, at]) => text({ x: x(at), y: -8 }, name)),
    chart.areas.map((area) => svg("path", { class: "area", d: `${path(area)}Z`, fill: area.color })),
    chart.bars.map((bar) => svg("path", { d: path(bar), ...pen(bar) })),
    chart.dots.flatMap((line) => dots(line, 3)),
    chart.lines.flatMap((line) => [
      svg("path", { class: line.dashed ? "dashed" : "solid", d: path(line), ...pen(line) }),
      ...(line.dashed ? [] : dots(line, 2.5 * line.width)),
    ]),
    columns,
  );
  const key = (line) => html("li", {}, svg("svg", { width: 24, height: 14 }, segment([0, 7], [24, 7], pen(line))), line.label);
  holder.append(html("div", { class: "beside" }, picture, html("div", { class: "legend" }, html("ul", {}, chart.legend.map(key)))));
  picture.append(caption(`translate(${width / 2} ${height + 28 + ticks.getBBox().height})`, axis.title));
  fit(picture);
}
