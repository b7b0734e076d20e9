import { get, post } from "../api.js";
import { MOST_DIFF_LINES, diffBlock, diffLines } from "../diff.js";
import { h } from "../dom.js";
import { ListLock } from "../lock.js";
import * as ui from "../parts.js";
import { link } from "../route.js";
import { counted, servedName, shortPath } from "../words.js";
import { holdBadge } from "./rules.js";

const REASONS = {
  foreign: ["untrusted branch", "warn"],
  "hidden-characters": ["hidden characters", "bad"],
  "assistant-edit": ["assistant's edit", "warn"],
  proposal: ["proposal", "accent"],
};
const ADVICE =
  "A change to the rules from an untrusted branch, one with hidden characters, an assistant's edit of a guard " +
  "and a proposed rule wait here until you decide.";

const lock = new ListLock();

export const waitingCount = (status) => status.projects.reduce((sum, project) => sum + project.review.length, 0);

/** For the top of every other view. */
export function reviewNotice(status) {
  const count = waitingCount(status);
  const words = `${counted(count, "change")} to the rules ${count === 1 ? "waits" : "wait"} for your review.`;
  return count > 0 && h(".banner", ui.notice("warn", h("strong", words), h("a.button", { href: link({ view: "review" }) }, "Review")));
}

export async function review(params, status) {
  const all = await get("/page/review");
  const [waiting, rejected] = [false, true].map((wanted) => all.filter((entry) => entry.rejected === wanted));
  lock.noteList(all.map((entry) => [entry.project, entry.id, entry.rejected]));
  return [
    waiting.length ? cards(waiting, "page", status) : ui.empty("Nothing waits for review", ADVICE),
    rejected.length > 0 &&
      h(
        "details.rejected",
        h("summary", `${counted(rejected.length, "rejected change")}, not in force`),
        cards(rejected, "rejectedPage", status),
      ),
  ];
}

function cards(entries, pageName, status) {
  const card = ([path, own]) => {
    const name = h("a", { href: link({ view: "rules", project: path }) }, servedName(path, status));
    const project = status.projects.find((one) => one.path === path);
    return ui.card(h("span.title", name, ui.muted(shortPath(path, status))), project && holdBadge(project), own.map(article));
  };
  const groups = Map.groupBy(ui.onePage(entries, pageName), (entry) => entry.project);
  return h(".stack", [...groups].map(card), ui.pager(entries.length, pageName));
}

function article(entry) {
  const lines = diffLines(entry.diff);
  const button = (label, route) => {
    const made = ui.action(label, () => decide(route, entry));
    made.disabled = lock.isOn;
    return made;
  };
  // What the page cannot show in full is not accepted from it.
  const isWhole = lines.length <= MOST_DIFF_LINES;
  return h(
    "article.entry",
    { "data-key": entry.id },
    h(
      ".heading",
      h(".about", h("strong", ui.mono(entry.origin)), entry.reason in REASONS && ui.badge(...REASONS[entry.reason]), h("code.muted", entry.id)),
      entry.rejected && entry.reason === "proposal"
        ? h(".aside", button("Undo", "/page/restore"))
        : h(".aside", isWhole && button("Accept", "/v1/accept"), !entry.rejected && button("Reject", "/v1/reject")),
    ),
    h("p", `The change ${entry.explanation}.`),
    !isWhole && h("p", ui.prose("It is too long for this page, so read it with `livectx review` and accept it there.")),
    diffBlock(lines, "livectx review"),
  );
}

async function decide(route, entry) {
  const outcome = await post(route, { project: entry.project, ids: [entry.id] });
  const what = entry.reason === "proposal" ? "the proposed rule" : `the change to ${entry.origin}`;
  if (route === "/page/restore") return "The proposed rule waits again.";
  if (route === "/v1/reject") return `Rejected ${what}.`;
  if (outcome.entries[0].still_held) return `Accepted ${what}. It is not in force, since another change to that file is held.`;
  return `Accepted ${what}.${outcome.state === "live" ? "" : " Sessions get it once you resume."}`;
}
