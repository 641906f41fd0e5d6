// Keys, selection and the colour scheme. Every page also works without this script.
"use strict";

const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
if (localStorage.scheme) root.dataset.scheme = localStorage.scheme;

function switchScheme() {
  const dark = root.dataset.scheme ? root.dataset.scheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.scheme = root.dataset.scheme = dark ? "light" : "dark";
}

function setUpQueue(form) {
  const rows = all(".row", form);
  const boxes = all("[name=case]", form);
  const everything = form.querySelector("[data-all]");
  const chosen = () => boxes.filter((box) => box.checked).length;
  let at = -1;
  let anchor = 0;

  function move(to) {
    rows[at]?.classList.remove("current");
    at = Math.max(0, Math.min(rows.length - 1, to));
    rows[at].classList.add("current");
    rows[at].scrollIntoView({ block: "nearest" });
    sessionStorage.place = JSON.stringify({ page: location.href, at, id: rows[at].dataset.case });
  }

  function count() {
    everything.checked = chosen() === boxes.length;
    everything.indeterminate = chosen() > 0 && !everything.checked;
    form.querySelector("[data-count]").textContent = chosen() ? `${chosen()} selected` : "Select all";
  }

  // After an action the cursor stays on its case, or takes the one that moved up into its place.
  const place = JSON.parse(sessionStorage.place ?? "{}");
  if (place.page === location.href) {
    const same = rows.findIndex((row) => row.dataset.case === place.id);
    move(same < 0 ? place.at : same);
  }
  sessionStorage.queue = location.href;

  everything?.addEventListener("change", () => {
    for (const box of boxes) box.checked = everything.checked;
    count();
  });
  boxes.forEach((box, index) =>
    box.addEventListener("click", (event) => {
      const range = event.shiftKey ? boxes.slice(Math.min(anchor, index), Math.max(anchor, index)) : [];
      for (const other of range) other.checked = box.checked;
      anchor = index;
      count();
    }),
  );
  form.addEventListener("submit", () => {
    if (!chosen() && boxes[at]) boxes[at].checked = true;
  });
  const open = () => rows[at]?.querySelector("a").click();
  return { j: () => move(at + 1), k: () => move(at - 1), x: () => boxes[at]?.click(), o: open, Enter: open };
}

function listen(keys) {
  addEventListener("keydown", (event) => {
    const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
    if (typing && event.key === "Escape") event.target.blur();
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter" && event.target.matches("a, button")) return;
    const menu = document.querySelector(":popover-open");
    const target = all("[data-key]").find((each) => each.dataset.key === event.key && each.closest("[popover]") === menu);
    const press = target && (() => (target.matches("input") ? target.focus() : target.click()));
    const action = press ?? (menu ? undefined : keys[event.key]);
    if (action) {
      event.preventDefault();
      action();
    }
  });
}

addEventListener("DOMContentLoaded", () => {
  const queue = document.querySelector("form.queue");
  listen(queue ? setUpQueue(queue) : {});
  document.querySelector("[data-theme]")?.addEventListener("click", switchScheme);
  for (const menu of all(".filters select")) menu.addEventListener("change", () => menu.form.requestSubmit());
  for (const form of all(".filters")) {
    form.addEventListener("formdata", ({ formData }) => {
      for (const [name, value] of [...formData]) if (!value) formData.delete(name);
    });
  }
  for (const link of all("[data-queue]")) link.href = sessionStorage.queue ?? link.href;
  for (const part of all("[data-fetch]")) {
    fetch(part.dataset.fetch).then(async (answer) => {
      if (answer.ok) part.innerHTML = await answer.text(); // our own template, which escapes every value
    });
  }
});
