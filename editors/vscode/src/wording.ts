/** What the user is told, given what the daemon said. No I/O. */

import type { RefreshEvent, Report, ReviewEntry, Session } from "./daemon";

const STATES = new Map([
  ["paused", "paused"],
  ["rolled-back", "rolled back"],
]);
const NAMES_SHOWN = 3;

export interface Status {
  state: string;
  sessions: Session[];
  problems: string[];
  review: ReviewEntry[];
}

/** One project's part of the daemon's status. */
export function statusOf(report: Report, project: string): Status {
  const own = report.projects.find((one) => one.path === project);
  return {
    state: own?.state ?? "live",
    problems: own?.problems ?? [],
    review: own?.review ?? [],
    sessions: report.sessions.filter((session) => session.project === project),
  };
}

/** It holds no text from the daemon, because the status bar would draw any `$(name)` in it as an icon. */
export function indicator(status: Status | undefined): string {
  if (!status) return "livectx: down";
  const all = status.sessions.length;
  const behind = status.sessions.filter((session) => !session.current).length;
  const problems = status.problems.length;
  const parts = [
    all === 0 ? "no sessions" : behind === 0 ? `${all} current` : `${behind} of ${all} behind`,
    STATES.get(status.state),
    status.review.length > 0 && `${status.review.length} to review`,
    problems > 0 && `${problems} ${problems === 1 ? "problem" : "problems"}`,
  ];
  return `livectx: ${parts.filter(Boolean).join(", ")}`;
}

export function details(status: Status | undefined): string {
  if (!status) return "The daemon does not answer; run `livectx start`.";
  const sessions = status.sessions.map(({ client, short_id: name, current }) => {
    return `${client} ${name}: ${current ? "current" : "behind"}`;
  });
  const review = status.review.length > 0 ? [reviewAnnouncement(status.review)] : [];
  return [...sessions, ...review, ...status.problems].join("\n");
}

export function announcement(event: RefreshEvent): string {
  if (!event.success) return `${event.metadata.throttled ? "" : "refresh failed: "}${event.error}`;
  const names = event.changes_detected;
  return names.length === 0 ? "nothing changed" : `refreshed ${some(names)}`;
}

export function reviewAnnouncement(entries: ReviewEntry[]): string {
  const names = entries.filter(({ reason }) => reason !== "proposal").map(({ origin }) => origin);
  const proposed = entries.length - names.length;
  if (proposed > 0) names.unshift(proposed === 1 ? "a proposed rule" : `${proposed} proposed rules`);
  return `run \`livectx review\` to decide on ${some(names)}`;
}

/** What an entry is announced once by. A held file gets a new id each time it is saved, and that is no news. */
export function reviewKey({ id, origin, reason }: ReviewEntry): string {
  return reason === "proposal" ? id : origin;
}

function some(names: string[]): string {
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
  return names.slice(0, NAMES_SHOWN).join(", ") + more;
}

/**
 * A refresh that the user `asked` for arrives twice, as the answer and on the stream. A failed one is tried
 * again and again, and only the first failure is news.
 */
export function isNews(event: RefreshEvent, last: RefreshEvent | undefined, asked: boolean): boolean {
  if (!last) return true;
  if (event.id === last.id && event.time === last.time) return false;
  return asked || event.success || event.error !== last.error;
}

/** A notification makes `[label](command:name)` a link that runs the command, and a file can have that name. */
export function notification(text: string): string {
  return `livectx: ${text.replaceAll("](", "] (")}`;
}
