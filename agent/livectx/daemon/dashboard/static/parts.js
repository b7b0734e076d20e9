// What the views share.

import { h, show } from "./dom.js";
import { here, linkWith, reload, subject } from "./route.js";
import { ago, number } from "./words.js";

export const PAGE = 50;

let typing, toasting;

export const badge = (words, tone = "plain") => h(`span.badge.${tone}`, words);
export const mono = (words) => h("code", words);
export const muted = (...words) => h("span.muted", words);

export function state(words, tone) {
  return h(`span.state.${tone}`, h("i"), h("span", words));
}

export function when(stamp, exact = false) {
  if (!stamp) return null;
  const date = new Date(stamp);
  const words = exact ? `${date.toLocaleTimeString()}, ${ago(date)}` : ago(date);
  return h("time", { datetime: stamp, title: date.toLocaleString() }, words);
}

/** Text in backquotes becomes code. */
export function prose(text) {
  return text.split("`").map((part, at) => (at % 2 ? mono(part) : part));
}

export function card(title, aside, ...content) {
  const key = typeof title === "string" ? title : title.textContent;
  return h("section.card", { "data-key": key }, h("header", h("h2", title), h(".aside", aside)), content);
}

export function empty(title, advice) {
  return h(".empty", h("strong", title), h("p", prose(advice)));
}

export function notice(tone, ...content) {
  return h(`.notice.${tone}`, content);
}

export function figures(...all) {
  const one = ([label, value, tone]) =>
    h(`.figure.${tone || "plain"}`, h("dt", label), h("dd", typeof value === "number" ? number(value) : (value ?? "–")));
  return h("dl.figures", all.map(one));
}

export function row(kind, { href, chosen, key = href }, ...cells) {
  return h(`${href ? "a" : ""}.row.${kind}`, { href, "data-key": key, "aria-current": chosen && "true" }, cells);
}

/** On a narrow screen, only the detail shows. Each subject gets a new panel, which therefore starts at its top. */
export function split(list, detail) {
  const panel = detail && h("aside.stack", { "data-key": subject() }, detail);
  return h(`.split.${detail ? "two" : "one"}`, h(".stack", { "data-key": "list" }, list), panel);
}

export function closer(changes) {
  return h("a.button.close", { href: linkWith(changes), title: "Esc" }, "Close");
}

export function pageNumber(name = "page", total = Infinity) {
  return Math.max(0, Math.min(parseInt(here()[name]) || 0, Math.ceil(total / PAGE) - 1));
}

export function onePage(items, name) {
  const first = pageNumber(name, items.length) * PAGE;
  return items.slice(first, first + PAGE);
}

/** An address that names a page past the end is taken to the last one. */
export function pager(total, name = "page") {
  const page = pageNumber(name, total);
  if (page < pageNumber(name)) location.replace(linkWith({ [name]: page }));
  const last = Math.min(total, (page + 1) * PAGE);
  const step = (words, to, possible) =>
    h("a.button", { href: possible && linkWith({ [name]: to }), "data-key": words }, words);
  const range = muted(`${number(page * PAGE + 1)}–${number(last)} of ${number(total)}`);
  return total > PAGE && h(".pager", range, step("Previous", page - 1, page > 0), step("Next", page + 1, last < total));
}

export function searchBox(label, resets = {}) {
  const oninput = ({ target: { value } }) => {
    clearTimeout(typing);
    const { view } = here();
    const go = () => here().view === view && location.replace(linkWith({ q: value, page: 0, ...resets }));
    typing = setTimeout(go, 150);
  };
  return h("input.search", { type: "search", placeholder: label, "aria-label": label, value: here().q ?? "", oninput });
}

export function matching(items, words) {
  const terms = (here().q ?? "").toLowerCase().split(/\s+/);
  return items.filter((item) => terms.every((term) => words(item).join(" ").toLowerCase().includes(term)));
}

/** `work` returns what to tell the user. */
export function action(label, work, kind = "plain") {
  const onclick = async ({ detail }) => {
    // The second of a double click could land on the button that undoes the first.
    if (detail > 1) return;
    toast(await work().catch((error) => error.message || "The daemon cannot be reached."));
    reload();
  };
  return h(`button.button.${kind}`, { type: "button", onclick }, label);
}

function toast(words) {
  const place = document.getElementById("toast");
  show(place, h("p", prose(words)));
  clearTimeout(toasting);
  toasting = setTimeout(() => show(place), 6000);
}
