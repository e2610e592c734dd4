// The session as the model sees it: a node for each item, an arrow from each click to the next.

import { paintSwatch } from "./products.js";

const PIXELS_PER_NODE = 62;
const MAX_NODES = 10;
const CLEARANCE = 29;
const area = document.querySelector("#graph");

// The longest tail of the session whose items fit in the drawing.
function latestClicks(clicks, room) {
  const start = clicks.findIndex((_, at) => new Set(clicks.slice(at).map((click) => click.item_id)).size <= room);
  return clicks.slice(start);
}

function placeOnEllipse(ids) {
  const centre = { x: area.clientWidth / 2, y: area.clientHeight / 2 };
  return new Map(ids.map((id, at) => {
    const angle = Math.PI * (1 + (2 * at) / ids.length);
    const x = centre.x + (centre.x - 64) * Math.cos(angle);
    const y = centre.y + (centre.y - 76) * Math.sin(angle);
    return [id, { x, y, above: y < centre.y - 1 }];
  }));
}

function stepTowards(from, to) {
  const share = CLEARANCE / Math.hypot(to.x - from.x, to.y - from.y);
  return `${from.x + (to.x - from.x) * share} ${from.y + (to.y - from.y) * share}`;
}

// Curved, so that the arrows there and back do not overlap.
function curve(from, to) {
  if (from === to) {
    const side = from.above ? 1 : -1;
    return `M${from.x - 14} ${from.y + 23 * side} c-20 ${40 * side} 48 ${40 * side} 29 ${2 * side}`;
  }
  const bend = { x: (from.x + to.x) / 2 - (to.y - from.y) / 8, y: (from.y + to.y) / 2 + (to.x - from.x) / 8 };
  return `M${stepTowards(from, bend)} Q${bend.x} ${bend.y} ${stepTowards(to, bend)}`;
}

function edge(from, to, kind) {
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  path.setAttribute("d", curve(from, to));
  path.setAttribute("class", kind);
  return path;
}

function node(product, place, kind) {
  const element = document.createElement("div");
  element.className = `node ${kind}`;
  element.classList.toggle("above", place.above);
  element.title = product.title;
  Object.assign(element.style, { left: `${place.x}px`, top: `${place.y}px` });
  const swatch = Object.assign(document.createElement("span"), { className: "swatch" });
  paintSwatch(swatch, product);
  element.append(swatch, Object.assign(document.createElement("bdi"), { textContent: product.title }));
  return element;
}

// `predicted` is the top recommendation, drawn dashed.
export function drawGraph(allClicks, predicted) {
  const room = Math.min(MAX_NODES, Math.max(2, Math.floor(area.clientWidth / PIXELS_PER_NODE)));
  const clicks = latestClicks(allClicks, room - 1);
  const path = clicks.length && predicted ? [...clicks, predicted] : clicks;
  const products = new Map(path.map((product) => [product.item_id, product]));
  const places = placeOnEllipse([...products.keys()]);

  const clicked = new Set(clicks.map((click) => click.item_id));
  const kindOf = (id) => (id === clicks.at(-1).item_id ? "latest" : clicked.has(id) ? "clicked" : "predicted");
  const nodes = [...products].map(([id, product]) => node(product, places.get(id), kindOf(id)));
  const edges = path.slice(1).map((product, at) =>
    edge(places.get(path[at].item_id), places.get(product.item_id), at + 1 < clicks.length ? "clicked" : "predicted"));

  area.querySelector("#nodes").replaceChildren(...nodes);
  area.querySelector("#edges").replaceChildren(...edges);
  area.querySelector("#hint").hidden = clicks.length > 0;
}
