// The heat map: one pixel a pair, scaled up, between labels.

// Viridis, at nine even steps.
const SCALE = [
  [68, 1, 84], [71, 45, 123], [59, 82, 139], [44, 114, 142], [33, 145, 140],
  [40, 174, 128], [94, 201, 98], [173, 220, 48], [253, 231, 37],
];

function shade(share) {
  if (Number.isNaN(share)) return [230, 230, 230];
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

function drawHeatmap(holder, layer, style) {
  const { order } = layer;
  const n = order.length;
  const [low, high, clipped] = layer.range;
  const side = Math.min(44 * n, Math.max(560, 9 * n), 940);
  const cell = side / n;
  const font = Math.min(13, 0.95 * cell);
  const share = (i, j) =>
    i === j ? NaN : (entry(layer, "shown", order[i], order[j]) - low) / (high - low);
  const cells = bitmap(n, n, share, { class: "cells", width: side, height: side });

  const edges = order.flatMap((row, i) => {
    const set = layer.sets[row];
    const middle = (i + 0.5) * cell;
    const radius = Math.min(5, 0.38 * cell);
    const label = (transform) =>
      svg("text", { transform, dy: "0.33em", "font-size": font, "text-anchor": "end" }, DATA.labels[set]);
    const parts = [mark(style.look(set), [-9, middle], radius), mark(style.look(set), [middle, side + 9], radius)];
    if (font < 4) return parts;
    return [...parts, label(`translate(-18 ${middle})`), label(`translate(${middle} ${side + 18}) rotate(-90)`)];
  });

  const height = Math.max(Math.min(220, side), 120);
  const note = (y, text) => svg("text", { x: side + 40, y, "font-size": 12 }, text);
  const picture = svg(
    "svg", { role: "img", "aria-label": `Heat map of the ${DATA.title}` },
    cells,
    edges,
    bitmap(1, 128, (i) => 1 - i / 127, { x: side + 20, width: 14, height }),
    note(10, `${clipped ? "≥ " : ""}${fixed(high)}`),
    note(height / 2 + 4, fixed((low + high) / 2)),
    note(height, fixed(low)),
  );
  holder.replaceChildren(picture);
  const box = picture.getBBox();
  picture.setAttribute("viewBox", [box.x, box.y, box.width, box.height].join(" "));
  picture.style.maxWidth = `${box.width}px`;

  cells.addEventListener("pointermove", ({ clientX, clientY }) => {
    const area = cells.getBoundingClientRect();
    const pick = (part) => order[Math.min(n - 1, Math.max(0, Math.floor(n * part)))];
    const row = pick((clientY - area.top) / area.height);
    const column = pick((clientX - area.left) / area.width);
    showTip(
      [html("b", {}, describe(layer.sets[row])), scoreTable(layer, row, [column], "with")],
      { left: clientX, right: clientX, top: clientY + 12 },
    );
  });
  cells.addEventListener("pointerleave", hideTip);
}
