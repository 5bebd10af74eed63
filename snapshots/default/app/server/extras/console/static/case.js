// Saves a conversation as a test case, in a project with the extra `evals`.

import { routeOf } from "./address.js";
import { confirm } from "./confirm.js";
import { request } from "./shared/api.js";
import { button } from "./shared/dom.js";
import { download } from "./shared/downloads.js";

const WARNING =
  "The file holds this conversation's text: what the user wrote, the replies and the tools' results. " +
  "In your project's cases folder it will enter the repository, where erasing the user does not reach it. " +
  "Read it before you commit it.";

export function caseButton(whose, signal) {
  async function act() {
    const response = await request("GET", routeOf(whose, "/case"), { signal });
    download(`${whose.session.replace(/[^\w-]+/g, "-")}.yaml`, await response.blob());
  }
  const title = "Download as a case";
  return button(title, () => confirm({ title, text: WARNING, label: "Download", act }));
}
