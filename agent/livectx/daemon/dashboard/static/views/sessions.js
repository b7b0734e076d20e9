import { getOnce } from "../api.js";
import { changesBlock } from "../diff.js";
import { h } from "../dom.js";
import * as ui from "../parts.js";
import { link, linkWith } from "../route.js";
import { clientName, counted, number, servedName, short, shortPath, some } from "../words.js";
import { holdBadge, unsharedNotice } from "./rules.js";

const DELIVERIES = 30;

const keyOf = (session) => [session.client, session.id, session.agent].join(" ").trim();
const isRemoval = (change) => change.change === "removed";

export async function sessions(params, status) {
  if (!status.sessions.length) {
    const advice = "Run `livectx install`, then start your assistant in any project. It appears here at its first prompt.";
    return ui.empty("No session yet", advice);
  }
  const projects = new Map(status.projects.map((project) => [project.path, project]));
  const all = status.sessions;
  const current = all.filter((session) => session.state === "current").length;
  const order = (a, b) =>
    a.project.localeCompare(b.project) || b.began_at.localeCompare(a.began_at) || keyOf(a).localeCompare(keyOf(b));
  const words = (one) => [clientName(one.client), keyOf(one), one.short_id, one.project, one.state, ...one.about.slice(0, 20)];
  const listed = ui.matching(all, words).sort(order);
  const chosen = all.find((session) => keyOf(session) === params.session);
  const groups = [...Map.groupBy(ui.onePage(listed), (session) => session.project)];
  return [
    ui.figures(
      ["Sessions", all.length],
      ["Current", current, current && "good"],
      ["Not current", all.length - current, current < all.length && "warn"],
      ["Projects", status.projects.length],
    ),
    ui.split(
      [
        ui.searchBox("Filter by client, project or state"),
        groups.map(([path, own]) => group(path, projects.get(path), own, chosen, status)),
        !listed.length && ui.empty("No session matches", "Try fewer words."),
        ui.pager(listed.length),
      ],
      chosen && (await detail(chosen, projects.get(chosen.project), status)),
    ),
  ];
}

function group(path, project, own, chosen, status) {
  const title = [h("a", { href: link({ view: "rules", project: path }) }, servedName(path, status)), ui.muted(shortPath(path, status))];
  const aside = project && [holdBadge(project), ui.muted(counted(project.rules, "rule")), ui.mono(short(project.version))];
  return ui.card(h("span.title", title), aside, own.map((session) => line(session, session === chosen, project?.version, status.budget)));
}

function line(session, chosen, version, budget) {
  return ui.row(
    "session",
    { href: linkWith({ session: keyOf(session) }), key: keyOf(session), chosen },
    h(".who", h("strong", clientName(session.client)), " ", h("code.muted", session.short_id)),
    h(".how", stateOf(session), session.about.length > 0 && ui.muted(" ", some(session.about))),
    h(session.version === version ? ".version" : ".version.warn", ui.mono(short(session.version) ?? "–")),
    usage(session, budget),
    h(".seen", ui.when(session.last_seen)),
  );
}

function stateOf(session) {
  return ui.state(session.state, session.state === "current" ? "good" : "warn");
}

function usage(session, budget) {
  const tone = session.held_back.length || session.budget_used > budget ? "warn" : "plain";
  const meter = h(`progress.${tone}`, { value: session.budget_used, max: budget || 1, "aria-label": "Tokens used" });
  return h(".usage", meter, h("span", number(session.budget_used), ui.muted(` / ${number(budget)}`)));
}

async function detail(session, project, status) {
  const stamp = [session, project, status.budget, status.passing];
  const [sent, report] = await Promise.all([
    getOnce("/v1/sent", { session: session.id, agent: session.agent ?? "-", last: DELIVERIES }, stamp),
    getOnce("/v1/session-rules", { session: session.agent ?? session.id }, stamp),
  ]);
  const older = sent.length === DELIVERIES && ui.muted(ui.prose("`livectx sent` has the older ones"));
  return [
    ui.card(
      `${clientName(session.client)} in ${servedName(session.project, status)}`,
      ui.closer({ session: null, rulePage: null }),
      facts(session, project, status.budget),
      report.changes.length > 0 && changes(session, report.changes),
    ),
    project?.unshared_files.filter((hint) => hint.client === session.client).map(unsharedNotice),
    holdings(report),
    ui.card(
      "What it was sent",
      older,
      sent.toReversed().map(delivery),
      !sent.length && ui.empty("Nothing yet", "It loaded its own files. Edit a rule, and the change shows here."),
    ),
  ];
}

function facts(session, project, budget) {
  const stale = session.version && project && session.version !== project.version;
  const all = {
    State: [stateOf(session), session.behind.length > 0 && " until its next step", session.about.length > 0 && `: ${some(session.about, 6)}`],
    Version: [ui.mono(short(session.version) ?? "unknown"), stale && [", while the project is at ", ui.mono(short(project.version))]],
    Tokens: [usage(session, budget), ui.muted(`${number(session.lifetime_tokens)} in its lifetime`)],
    Skills: session.skills.length > 0 && some(session.skills, 6),
    "Held back": session.held_back.length > 0 && some(session.held_back, 6),
    Session: ui.mono(session.id),
    Subagent: session.agent && ui.mono(session.agent),
  };
  return h("dl.facts", Object.entries(all).map(([label, value]) => value && [h("dt", label), h("dd", value)]));
}

function changes(session, all) {
  const words = all.every(isRemoval) ? "See what it is due to lose" : "See what it lacks";
  const block = changesBlock(all, `livectx show --session ${session.short_id} --json`);
  return h("details.changes", h("summary", words), h(".entry", block));
}

/** What the session lacks or is due to lose comes first. */
function holdings(report) {
  const listed = new Set(report.rules.map((rule) => rule.origin));
  const reason = "it is no longer in force; it is withdrawn at the session's next step";
  const gone = report.changes
    .filter((change) => isRemoval(change) && !listed.has(change.origin))
    .map(({ origin }) => ({ origin, reason, held: true, due_to_lose: true }));
  const rules = [...gone, ...report.rules].sort((a, b) => b.due_to_lose - a.due_to_lose || a.held - b.held);
  return ui.card(
    "What it holds",
    ui.muted(`${number(rules.filter((rule) => rule.held).length)} of ${counted(rules.length, "rule")}`),
    ui.onePage(rules, "rulePage").map(holding),
    ui.pager(rules.length, "rulePage"),
  );
}

function delivery({ time, version, tokens, text }) {
  const about = h(".about", ui.when(time, true), ui.muted(counted(tokens, "token")), ui.mono(short(version)));
  return h("article.entry", about, h("pre", text));
}

function holding(rule) {
  const mark = rule.due_to_lose ? ui.state("still has", "warn") : ui.state(rule.held ? "has" : "lacks", rule.held ? "good" : "plain");
  return ui.row("holding", { key: rule.origin }, mark, h("", ui.mono(rule.origin), " ", ui.muted(ui.prose(rule.reason))));
}
