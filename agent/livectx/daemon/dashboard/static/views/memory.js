import { get, post } from "../api.js";
import { h } from "../dom.js";
import * as ui from "../parts.js";
import { linkWith } from "../route.js";
import { counted, number, short } from "../words.js";

const TONES = { decision: "accent", handoff: "good", active: "good", blocker: "warn", paused: "warn" };

const kind = (word) => word && ui.badge(word, Object.hasOwn(TONES, word) ? TONES[word] : "plain");
const threadLink = (thread) => linkWith({ thread, thoughtPage: null });

export async function memory(params) {
  const [overview, team, found, thread] = await Promise.all([
    get("/page/memory", { page: ui.pageNumber(), pinned: ui.pageNumber("pinnedPage") }),
    get("/v1/team"),
    params.q?.trim() && get("/page/search", { q: params.q }),
    params.thread && get("/page/thread", { thread: params.thread, page: ui.pageNumber("thoughtPage") }),
  ]);
  const { counts } = overview;
  const list = [
    ui.searchBox("Search the memory"),
    found ? results(found) : [conflicts(overview.conflicts, counts.conflicts), threads(overview, params.thread)],
  ];
  return [
    ui.figures(
      ["Threads", counts.threads],
      ["Thoughts", counts.thoughts],
      ["Pinned", counts.pinned],
      ["Conflicts", counts.conflicts, counts.conflicts && "warn"],
    ),
    thread ? ui.split(list, timeline(thread)) : h(".split.both", h(".stack", { "data-key": "list" }, list), h(".stack", pinned(overview.pinned, counts.pinned), nodes(team))),
  ];
}

function results({ thoughts, context }) {
  const hit = (one) => ui.row("note", { href: one.thread_id && threadLink(one.thread_id), key: one.id }, thought(one));
  return ui.card(
    "Results",
    ui.muted(thoughts.length < ui.PAGE ? "best first" : `the best ${ui.PAGE}`),
    context.map(entry),
    thoughts.map(hit),
    !thoughts.length && !context.length && ui.empty("Nothing found", "Try other words."),
  );
}

function thought(one) {
  return [h(".about", kind(one.thought_type), ui.muted(one.author), ui.when(one.time)), h("p.text", one.content)];
}

function entry(one) {
  const about = h(".about", ui.mono(one.key), one.project && ui.badge(one.project), ui.muted(one.label), ui.when(one.time));
  return h("article.entry", { "data-key": one.key }, about, h("p.text", one.value));
}

function threads({ threads: all, counts }, chosen) {
  const line = (one) =>
    ui.row(
      "thread",
      { href: threadLink(one.id), key: one.id, chosen: one.id === chosen },
      h(".what", h("strong", one.name), " ", ui.muted(one.project)),
      h("", kind(one.status)),
      h(".tokens", counted(one.count, "thought")),
      h(".seen", ui.when(one.time)),
    );
  const advice = "Ask an assistant to record a decision in the memory, or bring yours in with `livectx memory import`.";
  return ui.card("Threads", null, counts.threads ? all.map(line) : ui.empty("No threads yet", advice), ui.pager(counts.threads));
}

function timeline(thread) {
  return ui.card(
    thread.name ?? "Thread",
    ui.closer({ thread: null, thoughtPage: null }),
    thread.description && h("p.entry.muted", thread.description),
    h("ol.timeline", thread.thoughts.map((one) => h("li", { "data-key": one.id }, thought(one)))),
    !thread.count && ui.empty("No thoughts yet", "Assistants add them with `memory_log_thought`."),
    ui.pager(thread.count, "thoughtPage"),
  );
}

function pinned(entries, total) {
  const advice = "Ask an assistant to pin a fact. Every session in that project then gets it unasked.";
  return ui.card("Pinned context", null, total ? entries.map(entry) : ui.empty("Nothing is pinned", advice), ui.pager(total, "pinnedPage"));
}

function conflicts(all, total) {
  const rival = ({ key, values }, value, at) => {
    const keep = async () => {
      await post("/page/resolve", { key, keep: at + 1, times: values.map((one) => one.time) });
      return "The conflict is resolved.";
    };
    const about = h(".about", at === 0 && ui.badge("in use"), ui.muted(value.author), ui.when(value.time));
    return h(".step.rival", h(".what", about, h("p.text", value.value)), ui.action("Keep this", keep));
  };
  const conflict = (one) =>
    h(
      "article.entry",
      { "data-key": one.key },
      h(".about", ui.badge(one.kind, "warn"), ui.mono(one.key)),
      one.values.map((value, at) => rival(one, value, at)),
    );
  return all.length > 0 && ui.card("Conflicts", ui.muted(total > all.length ? `the first ${all.length}` : "written in two places at once"), all.map(conflict));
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
