// How a product looks. Catalogue text reaches the page through textContent alone.

const template = document.querySelector("#product");

// Products of one category share a colour.
export function paintSwatch(swatch, product) {
  const name = product.categories[0] ?? product.item_id;
  const hue = [...name].reduce((hash, letter) => (hash * 137 + letter.codePointAt(0)) % 359, 0);
  swatch.style.setProperty("--hue", hue);
  swatch.textContent = product.title.split(/\s+/, 2).map((word) => [...word][0] ?? "").join("");
}

export function productRow(product, onClick) {
  const row = template.content.firstElementChild.cloneNode(true);
  const button = row.querySelector("button");
  button.title = product.title;
  button.dataset.itemId = product.item_id;
  button.addEventListener("click", () => onClick(product));
  paintSwatch(row.querySelector(".swatch"), product);
  row.querySelector(".title").textContent = product.title;
  row.querySelector(".detail").textContent = [product.item_id, ...product.categories].join(" · ");
  return row;
}

// Adds the score, and how far the product has moved since the previous list.
export function rankedRow(product, rank, previousIds, onClick) {
  const row = productRow(product, onClick);
  row.querySelector(".score").textContent = product.score.toFixed(2);
  if (previousIds.length) {
    const before = previousIds.indexOf(product.item_id);
    const move = row.querySelector(".move");
    if (before < 0) move.textContent = "new";
    else if (before !== rank) move.textContent = `${before > rank ? "▲" : "▼"} ${Math.abs(before - rank)}`;
    move.classList.toggle("down", before >= 0 && before < rank);
  }
  return row;
}
