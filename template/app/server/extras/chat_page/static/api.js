// The server's HTTP interface. Paths are relative, so the page works under a proxy's prefix.

export const key = {
  get: () => sessionStorage.getItem("agent-key") ?? "",
  set: (value) => sessionStorage.setItem("agent-key", value.trim()),
};

const failure = (fields) => Object.assign(new Error(), fields);

/** Keeps long ids whole, which a number would round: an approver must see what will run. */
export function parse(text) {
  const isLong = (value) => typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  const exact = (_, value, read) => (read && isLong(value) ? JSON.rawJSON(read.source) : value);
  return JSON.parse(text, exact);
}

export async function request(method, path, signal, body) {
  if (/[^ -~]/.test(key.get())) {
    throw failure({ code: "unauthenticated", message: "The key has a character that no key has." });
  }
  const headers = { "Content-Type": "application/json" };
  if (key.get()) headers.Authorization = `Bearer ${key.get()}`;
  const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) });
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  const message = `The server answered HTTP ${response.status}.`;
  throw failure(reply?.error?.code ? reply.error : { code: "http", message });
}

export const read = async (path, signal) => parse(await (await request("GET", path, signal)).text());
export const sessionPath = (id) => `sessions/${encodeURIComponent(id)}`;

/** Runs a turn, passing on its frames. Resolves to the reply once it is saved. */
export async function runTurn(body, signal, onFrame) {
  const response = await request("POST", "invocations", signal, { ...body, stream: true });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    signal.throwIfAborted();
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data: "))) {
      const frame = parse(line.slice(6));
      if (frame.type === "done") return frame;
      if (frame.type === "error") throw failure({ ...frame, message: frame.error });
      onFrame(frame);
    }
  }
  throw new Error("The stream ended early.");
}
