
// Marking rows and problems, and downloading the verdicts.

function startReview(bar) {
  const markable = [...document.querySelectorAll("tr[data-verdict]")];
  const buttons = document.getElementById("marks").content;
  const choice = document.querySelector("#rows select");
  const ofChosen = document.getElementById("whole-problem");
  const download = bar.querySelector("button");
  // Yes or no by the id of a table row. It holds none of the data, so the browser may keep it.
  let marks = {};
  let isKept = true;

  function withStorage(action) {
    try {
      action(localStorage);
    } catch {
      isKept = false; // storage is switched off, or the page is shown in a sandbox
    }
  }
  // Another tab may have this page open too.
  const load = () => isKept && withStorage((storage) => (marks = JSON.parse(storage.getItem(bar.dataset.key)) ?? {}));

  function press(place, verdict) {
    for (const button of place.querySelectorAll("button")) {
      button.setAttribute("aria-pressed", button.value === verdict);
    }
  }

  function show() {
    for (const row of markable) {
      const [cell, verdict] = [row.cells[1], marks[row.id] ?? ""];
      if (row.dataset.mark === verdict) continue;
      row.dataset.mark = verdict;
      cell.dataset.key = ["yes", "no", ""].indexOf(verdict);
      press(cell, verdict);
    }
    for (const line of document.querySelectorAll("[data-problem]")) {
      line.classList.toggle("accepted", marks[line.dataset.problem] === "no");
    }
    if (choice) {
      ofChosen.hidden = !choice.value;
      press(ofChosen, marks[choice.value]);
    }
    const counts = ["problem", "row"].flatMap((noun) => {
      const count = Object.keys(marks).filter((id) => id.startsWith(noun)).length;
      return count ? `${number(count)} ${noun}${count > 1 ? "s" : ""}` : [];
    });
    bar.querySelector("output").textContent = `${counts.join(" and ") || "Nothing"} marked`;
    download.disabled = !counts.length;
  }

  for (const place of [...markable.map((row) => row.cells[1]), ...(choice ? [ofChosen] : [])]) {
    place.append(buttons.cloneNode(true));
    place.addEventListener("click", ({ target }) => {
      if (!target.matches("button")) return;
      const id = place === ofChosen ? choice.value : place.parentElement.id;
      load();
      if (marks[id] === target.value) delete marks[id];
      else marks[id] = target.value;
      withStorage((storage) => storage.setItem(bar.dataset.key, JSON.stringify(marks)));
      if (!isKept) onbeforeunload = (event) => event.preventDefault();
      show();
    });
  }

  download.addEventListener("click", () => {
    const marked = markable.filter((row) => row.id in marks);
    const lines = marked.map((row) => JSON.parse(row.dataset.verdict) + marks[row.id]);
    // The byte-order mark tells a spreadsheet that this is UTF-8.
    const text = `\ufeff${[bar.dataset.header, ...lines].join("\r\n")}\r\n`;
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    link.download = "verdicts.csv";
    link.click();
    onbeforeunload = null;
  });

  choice?.addEventListener("change", show);
  addEventListener("storage", () => (load(), show()));
  load();
  show();
}

const bar = document.getElementById("review");
if (bar) startReview(bar);
