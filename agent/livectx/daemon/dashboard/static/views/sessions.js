import { getOnce } from "../api.js";
import { h } from "../dom.js";
import * as ui from "../parts.js";
import { link, linkWith } from "../route.js";
import { clientName, counted, folderName, number, short, shortId, shortPath, some } from "../words.js";
import { holdBadge } from "./rules.js";

const DELIVERIES = 30;

const keyOf = (session) => [session.client, session.id, session.agent].join(" ").trim();
const standing = (session) => (session.current ? "current" : "behind");

export async function sessions(params, status) {
  if (!status.sessions.length) {
    const advice = "Run `livectx install`, then start your assistant in any project. It appears here at its first prompt.";
    return ui.empty("No session yet", advice);
  }
  const projects = new Map(status.projects.map((project) => [project.path, project]));
  const behind = status.sessions.filter((session) => !session.current).length;
  const order = (a, b) =>
    a.project.localeCompare(b.project) || b.began_at.localeCompare(a.began_at) || keyOf(a).localeCompare(keyOf(b));
  const words = (one) => [clientName(one.client), keyOf(one), one.project, standing(one), ...one.lacks.slice(0, 20)];
  const listed = ui.matching(status.sessions, words).sort(order);
  const chosen = status.sessions.find((session) => keyOf(session) === params.session);
  const groups = [...Map.groupBy(ui.onePage(listed), (session) => session.project)];
  return [
    ui.figures(
      ["Sessions", status.sessions.length],
      ["Current", status.sessions.length - behind, "good"],
      ["Behind", behind, behind && "warn"],
      ["Projects", status.projects.length],
    ),
    ui.split(
      [
        ui.searchBox("Filter by client, project or state"),
        groups.map(([path, own]) => group(path, projects.get(path), own, chosen, status)),
        !listed.length && ui.empty("No session matches", "Try fewer words."),
        ui.pager(listed.length),
      ],
      chosen && (await detail(chosen, projects.get(chosen.project), status.budget)),
    ),
  ];
}

function group(path, project, own, chosen, status) {
  const title = [h("a", { href: link({ view: "rules", project: path }) }, folderName(path)), ui.muted(shortPath(path, status))];
  const aside = project && [holdBadge(project), ui.muted(counted(project.rules, "rule")), ui.mono(short(project.version))];
  return ui.card(h("span.title", title), aside, own.map((session) => line(session, session === chosen, project?.version, status.budget)));
}

function line(session, chosen, version, budget) {
  const name = session.agent ? `${shortId(session.id)}/${shortId(session.agent)}` : shortId(session.id);
  return ui.row(
    "session",
    { href: linkWith({ session: keyOf(session) }), key: keyOf(session), chosen },
    h(".who", h("strong", clientName(session.client)), " ", h("code.muted", name)),
    h(".how", stateOf(session), !session.current && ui.muted(" ", some(session.lacks))),
    h(session.version === version ? ".version" : ".version.warn", ui.mono(short(session.version) ?? "–")),
    usage(session, budget),
    h(".seen", ui.when(session.last_seen)),
  );
}

function stateOf(session) {
  return ui.state(standing(session), session.current ? "good" : "warn");
}

function usage(session, budget) {
  const tone = session.held_back.length || session.budget_used > budget ? "warn" : "plain";
  const meter = h(`progress.${tone}`, { value: session.budget_used, max: budget || 1, "aria-label": "Tokens used" });
  return h(".usage", meter, h("span", number(session.budget_used), ui.muted(` / ${number(budget)}`)));
}

async function detail(session, project, budget) {
  const stamp = [session.lifetime_tokens, session.behind, session.last_seen, project?.version];
  const name = session.agent ?? session.id;
  const [sent, report] = await Promise.all([
    getOnce("/v1/sent", { session: session.id, agent: session.agent ?? "-", last: DELIVERIES }, stamp),
    getOnce("/v1/session-rules", { session: name }, stamp),
  ]);
  const rules = report.rules.toSorted((a, b) => a.held - b.held);
  const stale = session.version && project && session.version !== project.version;
  const facts = {
    State: [stateOf(session), !session.current && ` by ${some(session.lacks, 6)}${session.behind.length ? "; it catches up at its next step" : ", held back by the budget"}`],
    Version: [
      ui.mono(short(session.version) ?? "unknown"),
      stale && [", while the project is at ", ui.mono(short(project.version)), ". "],
      stale && h("a", { href: link({ view: "rules", project: project.path, older: session.version, newer: project.version }) }, "See what it lacks"),
    ],
    Tokens: [usage(session, budget), ui.muted(`${number(session.lifetime_tokens)} in its lifetime`)],
    "Held back": session.held_back.length > 0 && some(session.held_back, 6),
    Session: ui.mono(session.id),
    Subagent: session.agent && ui.mono(session.agent),
  };
  const older = sent.length === DELIVERIES && ui.muted(ui.prose("`livectx sent` has the older ones"));
  return [
    ui.card(
      `${clientName(session.client)} in ${folderName(session.project)}`,
      ui.closer({ session: null, rulePage: null }),
      h("dl.facts", Object.entries(facts).map(([label, value]) => value && [h("dt", label), h("dd", value)])),
    ),
    ui.card(
      "What it was sent",
      older,
      sent.toReversed().map(delivery),
      !sent.length && ui.empty("Nothing yet", "It loaded its own files. Edit a rule, and the change shows here."),
    ),
    ui.card(
      "What it holds",
      ui.muted(`${number(rules.filter((rule) => rule.held).length)} of ${counted(rules.length, "rule")}`),
      ui.onePage(rules, "rulePage").map(holding),
      ui.pager(rules.length, "rulePage"),
    ),
  ];
}

function delivery({ time, version, tokens, text }) {
  const about = h(".about", ui.when(time, true), ui.muted(counted(tokens, "token")), ui.mono(short(version)));
  return h("article.entry", about, h("pre", text));
}

function holding(rule) {
  const mark = ui.state(rule.held ? "has" : "lacks", rule.held ? "good" : "plain");
  return ui.row("holding", { key: rule.origin }, mark, h("", ui.mono(rule.origin), " ", ui.muted(ui.prose(rule.reason))));
}
