// Keys, filters and the colour scheme. Every page also works without a script.
// The other scripts are served after this file, as one script.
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

// A key presses the element that names it in data-key. An open menu takes all keys.
function actionFor(key, pageKeys) {
  const menu = document.querySelector(":popover-open");
  const reachable = all("[data-key]").filter((each) => each.closest("[popover], [hidden]") === menu);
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
  part.ariaBusy = true;
  const answer = await fetch(part.dataset.fetch).catch(() => null);
  // It is our own template, which escapes every value. After a failure, the part's link remains.
  if (answer?.ok && !answer.redirected) part.innerHTML = await answer.text();
  part.ariaBusy = false;
}

addEventListener("DOMContentLoaded", () => {
  const queue = document.querySelector("form.queue");
  setUpKeys(queue ? setUpQueue(queue) : {});
  setUpDrafts();
  for (const news of all("[data-queue-stamp]")) watchQueue(news);
  for (const lanes of all("[data-cells]")) setUpLanes(lanes);
  document.querySelector("[data-sign-out]")?.addEventListener("submit", () => sessionStorage.clear());
  document.querySelector("[data-theme]")?.addEventListener("click", switchScheme);
  for (const form of all(".filters")) setUpFilters(form);
  for (const link of all("[data-queue]")) link.href = sessionStorage.queue ?? link.href;
  for (const part of all("[data-fetch]")) loadPart(part);
});
