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

function caption(transform, words) {
  return svg("text", { transform, "font-size": 13, "text-anchor": "middle" }, words);
}

function mark({ color, shape }, [x, y], radius) {
  const corners = DATA.outlines[shape].map(([dx, dy]) => [x + radius * dx, y - radius * dy]);
  return svg("polygon", { class: "mark", points: corners.join(" "), fill: color });
}

// Rows whose first cell is `chosen` stand out.
function table(header, rows, chosen) {
  const line = (tag, cells) =>
    html("tr", cells[0] === chosen ? { class: "chosen" } : {}, cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, html("thead", {}, line("th", header)), html("tbody", {}, rows.map((cells) => line("td", cells))));
}

// Cut a picture's frame to what it holds, which can be measured only once it is in the page.
function fit(picture) {
  const box = picture.getBBox();
  picture.setAttribute("viewBox", [box.x, box.y, box.width, box.height].join(" "));
  picture.style.maxWidth = `${box.width}px`;
}

const fixed = (value, digits = 3) => (Number.isFinite(value) ? value.toFixed(digits) : "-");

// Round values between two, each with its text.
function scaleTicks(low, high) {
  const step = [0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5].find((s) => (high - low) / s <= 8) ?? (high - low) / 4;
  const ticks = [];
  for (let tick = Math.ceil(low / step); tick * step <= high; tick++) ticks.push([tick * step, fixed(tick * step, step < 0.01 ? 3 : 2)]);
  return ticks;
}

// The number of each set, by its label.
const SETS = new Map(DATA.labels.map((label, set) => [label, set]));
const textOf = (label) => DATA.texts[SETS.get(label)] ?? label;
const describe = (label) => [textOf(label), DATA.names[SETS.get(label)]].filter(Boolean).join(" · ");

// A table of all the numbers of some cells of a row, given as [column, its label].
function numberTable(heading, numbers, row, cells) {
  const texts = (column) => Object.entries(numbers).map(([name, values]) => fixed(values[row][column], name.endsWith("error") ? 4 : 3));
  const line = ([column, label]) => [describe(label), ...texts(column)];
  return table([heading, ...Object.keys(numbers)], cells.map(line));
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
