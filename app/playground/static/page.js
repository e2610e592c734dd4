// One visitor's session, and the panels that show it.

import { drawGraph } from "./graph.js";
import { productRow, rankedRow } from "./products.js";
import * as service from "./service.js";

const LATENCY_BARS = 24;
const TYPING_PAUSE_MS = 150;
const $ = (selector) => document.querySelector(selector);
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

let visit = newVisit();
let latencies = [];
let queue = Promise.resolve();
let typing;

function newVisit() {
  const [random] = crypto.getRandomValues(new BigUint64Array(1));
  return { session: `playground-${random.toString(36)}`, clicks: [], recommended: [] };
}

// Actions run one after another, so that quick clicks are stored, and drawn, in order.
function act(action) {
  queue = queue.then(action).then(() => showProblem(null), showProblem);
}

function showProblem(error) {
  const keyNeeded = error instanceof service.KeyNeeded;
  $("#key-form").hidden = !keyNeeded;
  $("#problem").hidden = !error || keyNeeded;
  $("#problem").textContent = error ? `The request failed. ${error.message}` : "";
}

function showLatency({ milliseconds, request }) {
  latencies = [...latencies, milliseconds].slice(-LATENCY_BARS);
  $("#latency").textContent = `${milliseconds.toFixed(1)} ms`;
  $("#request").textContent = request;
  $("#latencies").replaceChildren(...latencies.map((each) => {
    const bar = document.createElement("span");
    bar.style.height = `${(100 * each) / Math.max(...latencies)}%`;
    return bar;
  }));
}

function showGraph() {
  drawGraph(visit.clicks, visit.recommended[0]);
}

function showList(result) {
  const previousIds = visit.recommended.map((product) => product.item_id);
  visit.recommended = result.products;
  const rows = result.products.map((product, rank) => rankedRow(product, rank, previousIds, click));
  $("#recommendations").replaceChildren(...rows);
  Object.assign($("#source"), { hidden: false, textContent: `source: ${result.reply.source}` });
  $("#source").title = `Version ${result.reply.model_version}`;
  $("#session-note").textContent = count(visit.clicks.length, "click");
  showGraph();
  showLatency(result);
}

async function showProducts() {
  const text = $("#search").value.trim();
  const products = await (text ? service.search(text) : service.popular());
  $("#shop-note").textContent = text ? `${products.length} shown` : "most popular";
  $("#products").replaceChildren(...products.map((product) => productRow(product, click)));
}

function click(product) {
  act(async () => {
    const result = await service.click(visit.session, product.item_id);
    visit.clicks.push(product);
    showList(result);
  });
}

async function start() {
  const { model, items, device, synthetic } = await service.model();
  $("#model").textContent = `${model} · ${count(items, "item")} · ${device}`;
  $("#synthetic").hidden = !synthetic;
  await showProducts();
  showList(await service.recommendations(visit.session));
}

// Deleting the session also keeps these trial clicks out of later training data.
async function endVisit() {
  const { session, clicks } = visit;
  visit = newVisit();
  if (clicks.length) await service.forget(session);
}

$("#reset").addEventListener("click", () => act(() => endVisit().then(start)));
$("#search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => act(showProducts), TYPING_PAUSE_MS);
});
$("#key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  service.useKey($("#key").value);
  $("#key").value = "";
  act(start);
});
addEventListener("pageshow", () => act(start));
addEventListener("pagehide", endVisit);
new ResizeObserver(showGraph).observe($("#graph"));
