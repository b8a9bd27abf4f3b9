// Sorting, searching and choosing a problem. The rows are in the page, and only moved or hidden.
"use strict";

const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });
const number = (count) => count.toLocaleString("en");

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
      table.parentElement.scrollTop = 0;
    });
  });
}

// A column's name is found only whole, so that "y" is not found in "years". Other words are found
// from their start, and digits anywhere.
function pattern(word, names) {
  const literal = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  if (names.has(word)) return new RegExp(`(?<![\\p{L}\\d_])${literal}(?![\\p{L}\\d_])`, "u");
  return new RegExp(/^\p{Ll}/u.test(word) ? `(?<!\\p{Ll})${literal}` : literal, "u");
}

// The words must meet in one finding, so "depth high" is not found in "depth is low; x is high".
function matches({ findings, values }, patterns) {
  const left = patterns.filter((each) => !each.test(values));
  return !left.length || findings.some((text) => left.every((each) => each.test(text)));
}

function textsOf(row) {
  const reason = row.querySelector(".reason");
  const cells = [...row.querySelectorAll("td:not(.reason, .verdict)")];
  return {
    findings: [...(reason.children.length ? reason.children : [reason])].map((p) => fold(p.textContent)),
    values: fold(cells.map((cell) => cell.textContent).join("\n")),
  };
}

function makeFilterable(listing, rows) {
  const [input, choice, output] = ["input", "select", "output"].map((tag) => listing.querySelector(tag));
  const names = new Set([...document.querySelectorAll("#columns td:first-child, th.given")].map((cell) => fold(cell.textContent)));
  let texts;
  const filter = () => {
    const patterns = fold(input.value).split(/\s+/).filter(Boolean).map((word) => pattern(word, names));
    const problem = choice?.value && document.getElementById(choice.value);
    if (patterns.length) texts ??= rows.map(textsOf);
    for (const line of listing.querySelectorAll("[data-problem]")) {
      line.classList.toggle("chosen", line.dataset.problem === choice?.value);
    }
    const own = new Set(rows.filter((row) => !problem || row.querySelector(".chosen")));
    rows.forEach((row, at) => {
      row.hidden = !own.has(row) || (patterns.length > 0 && !matches(texts[at], patterns));
    });
    const shown = rows.filter((row) => !row.hidden).length;
    const total = problem && Number(problem.querySelector(".number").dataset.key);
    if (patterns.length) output.textContent = `${number(shown)} of ${number(own.size)} match`;
    else if (!problem) output.textContent = "";
    else if (shown < total) output.textContent = `${number(shown)} of its ${number(total)} rows are listed`;
    else output.textContent = shown === 1 ? "its one row" : `all its ${number(shown)} rows`;
    listing.querySelector(".scroll").scrollTop = 0;
  };
  input.addEventListener("input", filter);
  choice?.addEventListener("change", filter);

  for (const link of document.querySelectorAll("a[href^='#']")) {
    if (!listing.contains(document.getElementById(link.getAttribute("href").slice(1)))) continue;
    const problem = link.closest("#problems tr");
    // Without scripts, a problem leads to its first row.
    if (problem) link.setAttribute("href", "#unusual");
    link.addEventListener("click", () => {
      input.value = "";
      if (problem) choice.value = problem.id;
      (problem ? choice : input).dispatchEvent(new Event(problem ? "change" : "input"));
    });
  }
}

document.documentElement.classList.add("scripted");
for (const listing of document.querySelectorAll(".listing")) {
  const table = listing.querySelector("table");
  const rows = [...table.tBodies[0].rows];
  makeSortable(table, rows);
  if (listing.querySelector(".tools")) makeFilterable(listing, rows);
}
