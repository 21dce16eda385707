// The controls, and drawing the page for what they choose.

const MEASURES = Object.keys(DATA.opening).filter(Boolean);
const DRAW = {
  atlas: drawAtlas,
  curves: drawCurves,
  heatmap: drawHeatmap,
  tree: drawTree,
  table: (holder, { header, rows }, { view }) => holder.append(table(header, rows, view)),
};

// Options are numbered, so that no name can be mistaken for "none", which is -1.
function offer(id, names, chosen, none) {
  const select = byId(id);
  if (none) select.append(html("option", { value: -1 }, none));
  select.append(...names.map((name, value) => html("option", { value }, name)));
  select.value = chosen;
  select.parentElement.hidden = select.options.length < 2;
  return select;
}

function choose(name) {
  const index = DATA.views.findIndex((view) => view.name === name);
  if (index < 0) return;
  byId("view").value = index;
  draw();
}

function draw() {
  const measure = MEASURES[byId("measure").value];
  const view = DATA.views[byId("view").value];
  const style = dress(DATA.columns[byId("color").value], DATA.columns[byId("marker").value]);
  const choices = { style, choose, view: view?.name, subset: 1 + Number(byId("subset").value) };
  const [main, { scrollY }] = [document.querySelector("main"), window];
  hideTip();
  main.replaceChildren();
  const sections = [DATA.opening[measure], view?.sections[measure], DATA.closing[measure], DATA.closing[""]];
  for (const { id, title, note, blocks } of sections.flatMap((part) => part ?? [])) {
    const body = html("div");
    main.append(html("section", { id }, title ? html("h2", {}, title) : null, html("p", {}, note), body));
    for (const block of blocks) DRAW[block.kind](body.appendChild(html("div", { class: "block" })), block, choices);
  }
  window.scrollTo(0, scrollY);
}

function find() {
  const node = () => document.querySelector(`#map [data-set="${byId("find").value}"]`);
  if (!node()) {
    byId("subset").value = -1;
    draw();
  }
  node()?.scrollIntoView({ block: "center" });
  node()?.dispatchEvent(new Event("pointerenter"));
}

function start() {
  const views = DATA.views.map((view) => view.name);
  const columns = DATA.columns.map((column) => column.name);
  const mapped = DATA.views.some((view) => view.sections[MEASURES[0]].some(({ id }) => id === "map"));
  byId("menu").textContent = DATA.menu;
  byId("thinned").hidden = views.length === DATA.viewsInAll;
  byId("thinned").textContent =
    `To keep this page light, the ${DATA.menu} menu has ${views.length} of ${DATA.viewsInAll}. The files beside it have all.`;
  const controls = [
    offer("measure", MEASURES, 0),
    offer("view", views, Math.max(0, views.indexOf(DATA.first))),
    offer("color", columns, columns.indexOf(DATA.color), "nothing"),
    offer("marker", columns, columns.indexOf(DATA.marker), "nothing"),
    offer("subset", mapped ? DATA.subsets : [], -1, "all sets"),
  ];
  for (const select of controls) select.addEventListener("change", draw);
  offer("find", mapped ? DATA.labels.map(describe) : [], -1, "a set").addEventListener("change", find);
  draw();
}

start();
