// Keeps the reader's place in the browser's history, so that Back and a reload return to it:
// the folds that were open, how far each box was scrolled, and the link that was followed.

const BOXES = "#tree, .transcript";

export function setAddress(name, value) {
  const address = new URL(location.href);
  if (value === null) address.searchParams.delete(name);
  else address.searchParams.set(name, value);
  history.replaceState(history.state, "", address);
}

export function keepPlace() {
  restore(history.state);
  if (!history.state) openTarget();
  addEventListener("hashchange", openTarget);
  // Browsers limit how often history may be written, so it is not done on every scroll.
  let due;
  const soon = () => {
    clearTimeout(due);
    due = setTimeout(save, 300);
  };
  for (const type of ["scroll", "toggle"]) document.addEventListener(type, soon, true);
  document.addEventListener("click", ({ target }) => target.closest("a[href]") && save(), true);
}

function save() {
  const byId = (selector, value) => Object.fromEntries([...document.querySelectorAll(selector)].map((each) => [each.id, value(each)]));
  const link = [...document.links].indexOf(document.activeElement);
  history.replaceState({ open: byId("details[id]", (fold) => fold.open), boxes: byId(BOXES, (box) => box.scrollTop), top: scrollY, link }, "");
}

function restore(place) {
  if (!place) return;
  for (const [id, open] of Object.entries(place.open)) document.getElementById(id)?.toggleAttribute("open", open);
  for (const [id, top] of Object.entries(place.boxes)) document.getElementById(id)?.scrollTo(0, top);
  document.links[place.link]?.focus({ preventScroll: true });
  history.scrollRestoration = "manual"; // the browser would measure the page with its folds closed
  scrollTo(0, place.top);
}

// A link opens the fold that it names, or the output of a criterion, a finding or a bug.
// `:target` does not match yet while the page loads.
function openTarget() {
  const target = document.getElementById(new URLSearchParams(`id=${location.hash.slice(1)}`).get("id"));
  if (target?.matches("details")) target.open = true;
  if (target?.matches("li, .record")) for (const fold of target.querySelectorAll(".record > details")) fold.open = true;
}
