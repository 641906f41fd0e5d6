// A note stays in this tab until the server says that it is saved. It belongs to its own cases.

function draftKey(field) {
  return `draft:${field.dataset.draft}:${new FormData(field.form).getAll("case")}`;
}

function checkNote(field) {
  const length = [...field.value.trim()].length;
  const longest = Number(field.dataset.longest);
  let problem = "";
  if (length > longest) problem = `A note can have ${longest} characters, and this has ${length}.`;
  if (field.required && !length) problem = "A comment needs some text.";
  field.setCustomValidity(problem);
}

function setUpDraft(field) {
  const menu = field.closest("[popover]");

  function show(text) {
    field.value = text ?? "";
    checkNote(field);
  }

  const restore = () => show(sessionStorage.getItem(draftKey(field)));
  field.addEventListener("input", () => sessionStorage.setItem(draftKey(field), field.value));
  field.form.addEventListener("submit", () => {
    if (field.value) sessionStorage.sentDraft = draftKey(field);
  });
  if (!menu) {
    restore();
    return;
  }
  menu.addEventListener("beforetoggle", (event) => (event.newState === "open" ? restore() : show()));
  // It was sent and not saved, as when the session had ended.
  if (sessionStorage.sentDraft === draftKey(field)) {
    menu.showPopover();
    delete sessionStorage.sentDraft;
  }
}

function setUpDrafts() {
  if (document.querySelector("[data-saved-note]")) {
    sessionStorage.removeItem(sessionStorage.sentDraft);
    delete sessionStorage.sentDraft;
  }
  for (const field of all("[data-draft]")) setUpDraft(field);
  for (const field of all("[data-longest]")) field.addEventListener("input", () => checkNote(field));
}
