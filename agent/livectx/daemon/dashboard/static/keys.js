// What each key does.

import { link } from "./route.js";

const main = document.getElementById("main");

/** `views` are the names of the views, in the order of their number keys. */
export function pressed(event, views) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const { key, target } = event;
  const view = views[key - 1];
  const step = { j: 1, k: -1 }[key];
  if (target.localName === "input") {
    if (key === "Escape") clear(target);
    if (key === "Escape" || key === "Enter") main.focus({ preventScroll: true });
  } else if (view) {
    location.hash = link({ view });
  } else if (key === "/") {
    event.preventDefault();
    main.querySelector("input")?.focus();
  } else if (key === "Enter" && target.matches("li")) {
    target.querySelector(".open, .close")?.click();
  } else if (key === "Escape") {
    closeOne(target);
  } else if (step) {
    const rows = [...main.querySelectorAll("a.row, summary, li[tabindex]")].filter((one) => one.checkVisibility());
    rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
  }
}

/** The browser would empty the box too, but without an event once the focus has left it. */
function clear(input) {
  input.value = "";
  input.dispatchEvent(new Event("input"));
}

/** What has the focus closes first, then a panel or a diff, and then any other row that is open. */
function closeOne(focused) {
  const own = focused.closest("details[open]")?.querySelector("summary");
  (own ?? main.querySelector(".close") ?? main.querySelector("details[open] > summary"))?.click();
}
