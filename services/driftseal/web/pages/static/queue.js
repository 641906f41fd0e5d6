// The queue's cursor and selection, which outlast a reload, and the notice that it has changed.

const POLL_MILLISECONDS = 15_000;
const boxOf = (row) => row?.querySelector("[name=case]:enabled");
const stampOf = (row) => row.querySelector("[name=seen]")?.value;

// "Select all", and ranges by shift-click.
function setUpSelection(selectAll, boxes, onChange) {
  let lastClicked = 0;
  selectAll?.addEventListener("change", () => {
    for (const box of boxes) box.checked = selectAll.checked;
    onChange();
  });
  boxes.forEach((box, index) => {
    box.addEventListener("click", (event) => {
      if (event.shiftKey) {
        const range = boxes.slice(Math.min(lastClicked, index), Math.max(lastClicked, index));
        for (const other of range) other.checked = box.checked;
      }
      lastClicked = index;
      onChange();
    });
  });
}

// Returns what each of the queue's keys does.
function setUpQueue(form) {
  const rows = all(".row", form);
  const boxes = rows.map(boxOf).filter(Boolean);
  const selectAll = form.querySelector("[data-all]");
  const selected = () => rows.filter((row) => boxOf(row)?.checked);
  const page = location.pathname + location.search;
  let cursor = -1;

  // With nothing selected, an action is for the case under the cursor.
  const targets = () => (selected().length || cursor < 0 ? selected() : [rows[cursor]]);

  function showSelection() {
    if (!selectAll) return;
    const count = selected().length;
    selectAll.checked = count > 0 && count === boxes.length;
    selectAll.indeterminate = count > 0 && !selectAll.checked;
    form.querySelector("[data-count]").textContent = count ? `${count} selected` : "Select all";
    const offers = targets().map((row) => row.dataset.offers);
    for (const button of all("[data-verb]", form)) {
      button.disabled = offers.length > 0 && !offers.join().includes(button.dataset.verb);
    }
  }

  function moveTo(index) {
    rows[cursor]?.classList.remove("current");
    cursor = Math.max(0, Math.min(rows.length - 1, index));
    rows[cursor].classList.add("current");
    rows[cursor].scrollIntoView({ block: "nearest" });
    showSelection();
  }

  function remember() {
    sessionStorage.place = JSON.stringify({
      page,
      cursor,
      id: rows[cursor]?.dataset.case,
      selected: selected().map((row) => row.dataset.case),
      stamps: rows.map(stampOf),
      scroll: scrollY,
    });
  }

  // The cursor stays on its case, or takes the one that moved up into its place.
  function restore(place) {
    const hasActed = document.querySelector(".notice") !== null;
    for (const row of rows) {
      const box = boxOf(row);
      if (box) box.checked = !hasActed && place.selected.includes(row.dataset.case);
      const isChanged = stampOf(row) && !place.stamps.includes(stampOf(row));
      row.classList.toggle("changed", Boolean(isChanged) && !hasActed);
    }
    scrollTo(0, place.scroll);
    const sameCase = rows.findIndex((row) => row.dataset.case === place.id);
    if (place.cursor >= 0) moveTo(sameCase < 0 ? place.cursor : sameCase);
  }

  const place = JSON.parse(sessionStorage.place ?? "{}");
  if (place.page === page) restore(place);
  sessionStorage.queue = location.href;
  showSelection();
  setUpSelection(selectAll, boxes, showSelection);
  addEventListener("pageshow", showSelection);
  addEventListener("pagehide", remember);
  form.addEventListener("formdata", ({ formData }) => {
    formData.delete("case");
    for (const row of targets()) formData.append("case", row.dataset.case);
  });

  const open = () => rows[cursor]?.querySelector("a").click();
  return {
    j: () => moveTo(cursor + 1),
    k: () => moveTo(cursor - 1),
    x: () => boxOf(rows[cursor])?.click(),
    o: open,
    Enter: open,
  };
}

// No row moves until the person asks for it.
function watchQueue(news) {
  async function newsNow() {
    const answer = await fetch(`/queue-stamp${location.search}`).catch(() => null);
    if (answer?.status === 401) return "Your session has ended, so this page may be out of date.";
    if (!answer?.ok) return "Driftseal does not answer, so this page may be out of date.";
    return (await answer.text()) === news.dataset.queueStamp ? "" : "The queue has changed.";
  }

  async function look() {
    if (document.hidden) return;
    const text = await newsNow();
    const words = news.querySelector("span");
    if (words.textContent !== text) words.textContent = text;
    news.querySelector("p").hidden = !text;
  }

  setInterval(look, POLL_MILLISECONDS);
  document.addEventListener("visibilitychange", look);
}
