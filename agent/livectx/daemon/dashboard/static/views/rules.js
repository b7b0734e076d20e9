import { get, getOnce, post } from "../api.js";
import { changesBlock } from "../diff.js";
import { h } from "../dom.js";
import * as ui from "../parts.js";
import { link, linkWith } from "../route.js";
import { clientName, counted, number, servedName, short, shortPath, some } from "../words.js";

// In the address, this stands for whatever the files hold now, so that the diff follows as they are mended.
const FILES = "files";
const HOLDS = { paused: "paused", "rolled-back": "rolled back" };

export const holdBadge = (project) => project.state in HOLDS && ui.badge(HOLDS[project.state], "warn");

/** Says that a client works without another client's instruction files. `hint` is one of a project's `unshared_files`. */
export function unsharedNotice(hint) {
  const advice = [`${clientName(hint.client)} works here without ${some(hint.files, 3)}. Run `, ui.mono(`livectx share ${hint.name}`), "."];
  return ui.notice("accent", h("span", advice));
}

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
      servedName(one.path, status),
    );
  const chips = (projects.length > 1 || !project) && h("nav.chips", { "aria-label": "Projects" }, projects.map(chip));
  if (!project?.exists) {
    return [chips, ui.empty(`${servedName(params.project, status)} is not being served`, "Its folder is gone, or it is excluded.")];
  }
  const [report, history] = await Promise.all([
    getOnce("/v1/rules", { project: project.path }, project),
    get("/v1/history", { project: project.path }),
  ]);
  return [
    chips,
    heading(project, status),
    resumeNotice(project, history),
    project.unshared_files.map(unsharedNotice),
    project.problems.map((problem) => ui.notice("warn", h("span", ui.prose(problem)))),
    h(".columns", h(".stack", ruleList(report.rules)), h(".stack", await timeline(project, history, params, status))),
  ];
}

/** A pause or a rollback changes no file. The newest version in the history is the one that the files hold. */
function resumeNotice(project, history) {
  const newest = history[0]?.version;
  if (project.state === "live" || !newest || newest === project.version) return null;
  const words = project.state === "paused" ? "The files have been edited, and hold version " : "The files still hold version ";
  const href = linkWith({ older: null, newer: FILES, step: null });
  return ui.notice(
    "warn",
    h("span", words, ui.mono(short(newest)), ", which Resume will send. If it is wrong, mend the files first."),
    history.some((entry) => entry.in_force) && h("a.button", { href }, "See the change"),
  );
}

const leftAlone = (files) => `Not rolled back, since your own files are for all projects: ${files.join(", ")}.`;

async function steer(route, project, status, version) {
  const outcome = await post(route, { project: project.path, version });
  const words = outcome.state in HOLDS ? `is ${HOLDS[outcome.state]}, at` : "follows its files, at";
  const left = outcome.left.length ? ` ${leftAlone(outcome.left)}` : "";
  return `${servedName(project.path, status)} ${words} version ${short(outcome.version)}.${left}`;
}

function heading(project, status) {
  const refresh = async () => {
    const [event] = await post("/v1/refresh", { project: project.path, force: true });
    const [changes, notFetched] = [some(event.changes_detected), event.metadata.not_fetched];
    if (event.error || !notFetched) return event.error ?? `Refreshed: ${changes || "no change"}.`;
    return `Refreshed only in part${changes && `: ${changes}`}. ${some(notFetched)}.`;
  };
  const [[client, tokens]] = Object.entries(project.tokens_per_request).sort((a, b) => b[1] - a[1]);
  const cost = `${counted(tokens, "token")} in each request of ${clientName(client)}`;
  const sizes = `${shortPath(project.path, status)} · ${counted(project.rules, "rule")} · ${cost} · `;
  return h(
    ".heading",
    { "data-key": project.path },
    h("", h("h2", servedName(project.path, status), " ", holdBadge(project)), ui.muted(sizes, ui.mono(short(project.version)))),
    h(
      ".aside",
      ui.action("Refresh now", refresh),
      project.state === "live"
        ? ui.action("Pause", () => steer("/v1/pause", project, status))
        : ui.action("Resume", () => steer("/v1/resume", project, status), "primary"),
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

/** The same change can be in the history twice, so a step is known by its second, and its place within that second. */
function stepId(history, at) {
  const { time } = history[at];
  return `${time}-${history.findLastIndex((entry) => entry.time === time) - at}`;
}

async function timeline(project, history, params, status) {
  const known = (version) => history.some((entry) => entry.version === version);
  const inForce = history.find((entry) => entry.in_force);
  const { older, newer } = params.newer === FILES ? { older: inForce?.version, newer: history[0]?.version } : params;
  const isOver = params.newer === FILES && (older === newer || newer === project.version);
  const change = !isOver && known(older) && known(newer) && (await getOnce("/v1/diff", { project: project.path, older, newer }));
  const entries = history.map((entry, at) => ({ ...entry, older: history[at + 1]?.version, id: stepId(history, at) }));
  const chosen = change && entries.find((entry) => entry.id === params.step);
  const closer = () => ui.closer({ older: null, newer: null, step: null });
  const line = (entry) =>
    h(
      `li.${entry.in_force ? "good" : "plain"}`,
      { "data-key": entry.id, tabindex: -1 },
      h(
        ".step",
        h(
          ".what",
          h(".about", ui.mono(short(entry.version)), entry.in_force && ui.badge("in force", "good"), ui.when(entry.time)),
          entry.older ? some(entry.changes) : "First version",
          entry.older && ui.muted(` · ${number(entry.cost)} tokens to send`),
          entry.left.length > 0 && h("", ui.muted(`${leftAlone(entry.left)} With that, the version in force is ${short(entry.in_force_as)}.`)),
        ),
        h(
          ".aside",
          entry.older && entry !== chosen &&
            h("a.button.open", { href: linkWith({ older: entry.older, newer: entry.version, step: entry.id }) }, "Diff"),
          entry === chosen && closer(),
          !entry.in_force && entry.version !== project.version &&
            ui.action("Roll back to this version", () => steer("/v1/rollback", project, status, entry.version)),
        ),
      ),
      entry === chosen && diff(change),
    );
  return [
    change && !chosen &&
      ui.card(`From ${short(change.from)} to ${short(change.to)}`, closer(), h(".entry", diff(change))),
    ui.card(
      "Timeline",
      ui.muted(counted(history.length, "version")),
      h("ol.timeline", ui.onePage(entries, "versionPage").map(line)),
      ui.pager(entries.length, "versionPage"),
    ),
  ];
}

function diff({ changes, from, to }) {
  return changesBlock(changes, `livectx diff ${from} ${to}`);
}
