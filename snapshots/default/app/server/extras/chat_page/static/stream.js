// Reads a turn's frames, and takes them up again wherever the connection breaks.

import { failure, isPassing, longer, parse, request, sessionPath, sleep } from "./shared/api.js";

const SILENT_MS = 45_000; // the server sends something every 15 seconds

async function* frames(response, signal) {
  const reader = response.body.pipeThrough(new TextDecoderStream(), { signal }).getReader();
  const hangUp = () => reader.cancel().catch(() => {});
  let [rest, id] = ["", ""];
  try {
    while (true) {
      const timer = setTimeout(hangUp, SILENT_MS);
      const chunk = await reader.read().finally(() => clearTimeout(timer));
      if (chunk.done) return;
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      for (const line of lines) {
        if (line.startsWith("id: ")) id = line.slice(4);
        if (line.startsWith("data: ")) yield [id, parse(line.slice(6))];
      }
    }
  } finally {
    hangUp();
  }
}

/**
 * Resolves to the saved reply, or to null if the session has gone on to a later turn.
 * An error that is `undone` says that the turn was not saved.
 */
export async function follow({ id, signal }, turn, response, { onFrame, onConnection }) {
  let last = "";
  for (let wait = 250; ; wait = longer(wait)) {
    try {
      const headers = last ? { "Last-Event-ID": last } : {};
      response ??= await request("GET", `${sessionPath(id)}/stream`, { signal, headers });
      onConnection(true);
      for await (const [place, frame] of frames(response, signal)) {
        signal.throwIfAborted();
        if (frame.type === "error") throw failure({ ...frame, message: frame.error, undone: true });
        const [number, attempt] = place.split(".");
        if (last && attempt !== last.split(".")[1]) {
          const message = "The turn failed and was not saved, and another has begun since.";
          throw failure({ code: "turn_failed", message, undone: true });
        }
        if (Number(number) !== turn) return null;
        if (frame.type === "done") return frame;
        [last, wait] = [place, 250];
        onFrame(frame);
      }
    } catch (error) {
      if (!isPassing(error)) throw error;
    }
    signal.throwIfAborted();
    response = null;
    onConnection(false);
    await sleep(wait);
  }
}
