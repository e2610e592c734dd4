// The calls that the page makes. Paths are relative, so the page also works behind a prefix.

const LIST_LENGTH = 10;
const SHELF_LENGTH = 30;

let apiKey = "";

export class KeyNeeded extends Error {}

export function useKey(key) {
  apiKey = key;
}

async function call(method, path, body) {
  const headers = apiKey ? { Authorization: `Bearer ${apiKey}` } : {};
  if (body) headers["Content-Type"] = "application/json";
  const keepalive = method === "DELETE"; // It is sent as the page closes.
  const started = performance.now();
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), keepalive });
  const text = await response.text();
  const milliseconds = performance.now() - started;
  if (response.status === 401) throw new KeyNeeded();
  if (!response.ok) throw new Error(`${method} /${path} answered ${response.status}: ${text}`);
  return { reply: text && JSON.parse(text), milliseconds, request: `${method} /${path}` };
}

async function get(path) {
  return (await call("GET", path)).reply;
}

// A list from the public routes, with a title and categories added to each of its items.
async function titled(pending) {
  const result = await pending;
  const { items } = result.reply;
  const ids = new URLSearchParams(items.map((item) => ["ids", item.item_id]));
  const products = items.length ? await get(`playground/items?${ids}`) : [];
  const known = new Map(products.map((product) => [product.item_id, product]));
  const describe = (item) => ({ title: item.item_id, categories: [], ...item, ...known.get(item.item_id) });
  return { ...result, products: items.map(describe) };
}

export const model = () => get("playground/model");

export const search = (text) => get(`playground/search?${new URLSearchParams({ text })}`);

export async function popular() {
  return (await titled(call("POST", "recommendations", { items: [], k: SHELF_LENGTH }))).products;
}

export const recommendations = (session) =>
  titled(call("GET", `sessions/${session}/recommendations?k=${LIST_LENGTH}`));

export const click = (session, itemId) =>
  titled(call("POST", `sessions/${session}/events?k=${LIST_LENGTH}`, { item_id: itemId }));

export const forget = (session) => call("DELETE", `sessions/${session}`);
