import { get } from "../api.js";
import { h } from "../dom.js";
import * as ui from "../parts.js";
import { counted, folderName, shortPath } from "../words.js";

const NAMES = {
  watcher: "Watcher",
  qdrant: "Qdrant",
  state: "State",
  memory: "Memory",
  chat: "Chats",
  mqtt: "MQTT broker",
  replication: "Replication",
  backup: "Backup",
};

export async function health(params, status, { isOpening }) {
  const { alerts: own, sources, hooks, counts } = await get("/page/health", { check: isOpening });
  const alerts = [...status.client_problems.map((message) => ({ source: "clients", message })), ...own];
  const queued = status.mqtt.queued > 0 && ui.muted(`${counted(status.mqtt.queued, "event")} waiting for the broker`);
  const latest = hooks.minutes.at(-1);
  return [
    ui.figures(
      ["Alerts", alerts.length, alerts.length ? "bad" : "good"],
      ["Hooks", counts.hooks ?? 0],
      ["Deliveries", counts.deliveries ?? 0],
      ["Hook time", latest && `${latest.median_ms}\u00a0ms`],
    ),
    alerts.length > 0 && ui.card("Alerts", null, ui.onePage(alerts).map(alert), ui.pager(alerts.length)),
    h(
      ".columns",
      ui.card(
        "Hook latency",
        [ui.state("median", "accent"), ui.state("95th percentile", "plain")],
        latest ? chart(hooks) : ui.empty("No hooks in the last hour", "Send a prompt in an assistant, or run `livectx doctor`."),
      ),
      ui.card("Sources and stores", queued, sources.map((one) => source(one, status))),
    ),
  ];
}

function alert({ source: name, project, message, since }) {
  const about = h(".about", ui.state(name, "bad"), project && ui.badge(folderName(project)), ui.when(since));
  return h("article.entry", about, h("p.text", ui.prose(message)));
}

function source({ name, up, state, detail, checked }, status) {
  const tone = up === null ? "plain" : up ? "good" : "bad";
  const about = h(".what.muted", { title: detail }, checked && ["checked ", ui.when(checked), " · "], shortPath(detail, status));
  return ui.row("source", { key: name }, h("strong", NAMES[name] ?? name), ui.state(state, tone), about);
}

/** Placed in percentages, so that its text keeps its size at any width. */
function chart({ minutes, span }) {
  const highest = Math.max(...minutes.map((minute) => minute.p95_ms));
  const top = [4, 8, 20, 40, 80, 200, 400, 800, 2000].find((ms) => ms >= highest) ?? highest;
  const shown = minutes[0].minutes_ago < 15 ? 15 : span;
  const [base, tall, slot] = [88, 82, 87 / shown];
  const y = (ms) => `${base - (tall * ms) / top}%`;
  const left = (age) => 13 + (shown - 1 - age) * slot;
  const grid = (ms) => [
    h("line", { x1: "13%", x2: "100%", y1: y(ms), y2: y(ms) }),
    h("text", { x: "11%", y: y(ms), dy: 4, "text-anchor": "end" }, `${ms} ms`),
  ];
  const bar = (kind, age, ms) =>
    h(`rect.${kind}`, { x: `${left(age) + slot * 0.15}%`, width: `${slot * 0.7}%`, y: y(ms), height: `${(tall * ms) / top}%`, rx: 1.5 });
  const column = ({ minutes_ago: age, count, median_ms: median, p95_ms: p95 }) =>
    h("g", h("title", `${counted(count, "hook")}: median ${median} ms, 95th percentile ${p95} ms`), bar("p95", age, p95), bar("median", age, median));
  return h(
    ".entry",
    h(
      "svg.chart",
      { role: "img", "aria-label": `Hook latency in the last ${shown} minutes; the slowest minute took ${highest} ms` },
      [0, 1, 2, 3, 4].map((step) => grid((top * step) / 4)),
      minutes.map(column),
      h("text", { x: "13%", y: "98%" }, `${shown} min ago`),
      h("text", { x: "100%", y: "98%", "text-anchor": "end" }, "now"),
    ),
  );
}
