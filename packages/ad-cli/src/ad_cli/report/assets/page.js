// Sorting and searching. The rows are already in the page, and only ever moved or hidden.
"use strict";

const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });

// Without case or accents, and 48200 finds 48,200.
const fold = (text) =>
  text.normalize("NFD").replace(/\p{M}/gu, "").replace(/(\d),(?=\d{3})/g, "$1").toLowerCase();

function compare(a, b, sign) {
  const [x, y] = [a, b].map((cell) => cell.dataset.key);
  if (x !== undefined && y !== undefined) return sign * (x - y);
  // In either direction: numbers, then words, then gaps.
  const kind = (cell) => ("key" in cell.dataset ? 0 : cell.textContent ? 1 : 2);
  return kind(a) - kind(b) || sign * collator.compare(a.textContent, b.textContent);
}

function makeSortable(table, rows) {
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => {
    header.addEventListener("click", () => {
      const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const sorted = [...rows].sort((a, b) => compare(a.cells[column], b.cells[column], sign));
      table.tBodies[0].append(...sorted);
    });
  });
}

function makeSearchable(tools, rows) {
  const [input, output] = tools.children;
  const texts = rows.map((row) => fold([...row.cells].map((cell) => cell.textContent).join("\n")));
  const search = () => {
    const words = fold(input.value).split(/\s+/).filter(Boolean);
    rows.forEach((row, at) => (row.hidden = !words.every((word) => texts[at].includes(word))));
    const shown = rows.filter((row) => !row.hidden).length;
    output.textContent = words.length ? `${shown} of ${rows.length} match` : "";
  };
  input.addEventListener("input", search);
  // A chart may link to a row that the search has hidden.
  for (const link of document.querySelectorAll("svg a")) {
    link.addEventListener("click", () => {
      if (!input.value) return;
      input.value = "";
      search();
    });
  }
  tools.hidden = false;
}

for (const listing of document.querySelectorAll(".listing")) {
  const table = listing.querySelector("table");
  const rows = [...table.tBodies[0].rows];
  const tools = listing.querySelector(".tools");
  makeSortable(table, rows);
  if (tools) makeSearchable(tools, rows);
}
