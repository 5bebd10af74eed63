// Files on their way to the server and back.

import { account, report } from "./account.js";
import { failure, request, sessionPath } from "./api.js";
import { element } from "./dom.js";

const megabytes = (bytes) => `${(bytes / 1e6).toLocaleString("en", { maximumSignificantDigits: 3 })} MB`;

function upload(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    const message = `"${file.name}" could not be read. It may be a folder, or have been changed.`;
    reader.onload = () => resolve({ name: file.name, data: reader.result.split(",").at(-1) });
    reader.onerror = () => reject(failure({ code: "unreadable", message }));
    reader.readAsDataURL(file);
  });
}

/** Checks the size first, since a browser may report a refused upload as a broken connection. */
export async function uploads(files) {
  const [size, limit] = [files.reduce((sum, file) => sum + file.size, 0), account.maxBodyBytes * 0.75];
  if (size <= limit) return Promise.all(files.map(upload));
  const message = `These files are ${megabytes(size)}, and a message can hold ${megabytes(limit)}.`;
  throw failure({ code: "too_large", message });
}

/** A link could not carry the key. */
async function download(session, file) {
  const path = `${sessionPath(session)}/files/${file.id}`;
  const bytes = file instanceof File ? file : await (await request("GET", path)).blob();
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  element("a", { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function explain(error) {
  if (error.code === "not_found") error.message = "A file can be downloaded once its turn is saved.";
  report(error);
}

export function fileList(session, files) {
  const item = (file) => {
    const onclick = () => download(session, file).catch(explain);
    return element("li", {}, element("button", { ariaLabel: `Download ${file.name}`, onclick }, file.name));
  };
  return element("ul", { className: "files" }, ...files.map(item));
}
