// The server's HTTP interface. Paths are relative, so the page works under a proxy's prefix.

export const key = {
  get: () => sessionStorage.getItem("agent-key") ?? "",
  set: (value) => sessionStorage.setItem("agent-key", value.trim()),
};

/** An error with a `code` has a message for the user. Any other is a broken connection. */
export const failure = (fields) => Object.assign(new Error(), fields);

/** Keeps long ids whole, which a number would round: an approver must see what will run. */
export function parse(text) {
  const isLong = (value) => typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  const exact = (_, value, read) => (read && isLong(value) ? JSON.rawJSON(read.source) : value);
  return JSON.parse(text, exact);
}

export async function request(method, path, { signal, body, headers, token = key.get() } = {}) {
  if (/[^ -~]/.test(token)) throw failure({ code: "unauthenticated" }); // no header can hold it
  headers = { ...headers, "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  // Chromium's cache holds a request back while another tab reads the same stream.
  const options = { method, headers, signal, cache: "no-store", body: JSON.stringify(body) };
  const response = await fetch(path, options);
  if (response.ok) return response;
  const { status } = response;
  const error = (await response.json().catch(() => null))?.error;
  const other = { code: "http", message: `The server answered HTTP ${status}.` };
  throw failure({ ...(error?.code ? error : other), status });
}

export const read = async (path, options) => parse(await (await request("GET", path, options)).text());
export const sessionPath = (id) => `sessions/${encodeURIComponent(id)}`;

const LONGEST_WAIT_MS = 5000;
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const longer = (wait) => Math.min(wait * 2, LONGEST_WAIT_MS);
/** The connection broke, or a gateway or the store is down or busy. */
export const isPassing = (error) => typeof error.code !== "string" || error.status > 500 || error.status === 429;

/** Only for requests that change nothing. */
export async function retrying(ask, signal, onFailure) {
  for (let wait = 250; ; wait = longer(wait)) {
    try {
      const answer = await ask();
      signal.throwIfAborted();
      return answer;
    } catch (error) {
      signal.throwIfAborted();
      if (!isPassing(error)) throw error;
    }
    onFailure();
    await sleep(wait);
  }
}
