/** The daemon's HTTP API, on its Unix socket. */

import { type IncomingMessage, request } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const ANSWER_MS = 30_000;
const RECONNECT_MS = 2_000;

export interface DaemonEvent {
  type: string;
  project: string | null;
}

export interface RefreshEvent extends DaemonEvent {
  type: "refresh";
  project: string;
  id: number;
  time: string;
  success: boolean;
  changes_detected: string[];
  error: string | null;
  metadata: { throttled?: boolean };
}

export interface Session {
  client: string;
  id: string;
  short_id: string;
  project: string;
  current: boolean;
}

/** A held change or a proposed rule. */
export interface ReviewEntry {
  id: string;
  origin: string;
  reason: string;
}

export interface Report {
  projects: { path: string; problems: string[]; state?: string; review?: ReviewEntry[] }[];
  sessions: Session[];
}

export class Daemon {
  constructor(private readonly socket: string) {}

  status(): Promise<Report> {
    return this.ask("/v1/status");
  }

  refresh(project: string, force: boolean): Promise<RefreshEvent[]> {
    return this.ask("/v1/refresh", { project, force });
  }

  async diff(project: string): Promise<string> {
    return (await this.ask<{ text: string }>(`/v1/diff?visible=true&project=${encodeURIComponent(project)}`)).text;
  }

  /** Follows the event stream until `signal` aborts. `onConnection` hears it open, and hears an open one end. */
  async follow(signal: AbortSignal, onEvent: (event: DaemonEvent) => void, onConnection: () => void): Promise<void> {
    while (!signal.aborted) {
      const response = await this.open("/v1/events", signal).catch(() => undefined);
      if (response?.statusCode === 200) {
        onConnection();
        await eachLine(response, (line) => {
          const event = line.startsWith("data:") && decode(line.slice("data:".length));
          if (event) onEvent(event as DaemonEvent);
        });
        onConnection();
      }
      response?.destroy();
      await sleep(RECONNECT_MS);
    }
  }

  private async ask<Answer>(path: string, body?: object): Promise<Answer> {
    const response = await this.open(path, AbortSignal.timeout(ANSWER_MS), body);
    const answer = decode(await text(response).catch(() => ""));
    if (answer && response.statusCode === 200) return answer as Answer;
    if (answer && "detail" in answer && typeof answer.detail === "string") throw new Error(answer.detail);
    throw new Error(`the daemon's answer makes no sense (HTTP ${response.statusCode}).`);
  }

  private open(path: string, signal: AbortSignal, body?: object): Promise<IncomingMessage> {
    const method = body ? "POST" : "GET";
    const headers = { "Content-Type": "application/json", Connection: "close" };
    return new Promise((resolve, reject) => {
      request({ socketPath: this.socket, path, method, headers, signal }, resolve)
        .on("error", () => reject(new Error("the daemon does not answer; run `livectx start`.")))
        .end(body && JSON.stringify(body));
    });
  }
}

function eachLine(response: IncomingMessage, onLine: (line: string) => void): Promise<void> {
  return new Promise((ended) => {
    createInterface(response).on("line", onLine).on("error", ended).on("close", ended);
  });
}

function decode(json: string): object | undefined {
  try {
    const value: unknown = JSON.parse(json);
    return value && typeof value === "object" ? value : undefined;
  } catch {
    return undefined;
  }
}
