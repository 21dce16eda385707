// The heat map: one pixel a cell, scaled up, between labels.

const channels = (color) => [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));
const SCALE = DATA.scale.map(channels);

function shade(share) {
  if (Number.isNaN(share)) return channels(DATA.blank);
  const at = Math.min(Math.max(share, 0), 1) * (SCALE.length - 1);
  const step = Math.min(Math.floor(at), SCALE.length - 2);
  return SCALE[step].map((low, i) => low + (at - step) * (SCALE[step + 1][i] - low));
}

function bitmap(columns, rows, share, box) {
  const canvas = html("canvas", { width: columns, height: rows });
  const pixels = new ImageData(columns, rows);
  for (let i = 0; i < columns * rows; i++) {
    pixels.data.set([...shade(share(Math.floor(i / columns), i % columns)), 255], 4 * i);
  }
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return svg("image", { href: canvas.toDataURL(), preserveAspectRatio: "none", ...box });
}

function drawHeatmap(holder, chart, { style }) {
  const { values, rows, columns, low, high } = chart;
  const extent = (n) => Math.min(44 * n, Math.max(560, 9 * n), 940);
  const [width, height] = [extent(columns.length), extent(rows.length)];
  const [across, down] = [width / columns.length, height / rows.length];
  const share = (i, j) => ((values[i][j] ?? NaN) - low) / (high - low);
  const cells = bitmap(columns.length, rows.length, share, { class: "cells", width, height });

  // The marks and labels of one side; `at` turns a distance from it, and one along it, into a point.
  const edge = (labels, cell, side, at, turn) =>
    (chart.labelled ? labels : []).flatMap((label, i) => {
      const [marked, middle] = [style.marks(label), (i + 0.5) * cell];
      const transform = `translate(${at(marked ? 18 : 6, middle)}) rotate(${turn})`;
      const font = { dy: "0.33em", "font-size": Math.min(13, 0.95 * cell), "text-anchor": "end" };
      return [
        marked ? mark(style.look(label), at(9, middle), Math.min(5, 0.38 * cell)) : null,
        svg("text", { class: side, transform, ...font }, textOf(label)),
      ];
    });
  const numbers = (chart.numbered ? values : []).flatMap((row, i) =>
    row.map((value, j) => {
      const at = { class: share(i, j) > 0.5 ? "number" : "number light", x: (j + 0.5) * across, y: (i + 0.5) * down + 4 };
      return value === null ? null : svg("text", at, fixed(value, 2));
    }),
  );

  const bar = Math.max(Math.min(220, height), 120);
  const note = (y, text) => svg("text", { x: width + 40, y, "font-size": 12 }, text);
  const picture = svg(
    "svg", { role: "img", "aria-label": `Heat map of the ${chart.title}` },
    cells,
    edge(rows, down, "row", (away, along) => [-away, along], 0),
    edge(columns, across, "col", (away, along) => [along, height + away], -90),
    numbers,
    bitmap(1, 128, (i) => 1 - i / 127, { x: width + 20, width: 14, height: bar }),
    note(10, `${chart.clipped ? "≥ " : ""}${fixed(high)}`),
    note(bar / 2 + 4, fixed((low + high) / 2)),
    note(bar, fixed(low)),
    caption(`translate(${width + 104} ${bar / 2}) rotate(-90)`, chart.title),
  );
  holder.append(html("div", { class: "beside" }, picture, chart.labelled ? legend(style, [...rows, ...columns]) : null));
  const box = picture.getBBox();
  picture.append(
    caption(`translate(${box.x - 12} ${height / 2}) rotate(-90)`, chart.sides[0]),
    caption(`translate(${width / 2} ${box.y + box.height + 18})`, chart.sides[1]),
  );
  fit(picture);

  cells.addEventListener("pointermove", ({ clientX, clientY }) => {
    const area = cells.getBoundingClientRect();
    const pick = (part, n) => Math.min(n - 1, Math.max(0, Math.floor(n * part)));
    const row = pick((clientY - area.top) / area.height, rows.length);
    const column = pick((clientX - area.left) / area.width, columns.length);
    showTip(
      [html("b", {}, describe(rows[row])), numberTable("with", chart.numbers, row, [[column, columns[column]]])],
      { left: clientX, right: clientX, top: clientY + 12 },
    );
  });
  cells.addEventListener("pointerleave", hideTip);
}
