// Keys, selection and the colour scheme. Every page also works without this script.
"use strict";

const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Before the page is drawn, so that it does not flash in the other scheme.
if (localStorage.scheme) root.dataset.scheme = localStorage.scheme;

function isDark() {
  if (root.dataset.scheme) return root.dataset.scheme === "dark";
  return matchMedia("(prefers-color-scheme: dark)").matches;
}

function switchScheme() {
  root.dataset.scheme = isDark() ? "light" : "dark";
  localStorage.scheme = root.dataset.scheme;
}

// "Select all", the count beside it, and ranges by shift-click.
function setUpSelection(form, boxes) {
  const selectAll = form.querySelector("[data-all]");
  let lastClicked = 0;

  function showCount() {
    const count = boxes.filter((box) => box.checked).length;
    selectAll.checked = count === boxes.length;
    selectAll.indeterminate = count > 0 && !selectAll.checked;
    form.querySelector("[data-count]").textContent = count ? `${count} selected` : "Select all";
  }

  selectAll?.addEventListener("change", () => {
    for (const box of boxes) box.checked = selectAll.checked;
    showCount();
  });
  boxes.forEach((box, index) => {
    box.addEventListener("click", (event) => {
      if (event.shiftKey) {
        const range = boxes.slice(Math.min(lastClicked, index), Math.max(lastClicked, index));
        for (const other of range) other.checked = box.checked;
      }
      lastClicked = index;
      showCount();
    });
  });
}

// Returns what each of the queue's keys does.
function setUpQueue(form) {
  const rows = all(".row", form);
  const boxes = all("[name=case]", form);
  let cursor = -1;

  function moveTo(index) {
    rows[cursor]?.classList.remove("current");
    cursor = Math.max(0, Math.min(rows.length - 1, index));
    const row = rows[cursor];
    row.classList.add("current");
    row.scrollIntoView({ block: "nearest" });
    const place = { page: location.href, index: cursor, id: row.dataset.case };
    sessionStorage.cursor = JSON.stringify(place);
  }

  // After an action the cursor stays on its case, or takes the one that moved up into its place.
  const saved = JSON.parse(sessionStorage.cursor ?? "{}");
  if (saved.page === location.href) {
    const sameCase = rows.findIndex((row) => row.dataset.case === saved.id);
    moveTo(sameCase < 0 ? saved.index : sameCase);
  }
  sessionStorage.queue = location.href;

  setUpSelection(form, boxes);
  // With nothing selected, an action is for the case under the cursor.
  form.addEventListener("submit", () => {
    const hasSelection = boxes.some((box) => box.checked);
    if (!hasSelection && boxes[cursor]) boxes[cursor].checked = true;
  });

  const open = () => rows[cursor]?.querySelector("a").click();
  return {
    j: () => moveTo(cursor + 1),
    k: () => moveTo(cursor - 1),
    x: () => boxes[cursor]?.click(),
    o: open,
    Enter: open,
  };
}

// A key presses the element that names it in data-key. An open menu takes all keys.
function actionFor(key, pageKeys) {
  const menu = document.querySelector(":popover-open");
  const reachable = all("[data-key]").filter((each) => each.closest("[popover]") === menu);
  const target = reachable.find((each) => each.dataset.key === key);
  if (target?.matches("input")) return () => target.focus();
  if (target) return () => target.click();
  return menu ? undefined : pageKeys[key];
}

function setUpKeys(pageKeys) {
  addEventListener("keydown", (event) => {
    const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
    if (typing && event.key === "Escape") event.target.blur();
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter" && event.target.matches("a, button")) return;
    const action = actionFor(event.key, pageKeys);
    if (action) {
      event.preventDefault();
      action();
    }
  });
}

// A menu applies at once, and empty filters stay out of the address.
function setUpFilters(form) {
  for (const menu of all("select", form)) {
    menu.addEventListener("change", () => form.requestSubmit());
  }
  form.addEventListener("formdata", ({ formData }) => {
    for (const [name, value] of [...formData]) {
      if (!value) formData.delete(name);
    }
  });
}

async function loadPart(part) {
  const answer = await fetch(part.dataset.fetch);
  // It is our own template, which escapes every value.
  if (answer.ok) part.innerHTML = await answer.text();
}

addEventListener("DOMContentLoaded", () => {
  const queue = document.querySelector("form.queue");
  setUpKeys(queue ? setUpQueue(queue) : {});
  document.querySelector("[data-theme]")?.addEventListener("click", switchScheme);
  for (const form of all(".filters")) setUpFilters(form);
  for (const link of all("[data-queue]")) link.href = sessionStorage.queue ?? link.href;
  for (const part of all("[data-fetch]")) loadPart(part);
});
