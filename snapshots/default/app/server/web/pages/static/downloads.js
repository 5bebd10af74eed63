// Hands the browser bytes that were fetched with the key, which a link could not carry.

import { element } from "./dom.js";

export function addressOf(bytes) {
  const address = URL.createObjectURL(bytes);
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
  return address;
}

export function download(name, bytes) {
  const inert = new Blob([bytes], { type: "application/octet-stream" });
  element("a", { href: addressOf(inert), download: name }).click();
}
