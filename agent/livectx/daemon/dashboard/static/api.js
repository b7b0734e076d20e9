// Talking to the daemon. The token stays in this tab's storage, since a cookie would go to every local port.

export class Locked extends Error {}
export class Away extends Error {}
export class TimedOut extends Error {}

const READ_LIMIT_MS = 20_000;
// A refresh waits for the followed repositories.
const WRITE_LIMIT_MS = 120_000;

const cache = new Map();

/** Moves a token out of the address, and says whether there was one. */
export function takeToken() {
  const token = location.hash.match(/^#token=(\w+)/)?.[1];
  if (token) {
    sessionStorage.token = token;
    history.replaceState(null, "", "#/sessions");
  }
  return Boolean(token);
}

/** A tab without the token asks the others. Only pages of this very port can hear that. */
export function shareToken(received) {
  const tabs = new BroadcastChannel("token");
  tabs.onmessage = ({ data }) => {
    if (!data && sessionStorage.token) tabs.postMessage(sessionStorage.token);
    if (data && !sessionStorage.token) received((sessionStorage.token = data));
  };
  tabs.postMessage(sessionStorage.token);
}

export function address(path, query = {}) {
  const given = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return given ? `${path}?${given}` : path;
}

export function get(path, query) {
  return answerWithin(READ_LIMIT_MS, address(path, query));
}

/** Like `get`, but asks again only when the query or the `stamp` has changed. */
export async function getOnce(path, query, stamp) {
  const key = JSON.stringify([query, stamp]);
  if (cache.get(path)?.key !== key) cache.set(path, { key, value: await get(path, query) });
  return cache.get(path).value;
}

export function post(path, body) {
  return answerWithin(WRITE_LIMIT_MS, path, { method: "POST", body: JSON.stringify(body) });
}

/** Calls back once connected, and then for each batch of events. EventSource could not send the token. */
export async function follow(heard, signal) {
  const reader = (await request("/v1/events", { signal })).body.getReader();
  while (!(await reader.read()).done) heard();
}

async function answerWithin(ms, url, options) {
  const signal = AbortSignal.timeout(ms);
  try {
    const response = await request(url, { ...options, signal });
    return response.status === 204 ? null : await response.json();
  } catch (error) {
    throw signal.aborted ? new TimedOut("The daemon did not answer in time. It may still do what you asked.") : error;
  }
}

async function request(url, options) {
  if (!sessionStorage.token) throw new Locked();
  const { token } = sessionStorage;
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(url, { ...options, headers }).catch(() => Promise.reject(new Away()));
  if (response.status === 401) {
    if (sessionStorage.token === token) sessionStorage.removeItem("token");
    throw new Locked();
  }
  if (response.status === 500) throw new Error("The daemon failed; its log says why.");
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}
