import { get } from "../api.js";
import { h } from "../dom.js";
import * as ui from "../parts.js";
import { link } from "../route.js";
import { clientName, number, servedName, shortPath } from "../words.js";
import { audits } from "./audit.js";
import { holdBadge } from "./rules.js";

const TONES = { deny: "bad", require: "warn", interrupt: "warn", ask: "warn", remind: "accent" };
const COUNTS = { matched: "Matched", refused: "Refused", insisted: "Same call again" };
const MOST_FAULTS = 20;
const ADVICE =
  'Add a mark to a sentence in any rule file, such as `<!-- livectx: deny run "npm install" -->`, ' +
  "and try it with `livectx guards try npm install`. A project shows here once an assistant has started in it.";

export async function guards(params, status) {
  const reports = await get("/page/guards");
  const all = reports.flatMap((report) => report.guards.map((guard) => ({ ...guard, report })));
  const faults = reports.flatMap(({ project, problems }) => problems.map((problem) => ({ project, problem })));
  const rest = faults.length - MOST_FAULTS;
  const notices = [
    status.client_problems.map(warning),
    faults.slice(0, MOST_FAULTS).map((one) => fault(one, status)),
    rest > 0 && ui.muted(ui.prose(`\`livectx check\` lists ${number(rest)} more.`)),
  ];
  if (!all.length) return [notices, audits(status), ui.empty("No guards yet", ADVICE)];
  const listed = ui.matching(all, (guard) => [guard.report.project, guard.origin, guard.mark, guard.text]);
  const total = (name) => all.reduce((sum, guard) => sum + guard[name], 0);
  return [
    ui.figures(
      ["Guards", all.filter(isGuard).length],
      ...Object.entries(COUNTS).map(([name, label]) => [label, total(name)]),
    ),
    notices,
    audits(status),
    h(
      ".stack",
      ui.searchBox("Filter guards"),
      [...Map.groupBy(ui.onePage(listed), (guard) => guard.report)].map(([report, own]) => projectCard(report, own, status)),
      !listed.length && ui.empty("No guard matches", "Try fewer words."),
      ui.pager(listed.length),
    ),
  ];
}

/** A `repeat` mark concerns no tool call, so it has no counts. */
const isGuard = ({ strength }) => strength !== "repeat";

const warning = (words) => ui.notice("warn", h("span", ui.prose(words)));

function fault({ project, problem }, status) {
  return ui.notice("warn", h("span", ui.prose(problem)), h(".aside", ui.badge(servedName(project, status))));
}

function projectCard(report, own, status) {
  const name = h("a", { href: link({ view: "rules", project: report.project }) }, servedName(report.project, status));
  return ui.card(h("span.title", name, ui.muted(shortPath(report.project, status))), holdBadge(report), own.map(entry));
}

function entry(guard) {
  const count = ([name, label]) => h("", h("dt", label), h("dd", number(guard[name])));
  const only = guard.is_for_some_clients && guard.clients.map(clientName).join(", ");
  const summary = h(
    "summary.row.guard",
    h(
      "",
      h(
        ".about",
        ui.badge(guard.strength, guard.gaps.length ? "plain" : TONES[guard.strength]),
        ui.mono(guard.mark.slice(guard.strength.length)),
        ui.muted(`${guard.origin}:${guard.line}`),
        guard.scope && ui.muted("only for ", ui.mono(guard.scope)),
        only && ui.muted(`only in ${only}`),
      ),
      h("p.text", guard.text),
      guard.gaps.map(warning),
    ),
    isGuard(guard) && h("dl.counts", Object.entries(COUNTS).map(count)),
  );
  const refusals = guard.refusals.length ? guard.refusals.map(refusal) : h("p.row.refusal.muted", "The log has no refusal by this mark.");
  return h("article", { "data-key": `${guard.origin} ${guard.mark}` }, h("details", summary, refusals));
}

function refusal({ time, client, short_id: id, pattern }) {
  return h(".row.refusal", ui.when(time, true), h("span", clientName(client), " ", h("code.muted", id)), ui.mono(pattern));
}
