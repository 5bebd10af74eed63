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

/** Null if the server does not have it. */
export async function readSession(id, signal) {
  try {
    return await read(sessionPath(id), { signal });
  } catch (error) {
    if (error.code !== "not_found") throw error;
    return null;
  }
}
