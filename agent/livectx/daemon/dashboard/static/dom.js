// Building elements, and bringing the page in line with new ones. Text is only ever a text node,
// and has its hidden characters spelt out.

import { visible } from "./hidden.js";

const HANDLERS = ["onclick", "oninput", "onsubmit"];
const SVG = new Set(["svg", "g", "line", "rect", "circle", "polyline", "text", "title"]);

/** `h("a.row.wide", { href }, ...children)`. Attributes and children that are null or false are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children).map((child) => (typeof child === "string" ? visible(child) : child)));
  return element;
}

/** Changes only what differs, so that focus, selection and scrolling survive an update. */
export function show(parent, ...content) {
  update(parent, h("", content).childNodes);
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}

function update(parent, wanted) {
  const kept = Map.groupBy(parent.childNodes, identity);
  const nodes = [...wanted].map((node) => {
    const old = kept.get(identity(node))?.shift();
    return old ? patch(old, node) : node;
  });
  for (const node of [...kept.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function identity(node) {
  return `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0]}`;
}

function patch(old, node) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value && name !== "open") old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = node[name];
  if (old.localName === "input" && old !== document.activeElement) old.value = node.value;
  update(old, node.childNodes);
  return old;
}
