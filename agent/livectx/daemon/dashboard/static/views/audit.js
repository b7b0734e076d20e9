// What `livectx audit` reports, as part of the Guards view. It runs only when asked, and only this tab keeps its report.

import { post } from "../api.js";
import { h } from "../dom.js";
import * as ui from "../parts.js";
import { reload } from "../route.js";
import { clientName, counted, number, servedName } from "../words.js";

const WOULD_HAVE = { ask: "would have asked ", interrupt: "would have interrupted ", remind: "would have reminded " };
const ABOUT = "The audit reads the last 30 days' transcripts, says which rules were broken or are out of date, and suggests guards.";

const reports = new Map();
let running;

export function audits(status) {
  const paths = status.projects.map((project) => project.path);
  const buttons = paths.map((path) => h("span", { "data-key": path }, runButton(path, status)));
  return (
    paths.length > 0 &&
    h(
      ".stack",
      { "data-key": "audits" },
      ui.card("Audit", null, h(".row", ui.muted(ABOUT), h(".chips", buttons))),
      paths.filter((path) => reports.has(path)).map((path) => reportCard(reports.get(path), status)),
    )
  );
}

function runButton(project, status) {
  const run = async () => {
    running = project;
    reload();
    try {
      reports.set(project, await post("/page/audit", { project }));
    } finally {
      running = null;
    }
    return "The audit is done.";
  };
  const button = ui.action(running === project ? "Reading transcripts…" : `Audit ${servedName(project, status)}`, run);
  button.disabled = Boolean(running);
  return button;
}

function reportCard(report, status) {
  const guards = report.guards.toSorted((a, b) => b.broken - a.broken || b.suggested - a.suggested || b.matched - a.matched);
  const rows = (test) => guards.filter(test).map((guard) => guardRow(guard, report.project));
  const loaded = report.files.filter((file) => !file.missed_by).toSorted((a, b) => !a.note - !b.note);
  const sizes = Object.entries(report.per_request).map(([name, tokens]) => `${clientName(name)} ${number(tokens)}`);
  return ui.card(
    `Audit of ${servedName(report.project, status)}`,
    ui.muted(headline(report)),
    section("Broken", "bad", rows((guard) => guard.broken)),
    section("Out of date", "warn", report.stale.map(staleRow)),
    section("Missed", "warn", report.files.filter((file) => file.missed_by).map(fileRow)),
    section(`Tokens in every request: ${sizes.join(", ")}`, "plain", loaded.map(fileRow)),
    section("Kept", "good", rows((guard) => isJudged(guard) && !guard.broken)),
    section("No sessions to judge by", "plain", rows((guard) => !isJudged(guard) && (guard.suggested || guard.added))),
    notes(report).map((note) => h(".row", ui.muted(ui.prose(note)))),
  );
}

function headline({ sessions, calls, clients, since }) {
  const names = Object.entries(clients).map(([name, count]) => `${clientName(name)} ${number(count)}`);
  if (!sessions) return `No session found since ${day(since)}`;
  return `${counted(sessions, "session")} and ${counted(calls, "tool call")} since ${day(since)} (${names.join(", ")})`;
}

function section(title, tone, rows) {
  const rest = rows.length - ui.PAGE;
  const more = rest > 0 && h(".row", ui.muted(ui.prose(`\`livectx audit --all\` lists ${number(rest)} more.`)));
  return rows.length > 0 && h("section", { "aria-label": title, "data-key": title }, h("h3.row", ui.state(title, tone)), rows.slice(0, ui.PAGE), more);
}

function guardRow(guard, project) {
  const add = async () => {
    await post("/page/audit/add", { project, id: guard.id });
    Object.assign(guard, { suggested: false, added: true });
    return `Added to ${place(guard)}.`;
  };
  const example = ({ time, client, text }) => h("p.about", ui.muted(`${day(time)}, ${clientName(client)}`), text && ui.mono(text));
  return h(
    ".row.guard",
    { "data-key": guard.id },
    h(
      "",
      h(".about", ui.mono(guard.mark), ui.muted(place(guard))),
      h("p.text", guard.text),
      isJudged(guard) && h("p.outcome", outcome(guard)),
      guard.examples.map(example),
    ),
    h("", guard.suggested ? ui.action("Add as a guard", add, "primary") : ui.badge(guard.added ? "added" : "guard", "good")),
  );
}

function outcome(guard) {
  const unknown = guard.unknown ? `; ${number(guard.unknown)} unknown` : "";
  const whole = guard.strength === "require" && counted(guard.matched, guard.trigger === "stop" ? "turn" : "call");
  if (!guard.broken) return `never broken in ${whole || counted(guard.judged_sessions, "session")}${unknown}`;
  const times = whole ? `${number(guard.broken)} of ${whole}` : counted(guard.broken, "time");
  return `${WOULD_HAVE[guard.strength] ?? ""}${times} in ${counted(guard.broken_sessions, "session")}${unknown}`;
}

function staleRow(one) {
  return h(".row", h(".about", ui.muted(place(one)), h("span", ui.prose(one.message))));
}

function fileRow({ origin, tokens, note }) {
  return h(".row", h(".about", ui.mono(origin), tokens > 0 && counted(tokens, "token"), note && ui.muted(ui.prose(note))));
}

function notes({ rule_files: files, not_judged: notJudged, caveat, problems, skipped }) {
  const unread = new Set(skipped.map((one) => one.path)).size;
  return [
    !files && "This project has no rule files.",
    notJudged && `Not judged: ${counted(notJudged, "statement")} with a condition, a narrow heading, or no plain command or path.`,
    caveat,
    problems.length && `The rule files have ${counted(problems.length, "problem")}; \`livectx check\` lists them.`,
    unread && `${counted(unread, "transcript")} could not be read in full; \`livectx audit --json\` says why.`,
  ].filter(Boolean);
}

const isJudged = (guard) => (guard.strength === "require" ? guard.matched : guard.judged_sessions) > 0;
const place = ({ origin, line }) => `${origin}:${line}`;
const day = (stamp) => new Date(stamp).toLocaleDateString([], { dateStyle: "medium" });
