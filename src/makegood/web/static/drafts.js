// What is typed and not yet sent outlives a reload, a closed tab and a restart of the server.

const FIELDS = "#brief, [data-draft] textarea[id]";
const nameOf = (field) => `draft:${field.closest("[data-draft]")?.dataset.draft ?? ""}:${field.id}`;

function storing(act) {
  try {
    act(localStorage);
  } catch {
    // Storage is full or turned off, and the text is still in its box.
  }
}

export function watchDrafts() {
  document.addEventListener("input", ({ target }) => {
    if (!target.matches(FIELDS)) return;
    const edited = target.value !== target.defaultValue;
    storing((store) => (edited ? store.setItem(nameOf(target), target.value) : store.removeItem(nameOf(target))));
  });
}

export function restoreDrafts() {
  for (const field of document.querySelectorAll(FIELDS)) {
    if (field.value !== field.defaultValue) continue;
    storing((store) => {
      const draft = store.getItem(nameOf(field));
      if (draft !== null && draft !== field.value) field.value = draft;
    });
  }
}

export function dropDrafts(fields) {
  for (const name of fields) storing((store) => store.removeItem(name));
}

export const draftsIn = (form) => [...form.querySelectorAll(FIELDS)].map(nameOf);
