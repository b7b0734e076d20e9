import { get, getOnce, post } from "../api.js";
import { diffBlock, diffLines } from "../diff.js";
import { h } from "../dom.js";
import * as ui from "../parts.js";
import { link, linkWith } from "../route.js";
import { clientName, counted, folderName, number, short, shortPath, some } from "../words.js";

const HOLDS = { paused: "paused", "rolled-back": "rolled back" };

export const holdBadge = (project) => project.state in HOLDS && ui.badge(HOLDS[project.state], "warn");

export async function rules(params, status) {
  const projects = status.projects.toSorted((a, b) => a.path.localeCompare(b.path));
  if (!projects.length) {
    return ui.empty("No project yet", "Start an assistant in one, or list it under `projects` in `config.yaml`.");
  }
  // Into the address, so that a project which joins later does not take this one's place under the buttons.
  if (!params.project) return location.replace(linkWith({ project: projects[0].path }));
  const project = projects.find((one) => one.path === params.project);
  const chip = (one) =>
    h(
      "a.button",
      { href: link({ view: "rules", project: one.path }), title: one.path, "aria-current": one === project && "true" },
      folderName(one.path),
    );
  const chips = (projects.length > 1 || !project) && h("nav.chips", { "aria-label": "Projects" }, projects.map(chip));
  if (!project?.exists) {
    return [chips, ui.empty(`${folderName(params.project)} is not being served`, "Its folder is gone, or it is excluded.")];
  }
  const [report, history] = await Promise.all([
    getOnce("/v1/rules", { project: project.path }, project),
    get("/v1/history", { project: project.path }),
  ]);
  return [
    chips,
    heading(project, status),
    project.problems.map((problem) => ui.notice("warn", h("span", ui.prose(problem)))),
    h(".columns", h(".stack", ruleList(report.rules)), h(".stack", await timeline(project, history, params))),
  ];
}

async function steer(route, project, version) {
  const outcome = await post(route, { project: project.path, version });
  const words = outcome.state in HOLDS ? `is ${HOLDS[outcome.state]}, at` : "follows its files, at";
  return `${folderName(project.path)} ${words} version ${short(outcome.version)}.`;
}

function heading(project, status) {
  const refresh = async () => {
    const [event] = await post("/v1/refresh", { project: project.path, force: true });
    const [changes, notFetched] = [some(event.changes_detected), event.metadata.not_fetched];
    if (event.error || !notFetched) return event.error ?? `Refreshed: ${changes || "no change"}.`;
    return `Refreshed only in part${changes && `: ${changes}`}. ${some(notFetched)}.`;
  };
  const sizes = `${shortPath(project.path, status)} · ${counted(project.rules, "rule")} · ${counted(project.tokens, "token")} · `;
  return h(
    ".heading",
    { "data-key": project.path },
    h("", h("h2", folderName(project.path), " ", holdBadge(project)), ui.muted(sizes, ui.mono(short(project.version)))),
    h(
      ".aside",
      ui.action("Refresh now", refresh),
      project.state === "live"
        ? ui.action("Pause", () => steer("/v1/pause", project))
        : ui.action("Resume", () => steer("/v1/resume", project), "primary"),
    ),
  );
}

function ruleList(all) {
  const listed = ui.matching(all, (rule) => [rule.origin, rule.scope, rule.description, rule.text]);
  const none = all.length
    ? ui.empty("No rule matches", "Try fewer words.")
    : ui.empty("No rules yet", "Write a `CLAUDE.md` or an `AGENTS.md`, or put Markdown files into `.livectx/rules/`.");
  return ui.card("Rule set", ui.searchBox("Filter rules"), listed.length ? ui.onePage(listed).map(rule) : none, ui.pager(listed.length));
}

function rule(one) {
  const readers = one.clients.map(clientName).join(", ") || "every client";
  return h(
    "details",
    { "data-key": one.origin },
    h(
      "summary.row.rule",
      h(".what", ui.mono(one.origin), " ", one.authority === "absolute" && ui.badge("absolute", "accent")),
      h(".scope", one.scope ? ui.mono(one.scope) : ui.muted("everywhere")),
      h(".tokens", counted(one.tokens, "token")),
    ),
    h(".entry", h(".about", ui.muted(`${one.kind}, priority ${one.priority}, for ${readers}`)), h("pre", one.text.trim())),
  );
}

async function timeline(project, history, params) {
  const known = (version) => history.some((entry) => entry.version === version);
  const query = { project: project.path, older: params.older, newer: params.newer };
  const change = known(params.older) && known(params.newer) && (await getOnce("/v1/diff", query));
  const entries = history.map((entry, at) => ({ ...entry, older: history[at + 1]?.version }));
  const chosen = change && entries.find((entry) => entry.older === params.older && entry.version === params.newer);
  const line = (entry) =>
    h(
      `li.${entry.in_force ? "good" : "plain"}`,
      { "data-key": entry.version + entry.time, tabindex: -1 },
      h(
        ".step",
        h(
          ".what",
          h(".about", ui.mono(short(entry.version)), entry.in_force && ui.badge("in force", "good"), ui.when(entry.time)),
          entry.older ? some(entry.changes) : "First version",
          entry.older && ui.muted(` · ${number(entry.cost)} tokens to send`),
        ),
        h(
          ".aside",
          entry.older && entry !== chosen &&
            h("a.button", { href: linkWith({ project: project.path, older: entry.older, newer: entry.version }) }, "Diff"),
          entry === chosen && ui.closer({ older: null, newer: null }),
          !entry.in_force && ui.action("Roll back", () => steer("/v1/rollback", project, entry.version)),
        ),
      ),
      entry === chosen && diff(change),
    );
  return [
    change && !chosen &&
      ui.card(`From ${short(change.from)} to ${short(change.to)}`, ui.closer({ older: null, newer: null }), h(".entry", diff(change))),
    ui.card(
      "Timeline",
      ui.muted(counted(history.length, "version")),
      h("ol.timeline", ui.onePage(entries, "versionPage").map(line)),
      ui.pager(entries.length, "versionPage"),
    ),
  ];
}

function diff({ changes, from, to }) {
  const lines = changes.flatMap((change) => [["strong", `${change.origin} (${change.change})`], ...diffLines(change.diff)]);
  return diffBlock(lines, `livectx diff ${from} ${to}`);
}
