// A session belongs to one tab, so that two people can sign in side by side. Its token goes in a header, not a cookie.

const TOKEN = "edge-runtime-session";
const RETRIES = 2;
const RETRY_MS = 400;
const SAME_REQUEST_MS = 120_000;

export class ApiError extends Error {
  /** `status` is 0 where the box did not answer. `marks` are the answer's other fields. */
  constructor(message, status, marks = {}) {
    super(message);
    Object.assign(this, marks, { status });
  }
}

// A viewer's session also outlives the browser, so that a wall display comes back by itself.
let token = sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

/** The last change whose reply was lost. Asked for again, it gets the outcome of the first time. */
let lost = null;

export const session = {
  keep(opened) {
    token = opened.token;
    sessionStorage.setItem(TOKEN, token);
    if (opened.user.role === "viewer") localStorage.setItem(TOKEN, token);
  },
  forget() {
    if (localStorage.getItem(TOKEN) === token) localStorage.removeItem(TOKEN);
    sessionStorage.clear();
    token = lost = null;
  },
  onEnd: () => {},
};

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function unanswered() {
  throw new ApiError("the box does not answer", 0);
}

export async function request(method, path, { query = {}, headers = {}, body, patience, signal } = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  const sent = token;
  let response;
  try {
    response = await fetch(`api/${path}${given.length ? "?" : ""}${new URLSearchParams(given)}`, {
      method,
      body,
      headers: sent ? { ...headers, Authorization: `Bearer ${sent}` } : headers,
      signal: patience ? AbortSignal.timeout(patience) : signal,
    });
  } catch {
    unanswered();
  }
  if (response.status < 400) return response;
  if (response.status === 401 && sent === token && !path.startsWith("sign-in")) session.onEnd();
  const { error, ...marks } = await response.json().catch(() => ({ error: response.statusText }));
  throw new ApiError(error, response.status, marks);
}

const json = async (answer) => (await answer).json().catch(unanswered);

export const get = (path, query, patience) => json(request("GET", path, { query, patience }));

export const upload = (path, query, file, signal) => json(request("POST", path, { query, body: file, signal }));

export async function post(path, given = {}, signal = undefined) {
  const body = JSON.stringify(given);
  const isRepeat = lost?.path === path && lost.body === body && Date.now() < lost.until;
  const key = isRepeat ? lost.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
  const headers = { "Content-Type": "application/json", "Idempotency-Key": key };
  // A retry must not go out in the name of whoever signs in next.
  for (let tries = 0, sender = token; tries <= RETRIES && token === sender; tries++) {
    try {
      const answer = await json(request("POST", path, { body, headers, signal }));
      if (!path.endsWith("/plan")) lost = null;
      return answer;
    } catch (error) {
      if (error.status !== 0 || signal?.aborted) throw error;
    }
    await sleep(RETRY_MS);
  }
  lost = { path, body, key, until: Date.now() + SAME_REQUEST_MS };
  throw new ApiError("the box does not answer, so this may or may not be done. Try again: it is not done twice", 0);
}

/** Saves the answer as a file. */
export async function download(method, path, query, name) {
  const href = URL.createObjectURL(await (await request(method, path, { query })).blob().catch(unanswered));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
