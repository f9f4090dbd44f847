import { watchAttachments } from "./attachments.js";
import { restoreDrafts, watchDrafts } from "./drafts.js";
import { watchForms } from "./forms.js";
import { follow, refresh, stayLive } from "./live.js";
import { keepPlace, setAddress } from "./place.js";

// The cookie holds the token from now on, so the address can be copied without it.
setAddress("token", null);

const chosen = document.querySelector(".tree [aria-current]");
if (chosen) {
  const tree = chosen.closest(".tree");
  const shown = Math.min(tree.clientHeight, innerHeight - tree.getBoundingClientRect().top);
  if (chosen.offsetTop + chosen.offsetHeight > shown) tree.scrollTop = chosen.offsetTop - shown / 2;
}

// A unit's page shows whoever speaks now, until the reader takes hold of one transcript.
for (const type of ["wheel", "pointerdown", "keydown"]) {
  document.addEventListener(type, ({ target }) => {
    const job = target.closest?.("[data-job]")?.dataset.job;
    if (job && !new URLSearchParams(location.search).has("job")) setAddress("job", job);
  }, { passive: true });
}

// The rest of the form depends on such a field, so the server draws it again.
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-in-address]")) return;
  setAddress(target.name, target.value);
  refresh();
});

document.addEventListener("click", ({ target }) => {
  const field = target.dataset.focus && document.querySelector(target.dataset.focus);
  if (field) (field.type === "hidden" ? field.form.querySelector("button") : field).focus();
});

restoreDrafts();
watchDrafts();
watchForms();
watchAttachments();
follow();
keepPlace();
stayLive();
