import { get, post } from "../api.js";
import { h } from "../dom.js";
import { visible } from "../hidden.js";
import * as ui from "../parts.js";
import { link, linkWith } from "../route.js";
import { counted, number, projectName, short } from "../words.js";
import { conflicts } from "./conflicts.js";

const TONES = { decision: "accent", handoff: "good", active: "good", blocker: "warn", paused: "warn" };
const WITHHELD = { credential: "not sent: it holds a credential", teammate: "not sent: a teammate's, and team.push_notes is off" };
const SENT_KINDS = ["decision", "handoff"];

let mustScrollToHit = false;

const kind = (word) => word && ui.badge(word, Object.hasOwn(TONES, word) ? TONES[word] : "plain");
const onlyProject = (projects) => projects.length === 1 && projects[0].id;
/** With a thought to `find`, the thread opens on the page that has it. */
const threadLink = (thread, find) => linkWith({ thread, find, hit: null, thoughtPage: null });
const threadCloser = () => ui.closer({ thread: null, thoughtPage: null, hit: null });

export async function memory(params) {
  if (params.find) return openPageOfThought(params);
  const { project } = params;
  const [overview, team, found, thread] = await Promise.all([
    get("/page/memory", { project, page: ui.pageNumber(), pinned: ui.pageNumber("pinnedPage") }),
    get("/v1/team"),
    params.q?.trim() && get("/page/search", { project, q: params.q }),
    params.thread && get("/page/thread", { thread: params.thread, page: ui.pageNumber("thoughtPage") }),
  ]);
  const { counts, projects } = overview;
  const names = projectNames(projects);
  const projectBadge = (id) => names.has(id) && h("span.badge.plain.project", names.get(id));
  const projectOf = (one) => projects.find(({ ids }) => ids.includes(one.project_id))?.id;
  const chosen = project ?? onlyProject(projects);
  const notes = [...overview.pinned, ...(thread?.thoughts ?? []), ...(found ? [...found.thoughts, ...found.context] : [])];
  const previews = await newSessions([chosen, ...notes.filter(mayBeSent).map(projectOf)]);
  const previewOf = (one) => previews.get(projectOf(one));
  const sign = (one) => sentSign(one, previewOf(one));
  const badges = (one) => [projectBadge(one.project_id), sign(one)];
  const list = [
    ui.searchBox("Search the memory"),
    found
      ? results(found, params.hit, badges)
      : [conflicts(overview.conflicts, counts.conflicts, projectBadge), threads(overview, params.thread, names)],
  ];
  const newSession = previews.get(chosen);
  const beside = () => [projects.length > 0 && handoffs(newSession), decisions(newSession), pinned(overview, previewOf, badges), nodes(team)];
  return [
    (projects.length > 1 || project) && chooser(projects, names, params),
    ui.figures(
      ["Threads", counts.threads],
      ["Thoughts", counts.thoughts],
      ["Pinned", counts.pinned],
      ["Conflicts", counts.conflicts, counts.conflicts && "warn"],
    ),
    params.thread
      ? ui.split(list, thread ? timeline(thread, params.hit, sign, projectBadge) : deletedThread())
      : h(".split.both", h(".stack", { "data-key": "list" }, list), h(".stack", beside())),
  ];
}

/** What a new session would get, by project. */
async function newSessions(projects) {
  const read = async (project) => [project, await get("/page/new-session", { project, page: ui.pageNumber("handoffPage") })];
  return new Map(await Promise.all([...new Set(projects)].filter(Boolean).map(read)));
}

function mayBeSent(one) {
  return "key" in one ? one.pinned : SENT_KINDS.includes(one.thought_type) && !one.replaced_by;
}

/** Whether new sessions get a note, and if not, why. */
function sentSign(one, newSession) {
  if (!mayBeSent(one)) return null;
  if (one.withheld) return ui.badge(WITHHELD[one.withheld], "warn");
  if (!newSession) return ui.badge("not sent: it belongs to no project", "plain");
  const isSent = "key" in one ? newSession.pinned.some(({ key }) => key === one.key) : newSession.ids.includes(one.id);
  return isSent ? ui.badge("sent to new sessions", "accent") : ui.badge("not among the latest", "plain");
}

/** A note with its Forget button beside it, since the note itself may be a link. */
function forgettable(one, content) {
  const [kind, name, words] = "key" in one ? ["entry", one.key, one.key] : ["thought", one.id, one.content];
  const question = `Forget this for good? Open sessions are told that it is withdrawn.\n\n${visible((words ?? "").slice(0, 200))}`;
  const forget = async () => (confirm(question) ? post("/page/forget", { kind, name }) : "Nothing was forgotten.");
  return h(".forgettable", { "data-key": `${kind} ${name}` }, content, ui.action("Forget", forget));
}

/** The page goes into the address, so that Previous and Next go on from there. */
async function openPageOfThought({ thread, find }) {
  const address = location.hash;
  const thoughtPage = await get("/page/thought-page", { thread, thought: find });
  if (address !== location.hash) return;
  mustScrollToHit = true;
  location.replace(linkWith({ find: null, hit: find, thoughtPage }));
}

/** A name for each id. Projects of one name are told apart by their folders, or else by their repositories. */
function projectNames(projects) {
  const byName = Map.groupBy(projects, (one) => one.name);
  const name = (project) => {
    const namesakes = byName.get(project.name);
    if (namesakes.length === 1) return project.name;
    const folders = namesakes.map((one) => one.location).filter(Boolean);
    const hasOwnFolder = folders.filter((folder) => folder === project.location).length === 1;
    return hasOwnFolder ? projectName(project.location, folders) : `${project.name} (${project.repo_id ?? project.id})`;
  };
  return new Map(projects.flatMap((one) => [one.id, ...one.ids].map((id) => [id, name(one)])));
}

function chooser(projects, names, { project: chosen, q }) {
  const chip = (words, project, title) =>
    h("a.button", { href: link({ view: "memory", project, q }), title, "aria-current": project === chosen && "true" }, words);
  const chips = projects.map((one) => chip(names.get(one.id), one.id, one.location));
  return h("nav.chips", { "aria-label": "Projects" }, chip("All projects"), chips);
}

function results({ thoughts, context }, chosen, badges) {
  const all = [...thoughts, ...context].toSorted((a, b) => b.score - a.score);
  const hit = (one) => ("key" in one ? entry(one, badges(one)) : thoughtRow(one, chosen, badges(one)));
  return ui.card(
    "Results",
    ui.muted(all.length < ui.PAGE ? "best first" : `the best ${ui.PAGE}`),
    all.length ? all.slice(0, ui.PAGE).map(hit) : ui.empty("Nothing found", "Try other words."),
  );
}

function thoughtRow(one, chosen, badges) {
  const href = one.thread_id && threadLink(one.thread_id, one.id);
  return forgettable(one, ui.row("note", { href, key: one.id, chosen: one.id === chosen }, thought(one, badges)));
}

function thought(one, badges) {
  const replaced = one.replaced_by && ui.badge("replaced", "warn");
  const about = h(".about", kind(one.thought_type), replaced, badges, ui.muted(one.author), ui.when(one.time), ui.muted(`note ${one.id}`));
  return [about, h("p.text", one.sent ?? one.content)];
}

function entry(one, badges, sent) {
  const about = h(".about", ui.mono(one.key), badges, ui.muted(one.label), ui.when(one.time));
  const value = h("p.text", one.outline);
  const body = sent ? [h("p.text", sent), h("details", h("summary.muted", "The whole value"), value)] : value;
  return forgettable(one, h("article.entry", about, body));
}

function threads({ threads: all, counts }, chosen, names) {
  const line = (one) =>
    ui.row(
      "thread",
      { href: threadLink(one.id), key: one.id, chosen: one.id === chosen },
      h(".what", h("strong", one.name), " ", ui.muted(names.get(one.project_id))),
      h("", kind(one.status)),
      h(".tokens", counted(one.count, "thought")),
      h(".seen", ui.when(one.time)),
    );
  const advice = "Ask an assistant to record a decision in the memory, or bring yours in with `livectx memory import`.";
  return ui.card("Threads", null, counts.threads ? all.map(line) : ui.empty("No threads yet", advice), ui.pager(counts.threads));
}

function timeline(thread, hit, sign, projectBadge) {
  if (mustScrollToHit) requestAnimationFrame(() => document.querySelector(".timeline .hit")?.scrollIntoView({ block: "center" }));
  mustScrollToHit = false;
  const line = (one) => h(one.id === hit ? "li.hit.accent" : "li", { "data-key": one.id }, forgettable(one, h("", thought(one, sign(one)))));
  return ui.card(
    thread.name ?? "Thread",
    [projectBadge(thread.project_id), threadCloser()],
    thread.description && h("p.entry.muted", thread.description),
    h("ol.timeline", thread.thoughts.map(line)),
    !thread.count && ui.empty("No thoughts yet", "Assistants add them with `memory_log_thought`."),
    ui.pager(thread.count, "thoughtPage"),
  );
}

function deletedThread() {
  return ui.card("Thread", threadCloser(), ui.empty("That thread is no longer in the memory", "Choose another."));
}

function handoffs(newSession) {
  if (!newSession) return ui.card("Latest handoffs", null, h("p.entry.muted", "Choose a project to see what a new session there would get."));
  const { handoffs: all, handoff_count: count } = newSession;
  const branch = (one) => (one.branch ? ui.mono(one.branch) : count > 1 && ui.muted("on any other branch"));
  return ui.card(
    "Latest handoffs",
    ui.muted("as a new session gets them"),
    all.map((one) => thoughtRow(one, null, branch(one))),
    !all.length && h("p.entry.muted", "A new session would get no handoff. Ask an assistant to hand off before it ends."),
    ui.pager(count, "handoffPage"),
  );
}

function decisions(newSession) {
  const rows = newSession?.decisions.map((one) => thoughtRow(one)) ?? [];
  return rows.length > 0 && ui.card("Latest decisions", ui.muted("as a new session gets them"), rows);
}

function pinned({ pinned: entries, counts }, previewOf, badges) {
  const advice = "Ask an assistant to pin a fact. Every session in that project then gets it unasked.";
  const line = (one) => entry(one, badges(one), previewOf(one)?.pinned.find(({ key }) => key === one.key)?.sent);
  return ui.card("Pinned context", null, counts.pinned ? entries.map(line) : ui.empty("Nothing is pinned", advice), ui.pager(counts.pinned, "pinnedPage"));
}

function nodes(team) {
  const line = (node) => {
    const [words, tone] = node.online === null ? ["unknown", "plain"] : node.online ? ["online", "good"] : ["offline", "bad"];
    const log = node.position === null ? "" : `position ${number(node.position)}, outbox ${number(node.outbox ?? 0)}`;
    return ui.row(
      "node",
      { key: node.node },
      h(".what", h("strong", node.node), " ", node.this && ui.muted("this one")),
      ui.state(words, tone),
      ui.muted(log),
      h("code", { title: "Its version of the shared rules" }, short(node.rule_version)),
    );
  };
  const alone = team.replication.state === "off";
  return ui.card(
    "Team nodes",
    ui.muted(`replication: ${team.replication.state}`),
    team.nodes.map(line),
    alone && h("p.entry.muted", ui.prose("To share this memory with other machines, set `team.etcd` in `config.yaml`.")),
  );
}
