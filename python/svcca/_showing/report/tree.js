// The tree, with its root on the left and each leaf's mark and label at its tip.

function drawTree(holder, chart, { style }) {
  const { labels, low, high } = chart;
  const [width, row] = [560, chart.labelled ? (labels.length > 60 ? 13 : 18) : 900 / labels.length];
  const height = row * labels.length;
  const x = (score) => (width * (score - low)) / (high - low);
  const y = (leaf) => row * (leaf + 0.5);
  const path = (fork) => `M${fork.map(([score, leaf]) => [x(score), y(leaf)]).join("L")}`;
  const forks = chart.labelled
    ? chart.forks.map((fork) => svg("path", { class: "fork", d: path(fork) }, svg("title", {}, `joined at ${fixed(fork[1][0])}`)))
    : svg("path", { class: "fork", "stroke-width": 0.5, d: chart.forks.map(path).join("") });
  const leaves = labels.flatMap((label, i) => {
    const marked = style.marks(label);
    const at = { class: "leaf", x: width + (marked ? 18 : 6), y: y(i), dy: "0.33em", "font-size": Math.min(13, 0.9 * row) };
    return [
      marked ? mark(style.look(label), [width + 9, y(i)], chart.labelled ? 0.3 * row : 2) : null,
      chart.labelled ? svg("text", at, describe(label)) : null,
    ];
  });
  const grid = scaleTicks(low, high).flatMap(([score, words]) => [
    segment([x(score), 0], [x(score), height], { class: "grid" }),
    svg("text", { x: x(score), y: height + 16, "font-size": 12, "text-anchor": "middle" }, words),
  ]);
  const picture = svg(
    "svg", { class: chart.labelled ? "tree" : "tree crowded", role: "img", "aria-label": "Tree of the sets" },
    grid, forks, leaves, caption(`translate(${width / 2} ${height + 38})`, chart.title),
  );
  holder.append(
    html("div", { class: "beside" }, picture, legend(style, labels)),
    chart.note && html("p", {}, `Not in the tree: ${chart.note}.`),
  );
  fit(picture);
}
