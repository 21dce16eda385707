"use strict";
// The data, and the few ways in which anything gets into the page. Strings become text nodes.

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child !== null));
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function segment([x1, y1], [x2, y2], attributes) {
  return svg("line", { x1, y1, x2, y2, ...attributes });
}

function mark({ color, shape }, [x, y], radius) {
  const corners = DATA.outlines[shape].map(([dx, dy]) => [x + radius * dx, y - radius * dy]);
  return svg("polygon", { class: "mark", points: corners.join(" "), fill: color });
}

function tableParts(headings, rows) {
  const line = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return [
    html("thead", {}, line("th", headings)),
    html("tbody", {}, rows.map((cells) => line("td", cells))),
  ];
}

const fixed = (value, digits = 3) => (Number.isFinite(value) ? value.toFixed(digits) : "–");
const percent = (value) => (Number.isFinite(value) ? `${(100 * value).toFixed(0)}%` : "–");

// One entry of a layer's "scores", "chance" or "shown" matrix, each packed as base64 float32.
function entry(layer, name, row, column) {
  if (name === "shown" && !DATA.adjusted) name = "scores";
  if (typeof layer[name] === "string") {
    layer[name] = new DataView(Uint8Array.from(atob(layer[name]), (c) => c.charCodeAt(0)).buffer);
  }
  return layer[name].getFloat32(4 * (row * layer.sets.length + column), true);
}

function describe(set) {
  return DATA.names[set] ? `${DATA.labels[set]} · ${DATA.names[set]}` : DATA.labels[set];
}

// A table of one set's scores with some others, beside the chance level.
function scoreTable(layer, row, others, heading) {
  const columns = [["score", "scores"]];
  if (layer.chance) columns.push(["chance", "chance"]);
  if (DATA.adjusted) columns.push(["adjusted", "shown"]);
  const rows = others.map((other) => [
    describe(layer.sets[other]),
    ...columns.map(([, name]) => fixed(entry(layer, name, row, other))),
  ]);
  return html("table", {}, tableParts([heading, ...columns.map(([title]) => title)], rows));
}

// Show the tip beside a rectangle of the window, on the side that has room.
function showTip(content, { left, right, top }) {
  const tip = byId("tip");
  tip.replaceChildren(...content);
  tip.hidden = false;
  tip.style.left = "0";
  const { clientWidth, clientHeight } = document.documentElement;
  const x = right + 16 + tip.offsetWidth < clientWidth ? right + 16 : left - 16 - tip.offsetWidth;
  tip.style.left = `${Math.max(4, x)}px`;
  tip.style.top = `${Math.max(4, Math.min(top, clientHeight - tip.offsetHeight - 4))}px`;
}

function hideTip() {
  byId("tip").hidden = true;
}
