// Each form is sent to the API as JSON. A field named `a.b` goes in as {"a": {"b": …}}.

import { attachmentsIn } from "./attachments.js";
import { draftsIn, dropDrafts } from "./drafts.js";
import { GONE, pause, refresh } from "./live.js";

export function watchForms() {
  document.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(event.target, event.submitter);
  });
  document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
    if (key !== "Enter" || !(ctrlKey || metaKey) || !target.matches("textarea")) return;
    target.form.requestSubmit(target.form.querySelector(`[data-with="${CSS.escape(target.name)}"]`));
  });
  // A field in a closed fold could not show why it is refused.
  document.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
}

// `agreed` holds the key of each consent that the operator has given since pressing the form's button.
async function submit(form, button, agreed = []) {
  const refusal = form.querySelector(".refusal");
  if (form.hasAttribute("aria-busy") || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const drafts = draftsIn(form);
  const busy = form.querySelector("[data-busy]");
  const label = busy?.textContent;
  const progress = form.querySelector(".progress");
  refusal.textContent = "";
  form.setAttribute("aria-busy", "true");
  if (busy) {
    busy.textContent = busy.dataset.busy;
    busy.toggleAttribute("data-keep", true);
  }
  try {
    const body = bodyOf(form);
    checkChoice(form, button, body);
    if (form.elements.agreed) body.agreed = agreed;
    if (form.elements.attachments) body.attachments = await attachmentsIn(form);
    let reply = await ask(form.getAttribute("action"), body);
    while (reply.poll && !reply.url) {
      if (progress && reply.progress && progress.textContent !== reply.progress) progress.textContent = reply.progress;
      reply = await pause(250).then(() => ask(reply.poll));
    }
    dropDrafts(drafts);
    const receipt = form.querySelector("[data-receipt]");
    if (receipt) {
      form.reset();
      receipt.textContent = receipt.dataset.receipt;
    }
    if (reply.poll || reply.instead) location.assign(reply.instead ?? reply.url);
    else await refresh();
    if (!form.isConnected) moveOn(form);
  } catch (error) {
    refusal.replaceChildren(...prose(error.message));
    refusal.classList.toggle("asking", Boolean(error.consent));
    if (error.consent) offer(refusal, error.consent.label, () => submit(form, button, [...agreed, error.consent.key]));
    refusal.scrollIntoView({ block: "nearest" });
  } finally {
    form.removeAttribute("aria-busy");
    if (busy) busy.textContent = label;
    if (progress) progress.textContent = "";
  }
}

const prose = (text) =>
  text.split(/`([^`\n]+)`/).map((part, number) => (number % 2 ? Object.assign(document.createElement("code"), { textContent: part }) : part));

// The question takes the focus, and not its button, so that a second Enter gives no consent.
function offer(refusal, textContent, onclick) {
  refusal.append(Object.assign(document.createElement("button"), { type: "button", textContent, onclick }));
  refusal.tabIndex = -1;
  refusal.focus();
}

// The form has gone, and took the focus with it.
function moveOn(form) {
  if (form.matches("[id^=preview]")) return document.querySelector("#preview button")?.focus();
  const main = document.getElementById("main");
  main.tabIndex = -1;
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

// Neither of two buttons may drop what was typed, or take an empty box for the other's meaning.
function checkChoice(form, button, body) {
  const { with: needed, without: unwanted } = button?.dataset ?? {};
  if (needed && !body[needed]) {
    form.elements[needed].focus();
    throw new Error("Say what should change.");
  }
  if (!needed && form.querySelector("[data-without]") && (!unwanted || body[unwanted])) {
    throw new Error(unwanted ? "You wrote a change. Request it, or clear the box to approve." : "Choose a button.");
  }
}

function bodyOf(form) {
  const body = {};
  for (const field of form.elements) {
    const { name, type, dataset } = field;
    if (!name || type === "file" || (type === "radio" && !field.checked)) continue;
    if (dataset.ifChecked && !document.getElementById(dataset.ifChecked).checked) continue;
    if (dataset.ifChecked && !field.value.trim()) throw new Error("Name the model that your server has.");
    if ("ifChanged" in dataset && field.value === field.defaultValue) continue;
    if ("ifFilled" in dataset && !field.value.trim()) continue;
    const value = type === "checkbox" ? field.checked : "lines" in dataset ? field.value.split("\n") : field.value;
    const [, outer, inner] = name.match(/^([^.]+)(?:\.(.+))?$/s);
    if (inner) {
      const group = (body[outer] ??= Object.create(null));
      group[inner] = inner in group ? `${group[inner]} ${value}` : value; // a verdict, and then its reason
    } else {
      body[outer] = value;
    }
  }
  return body;
}

async function ask(url, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(url, body ? post : {})
    .then((response) => response.json())
    .catch(() => ({ error: GONE }));
  if (reply.error) throw Object.assign(new Error(reply.error), { consent: reply.consent });
  return reply;
}
