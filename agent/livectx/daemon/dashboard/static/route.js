// Where the user is. All of it is in the address, so that Back and reloading work.

import { address } from "./api.js";

export function here() {
  const [view, query] = location.hash.slice(2).split("?");
  return { view, ...Object.fromEntries(new URLSearchParams(query)) };
}

export function link({ view, ...query }) {
  return address(`#/${view}`, query);
}

export function linkWith(changes) {
  return link({ ...here(), ...changes });
}

/** What is being looked at: the address without its filter and its page numbers. */
export function subject() {
  return link(Object.fromEntries(Object.entries(here()).filter(([name]) => !/^q$|page$/i.test(name))));
}

export function reload() {
  dispatchEvent(new Event("stale"));
}
