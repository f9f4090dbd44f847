// The files that go with a brief: chosen, or dropped anywhere on its form.

const chosen = new WeakMap(); // from a form's box to its files, which are read at once, since they may be moved later

export function watchAttachments() {
  const boxOf = (target) => target.closest?.("form")?.querySelector(".attachments");
  document.addEventListener("change", ({ target }) => {
    if (target.type !== "file") return;
    add(boxOf(target), [...target.files]);
    target.value = "";
  });
  for (const type of ["dragover", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault(); // or a file that misses the form would replace the page
      const box = boxOf(event.target);
      if (!box) event.dataTransfer.dropEffect = "none";
      box?.classList.toggle("over", type === "dragover");
      if (box && type === "drop") add(box, [...event.dataTransfer.files]);
    });
  }
  document.addEventListener("dragleave", ({ target }) => boxOf(target)?.classList.remove("over"));
}

export const attachmentsIn = (form) =>
  Promise.all((chosen.get(form.querySelector(".attachments")) ?? []).map(async ({ name, data }) => ({ name, data: await data })));

function add(box, files) {
  const refusal = box.closest("form").querySelector(".refusal");
  const { mostFiles, totalMb } = box.dataset;
  const kept = chosen.get(box) ?? [];
  const all = [...kept, ...files];
  refusal.textContent = "";
  if (all.length > mostFiles || all.reduce((sum, { size }) => sum + size, 0) > totalMb * 2 ** 20) {
    refusal.textContent = `A run takes at most ${mostFiles} files, of ${totalMb} MB together. Attach samples of the largest.`;
    return;
  }
  const added = files.map((file) => ({ name: file.name, size: file.size, data: base64Of(file) }));
  show(box, [...kept, ...added]);
  for (const file of added) {
    file.data.catch(() => {
      refusal.textContent = `${file.name} cannot be read. If it is a folder, attach the files in it.`;
      show(box, chosen.get(box).filter((other) => other !== file));
    });
  }
}

function show(box, files) {
  chosen.set(box, files);
  box.querySelector("ul").replaceChildren(...files.map((file) => {
    const item = document.createElement("li");
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: "×", ariaLabel: `Remove ${file.name}` });
    button.onclick = () => {
      show(box, files.filter((other) => other !== file));
      box.querySelector("input").focus();
    };
    item.append(file.name, button);
    return item;
  }));
}

function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onerror: reject });
    reader.onload = () => resolve(reader.result.split(";base64,")[1] ?? "");
    reader.readAsDataURL(file);
  });
}
