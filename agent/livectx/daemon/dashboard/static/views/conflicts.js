// The Memory view's list of what was written differently in two places.

import { post } from "../api.js";
import { h } from "../dom.js";
import { ListLock } from "../lock.js";
import * as ui from "../parts.js";

const lock = new ListLock();

/** `total` counts the open ones. `projectBadge` makes the badge for a project's id. */
export function conflicts(all, total, projectBadge) {
  lock.noteList(all.map((one) => [one.key, one.kept, one.values.map((value) => value.time)]));
  const listed = all.filter((one) => !one.kept).length;
  const conflict = (one) =>
    h(
      "article.entry",
      { "data-key": one.key },
      h(".about", one.kept ? ui.badge("resolved", "good") : ui.badge(one.kind, "warn"), ui.mono(one.key)),
      one.values.map((value, at) => side(one, value, at + 1, projectBadge)),
    );
  const remark = total > listed ? `the first ${listed}` : "a choice can be changed for five minutes";
  return all.length > 0 && ui.card(total ? "Conflicts" : "Resolved", ui.muted(remark), all.map(conflict));
}

function side(conflict, value, number, projectBadge) {
  const { before, part, after } = value.difference;
  const about = h(
    ".about",
    h("strong", value.machine ?? `another machine (${value.replica.slice(0, 6)})`),
    projectBadge(value.project_id),
    value.pinned !== null && (value.pinned ? ui.badge("pinned", "accent") : ui.badge("not pinned")),
    ui.muted(value.label),
    ui.muted(value.author),
    ui.when(value.time),
  );
  const whole = before + part + after !== value.outline && h("details", h("summary.muted", "From its start"), h("p.text", value.outline));
  const isInUse = number === (conflict.kept ?? 1);
  return h(
    ".step.rival",
    h(".what", about, h("p.text", before, h("mark", part), after), whole),
    h(".choice", keepButton(conflict, value, number), h(`span.badge.plain${isInUse ? "" : ".unseen"}`, "in use")),
  );
}

function keepButton({ key, kept, values }, value, number) {
  const unpins = value.pinned === false && values.some((other) => other.pinned);
  const keep = async () => {
    await post("/page/resolve", { key, keep: number, times: values.map((one) => one.time) });
    return `The conflict is resolved.${unpins ? " The entry is not pinned, so sessions no longer get it." : ""}`;
  };
  const label = kept === number ? "Kept" : `Keep this${kept ? " instead" : ""}${unpins ? ", unpinned" : ""}`;
  const button = ui.action(label, keep);
  button.disabled = lock.isOn || kept === number;
  return button;
}
