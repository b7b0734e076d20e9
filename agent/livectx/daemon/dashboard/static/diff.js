// Showing unified diffs.

import { h } from "./dom.js";

export const MOST_DIFF_LINES = 2000;

const KINDS = { "+": "ins", "-": "del", "@": "span.muted" };

/** Each line as its element's selector and its text, without the first two, which name the file. */
export function diffLines(diff) {
  return diff.split("\n").slice(2, -1).map((text) => [KINDS[text[0]] ?? "span", text.replace(/^[-+ ]/, "$& ")]);
}

/** The diffs of several rules in one block, each under its name. */
export function changesBlock(changes, command) {
  const lines = changes.flatMap((change) => [["strong", `${change.origin} (${change.change})`], ...diffLines(change.diff)]);
  return diffBlock(lines, command);
}

/** `command` is named if there are too many lines. */
export function diffBlock(lines, command) {
  const rest = lines.length > MOST_DIFF_LINES && h("strong", `${command} shows the rest.`);
  return h("pre.diff", lines.slice(0, MOST_DIFF_LINES).map(([kind, text]) => h(kind, text)), rest);
}
