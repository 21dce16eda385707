// The controls, and drawing the page for what they choose.

// Options are numbered, so that no name can be mistaken for "none", which is -1.
function offer(id, names, chosen, none) {
  const select = byId(id);
  if (none) select.append(html("option", { value: -1 }, none));
  select.append(...names.map((name, value) => html("option", { value }, name)));
  select.value = chosen;
  select.parentElement.hidden = select.options.length < 2;
  return select;
}

function summary(layer) {
  const { score, chance, adjusted } = layer.means;
  const count = (number) => number.toLocaleString("en");
  let text =
    `${count(layer.sets.length)} sets of ${count(layer.samples)} samples, of rank ` +
    `${rankRange(layer)}${layer.name && ` at ${layer.name}`}. ` +
    `The mean ${DATA.rawTitle} is ${fixed(score)}.`;
  if (layer.chance) {
    text +=
      ` Unrelated data would score ${fixed(chance)};` +
      ` adjusted for that, the mean is ${fixed(adjusted)}.`;
  }
  return DATA.adjusted ? `${text} The figures show the ${DATA.title}.` : text;
}

function draw() {
  const layer = DATA.layers[byId("layer").value];
  const color = DATA.columns[byId("color").value];
  const style = dress(color, DATA.columns[byId("marker").value]);
  const mapOf = (of) => of.submaps[byId("subset").value] ?? of.map;
  hideTip();

  byId("summary").textContent = summary(layer);
  for (const note of document.querySelectorAll(".at")) note.textContent = layer.name && ` at ${layer.name}`;
  drawMap(byId("map"), layer, mapOf(layer), style);
  drawLegend(byId("legend"), style, mapOf(layer).rows?.map((row) => layer.sets[row]) ?? layer.sets);

  const stack = DATA.layers.filter((other) => other.stack === layer.stack);
  byId("ends-section").hidden = stack.length < 2;
  byId("ends").replaceChildren();
  for (const end of stack.length < 2 ? [] : [stack[0], stack.at(-1)]) {
    const holder = html("div");
    byId("ends").append(html("figure", {}, html("figcaption", {}, end.name), holder));
    drawMap(holder, end, mapOf(end), style);
  }

  drawLayerScores(byId("layer-scores"), layer, (index) => {
    byId("layer").value = index;
    draw();
  });
  drawExplained(byId("explained"), layer);
  drawLayerTable(byId("layer-table"), layer);
  drawHeatmap(byId("heatmap"), layer, style);
}

function find() {
  const node = () => byId("map").querySelector(`[data-set="${byId("find").value}"]`);
  if (!node()) {
    byId("subset").value = -1;
    draw();
  }
  node()?.scrollIntoView({ block: "center" });
  node()?.dispatchEvent(new Event("pointerenter"));
}

function start() {
  const { layers } = DATA;
  const columns = DATA.columns.map((column) => column.name);
  const top = layers.findLastIndex((layer) => layer.stack === layers[0].stack);
  const controls = [
    offer("layer", layers.map((layer) => layer.name), top),
    offer("color", columns, columns.indexOf(DATA.color), "nothing"),
    offer("marker", columns, columns.indexOf(DATA.marker), "nothing"),
    offer("subset", DATA.subsets.map(({ column, value }) => `${column}: ${value}`), -1, "all sets"),
  ];
  for (const select of controls) select.addEventListener("change", draw);
  offer("find", DATA.labels.map((_, set) => describe(set)), -1, "a set").addEventListener("change", find);

  byId("layers-section").hidden = byId("table-section").hidden = layers.length < 2;
  byId("explained-section").hidden = !columns.length;
  byId("chance-note").hidden = !layers[0].chance;
  draw();
}

start();
