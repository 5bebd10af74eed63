// A button for a file that another extra makes of a conversation. It warns first.

import { query } from "./address.js";
import { confirm } from "./confirm.js";
import { request } from "./shared/api.js";
import { button } from "./shared/dom.js";
import { download } from "./shared/downloads.js";

export function offerButton({ title, warning, route, suffix }, { user, session }, signal) {
  async function act() {
    const response = await request("GET", `${route}/${encodeURIComponent(session)}?${query({ user })}`, { signal });
    download(`${session.replace(/[^\w-]+/g, "-")}${suffix}`, await response.blob());
  }
  return button(title, () => confirm({ title, text: warning, label: "Download", act }));
}
