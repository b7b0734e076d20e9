/** What the user is told, given what the daemon said. No I/O. */

import type { RefreshEvent, Report, Session } from "./daemon";

const STATES = new Map([
  ["paused", "paused"],
  ["rolled-back", "rolled back"],
]);
const NAMES_SHOWN = 3;

export interface Status {
  state: string;
  sessions: Session[];
  problems: string[];
}

/** One project's part of the daemon's status. */
export function statusOf(report: Report, project: string): Status {
  const own = report.projects.find((one) => one.path === project);
  return {
    state: own?.state ?? "live",
    problems: own?.problems ?? [],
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
    problems > 0 && `${problems} ${problems === 1 ? "problem" : "problems"}`,
  ];
  return `livectx: ${parts.filter(Boolean).join(", ")}`;
}

export function details(status: Status | undefined): string {
  if (!status) return "The daemon does not answer; run `livectx start`.";
  const sessions = status.sessions.map(({ client, id, agent, current }) => {
    const name = agent ? `${id.slice(0, 8)}/${agent.slice(0, 8)}` : id.slice(0, 8);
    return `${client} ${name}: ${current ? "current" : "behind"}`;
  });
  return [...sessions, ...status.problems].join("\n");
}

export function announcement(event: RefreshEvent): string {
  if (!event.success) return `${event.metadata.throttled ? "" : "refresh failed: "}${event.error}`;
  const names = event.changes_detected;
  if (names.length === 0) return "nothing changed";
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
  return `refreshed ${names.slice(0, NAMES_SHOWN).join(", ")}${more}`;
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
