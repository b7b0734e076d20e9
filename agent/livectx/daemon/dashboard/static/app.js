// Loads the view that the address names, and again whenever the daemon has news.

import { Away, Locked, TimedOut, follow, get, shareToken, takeToken } from "./api.js";
import { h, show } from "./dom.js";
import { pressed } from "./keys.js";
import { badge, empty, notice, prose, state } from "./parts.js";
import { here, link } from "./route.js";
import { chats } from "./views/chats.js";
import { guards } from "./views/guards.js";
import { health } from "./views/health.js";
import { memory } from "./views/memory.js";
import { review, reviewNotice, waitingCount } from "./views/review.js";
import { rules } from "./views/rules.js";
import { sessions } from "./views/sessions.js";

// Chats has a tab only for some, and comes last so that the others' keys stay the same.
const VIEWS = { sessions, review, guards, rules, memory, health, chats };
// Not all that changes is an event: a session that opens, a new thought.
const POLL_MS = 3000;
const LONGEST_POLL_MS = 10_000;
// A frozen daemon keeps its connections open, so only its silence shows that something is wrong.
const SILENCE_MS = 4000;

const news = new BroadcastChannel("news");
const main = document.getElementById("main");
const silence = document.getElementById("silence");
let status, statusAt, loading, again, timer, due, stream, shown, tookMs = 0;

const current = () => (Object.hasOwn(VIEWS, here().view) ? here().view : "sessions");
const titled = (name) => name[0].toUpperCase() + name.slice(1);

function loadIn(ms) {
  if (timer && due <= Date.now() + ms) return;
  clearTimeout(timer);
  due = Date.now() + ms;
  timer = setTimeout(load, ms);
}

/** The longer the daemon takes to answer, the less often it is asked. */
function heard() {
  statusAt = 0;
  loadIn(100 + 2 * tookMs);
}

async function load() {
  clearTimeout(timer);
  timer = null;
  again = loading;
  if (loading || (document.hidden && status)) return;
  loading = true;
  const [started, address] = [Date.now(), location.hash];
  const warning = setTimeout(warnOfSilence, SILENCE_MS);
  try {
    if (!(started - statusAt < POLL_MS)) {
      statusAt = started;
      status = await get("/page/status");
    }
    const content = await VIEWS[current()](here(), status, { isOpening: shown !== current() });
    show(silence);
    if (content && address === location.hash) draw(content);
    drawTop(state("Live", "good"));
    listen();
  } catch (error) {
    fail(error);
  }
  clearTimeout(warning);
  // The length of a silence says nothing of how long the next answer will take.
  if (Date.now() - started < SILENCE_MS) tookMs = Date.now() - started;
  loading = false;
  if (again) loadIn(address === location.hash ? 2 * tookMs : 0);
  else if (sessionStorage.token) loadIn(Math.min(LONGEST_POLL_MS, Math.max(POLL_MS, 10 * tookMs)));
}

/** What the page last showed stays, since it may be all that can be learnt. */
function warnOfSilence() {
  const advice = "What this page shows may be out of date, and sessions may not be getting their rules. Try `livectx doctor`.";
  show(silence, notice("bad", h("span", h("strong", "The daemon is not answering. "), prose(advice))));
  drawTop(state("Not answering", "bad"));
}

function draw(content) {
  const had = main.querySelector("aside");
  const around = document.activeElement.closest("[tabindex]");
  const banner = status && current() !== "review" && reviewNotice(status);
  show(main, h(".view", { "data-key": current() }, h("h1", titled(current())), banner, content));
  // The control that had the focus may have gone.
  if (document.activeElement === document.body) around?.focus({ preventScroll: true });
  const detail = main.querySelector("aside");
  if (shown !== current() || (detail && detail !== had && !main.querySelector(".split > div").checkVisibility())) scrollTo(0, 0);
  shown = current();
}

function fail(error) {
  statusAt = 0;
  if (error instanceof TimedOut) return warnOfSilence();
  show(silence);
  if (error instanceof Locked) {
    status = null;
    draw(empty("This page needs its token", "Run `livectx dashboard`, and open the address that it prints."));
    drawTop(state("Locked", "plain"));
  } else if (error instanceof Away) {
    draw(empty("The daemon cannot be reached", "Run `livectx start`, and then `livectx dashboard`."));
    drawTop(state("Offline", "bad"));
  } else {
    draw(notice("bad", h("span", prose(error.message)), h("a.button", { href: link({ view: current() }) }, "Back")));
    drawTop(state("Live", "good"));
  }
}

function drawTop(connection) {
  const problems = new Set(status ? [status, ...status.projects].flatMap((one) => one.problems) : []).size;
  const notCurrent = status?.sessions.filter((session) => session.state !== "current").length;
  const waiting = status ? waitingCount(status) : 0;
  const badges = {
    sessions: notCurrent > 0 && badge(notCurrent, "warn"),
    health: problems > 0 && badge(problems, "bad"),
    review: waiting > 0 && badge(waiting, "warn"),
  };
  const tab = (view, at) =>
    h(
      "a",
      { href: link({ view }), "aria-current": view === current() && "page", "aria-keyshortcuts": at + 1 },
      titled(view),
      badges[view] && h("span", { "aria-hidden": "true" }, badges[view]),
    );
  const hasTab = (view) => view !== "chats" || view === current() || status?.has_chats;
  document.title = `${waiting ? `(${waiting}) ` : ""}${titled(current())} · livectx`;
  show(
    document.getElementById("top"),
    h(".brand", h("img", { src: "icon.svg", alt: "" }), "livectx", h("span.muted", status?.node)),
    h("nav", { "aria-label": "Views" }, Object.keys(VIEWS).filter(hasTab).map(tab)),
    h(".tools", connection, h("button.button", { onclick: switchTheme, "aria-label": "Light or dark" }, h("i.theme"))),
  );
}

/** A browser allows only six connections to one port, so one visible tab follows the stream and tells the others. */
function listen() {
  if (stream || document.hidden) return;
  const { signal } = (stream = new AbortController());
  const tell = () => {
    news.postMessage(null);
    heard();
  };
  navigator.locks
    .request("events", { signal }, () => follow(tell, signal))
    .catch(() => {})
    .then(() => {
      stream = null;
      loadIn(1000);
    });
}

function switchTheme() {
  const dark = (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  document.documentElement.dataset.theme = localStorage.theme = dark ? "light" : "dark";
}

function loadAfresh() {
  statusAt = 0;
  load();
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
addEventListener("keydown", (event) => pressed(event, Object.keys(VIEWS)));
addEventListener("stale", loadAfresh);
addEventListener("hashchange", () => (takeToken() ? loadAfresh() : load()));
document.addEventListener("visibilitychange", () => (document.hidden ? stream?.abort() : loadAfresh()));
news.onmessage = heard;
takeToken();
shareToken(loadAfresh);
load();
