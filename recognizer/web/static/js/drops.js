// Files and folders that are dropped on the page or chosen in a dialog.
//
// They come as { files, folders }. A folder is { name, files }, where `files` maps paths within it to files.

import { h } from "./dom.js";
import { Problem } from "./api.js";
import { attempt } from "./notices.js";

const isHidden = (path) => /(^|\/)(\.|__MACOSX(\/|$))/.test(path);

const promised = (call) => new Promise(call);

async function* filesIn(directory, prefix = "") {
  const reader = directory.createReader();
  for (let entries; (entries = await promised(reader.readEntries.bind(reader))).length;) {
    for (const entry of entries.filter(({ name }) => !isHidden(name))) {
      if (entry.isDirectory) yield* filesIn(entry, `${prefix}${entry.name}/`);
      else yield [prefix + entry.name, await promised(entry.file.bind(entry))];
    }
  }
}

async function folderOf(directory) {
  const files = new Map();
  try {
    for await (const [path, file] of filesIn(directory)) files.set(path, file);
  } catch {
    throw new Problem(`The folder ${directory.name} cannot be read. Check its permissions, and any links in it.`);
  }
  return { name: directory.name, files };
}

export const allFiles = ({ files, folders }) => [...files, ...folders.flatMap((folder) => [...folder.files.values()])];

/** `handlerAt(element)` gives the function that takes what is dropped on that element. */
export function watchDrops(handlerAt) {
  const mark = (element) => {
    document.querySelector(".dropping")?.classList.remove("dropping");
    element?.classList.add("dropping");
  };
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault(); // or the browser would leave the page to play the file
      mark(type === "dragover" ? (event.target.closest?.("#word-list li") ?? document.querySelector("main")) : null);
      if (type === "drop") accept(event.dataTransfer, handlerAt(event.target));
    });
  }
}

function accept(transfer, handle) {
  // The items can be read only while the event lasts.
  const items = [...transfer.items].filter(({ kind }) => kind === "file");
  const directories = items.map((item) => item.webkitGetAsEntry()).filter((entry) => entry?.isDirectory);
  const files = items.filter((item) => !item.webkitGetAsEntry()?.isDirectory).map((item) => item.getAsFile());
  attempt("drop", async () => {
    const drop = { files, folders: await Promise.all(directories.map(folderOf)) };
    if (!allFiles(drop).length) throw new Problem("That folder is empty. Drop one that holds recordings.");
    await handle(drop);
  });
}

/** Make a button open a dialog for files, or for one folder. `handler()` is asked at the click. */
export function chooseWith(button, handler, { folder = false } = {}) {
  const input = h("input", { type: "file", hidden: "", [folder ? "webkitdirectory" : "multiple"]: "" });
  let handle;
  button.after(input);
  button.onclick = () => {
    handle = handler();
    input.click();
  };
  input.onchange = () => {
    const files = [...input.files];
    input.value = "";
    const drop = folder && files.length ? { files: [], folders: [chosenFolder(files)] } : { files, folders: [] };
    attempt("drop", () => (handle ?? handler())(drop));
  };
}

function chosenFolder(files) {
  const [name] = files[0].webkitRelativePath.split("/");
  const entries = files.map((file) => [file.webkitRelativePath.slice(name.length + 1), file]);
  return { name, files: new Map(entries.filter(([path]) => !isHidden(path))) };
}
