// Files on their way to the server and back.

import { account, report } from "./shared/account.js";
import { failure, request, sessionPath } from "./shared/api.js";
import { $, button, element } from "./shared/dom.js";
import { addressOf, download } from "./shared/downloads.js";

const PICTURE = /^image\/(png|jpeg|gif|webp)$/; // an SVG, opened by itself, would run its scripts
const megabytes = (bytes) => `${(bytes / 1e6).toLocaleString("en", { maximumSignificantDigits: 3 })} MB`;

/** A link could not carry the key. */
async function bytesOf(session, file) {
  if (file instanceof File) return file;
  return (await request("GET", `${sessionPath(session)}/files/${file.id}`)).blob();
}

function upload({ name, media_type }, bytes) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    const message = `"${name}" could not be read. It may be a folder, or have been changed.`;
    reader.onload = () => resolve({ name, media_type, data: reader.result.split(",").at(-1) });
    reader.onerror = () => reject(failure({ code: "unreadable", message }));
    reader.readAsDataURL(bytes);
  });
}

/** Checks the size first, since a browser may report a refused upload as a broken connection. */
export async function uploads(session, files) {
  const [size, limit] = [files.reduce((sum, file) => sum + file.size, 0), account.max_body_bytes * 0.75];
  if (size <= limit) return Promise.all(files.map(async (file) => upload(file, await bytesOf(session, file))));
  const message = `These files are ${megabytes(size)}, and a message can hold ${megabytes(limit)}.`;
  throw failure({ code: "too_large", message });
}

function explain(error) {
  if (error.code === "not_found" && $("log").ariaBusy === "true") {
    error.message = "A file can be downloaded once its turn is saved.";
  }
  report(error);
}

function enlarge({ name }, bytes) {
  const bar = [element("span", {}, name), button("Close", () => $("viewer").close())];
  const picture = element("img", { src: addressOf(bytes), alt: name });
  $("viewer").replaceChildren(picture, element("div", { className: "row" }, ...bar));
  $("viewer").showModal();
}

/** It has its size before its bytes, so that nothing moves when they come. */
function addThumbnail(item, session, file) {
  const thumbnail = button("", null, { className: "thumbnail", ariaLabel: `Enlarge ${file.name}` });
  const giveUp = () => {
    thumbnail.remove();
    item.className = "";
  };
  const show = (bytes) => {
    thumbnail.append(element("img", { src: addressOf(bytes), alt: file.name, onerror: giveUp }));
    thumbnail.onclick = () => enlarge(file, bytes);
  };
  item.className = "picture";
  item.prepend(thumbnail);
  bytesOf(session, file).then(show, giveUp);
}

export function fileList(session, files, className = "") {
  const item = (file) => {
    const save = () => bytesOf(session, file).then((bytes) => download(file.name, bytes), explain);
    const made = element("li", {}, button(file.name, save, { ariaLabel: `Download ${file.name}` }));
    if (PICTURE.test(file.media_type ?? file.type)) addThumbnail(made, session, file);
    return made;
  };
  return element("ul", { className: `files ${className}` }, ...files.map(item));
}
