/** Keeps the daemon's status up to date, and passes on the refreshes of the workspace's projects. */

import { setTimeout as sleep } from "node:timers/promises";
import type { Daemon, DaemonEvent, RefreshEvent, Report } from "./daemon";
import { workspaceProjects } from "./projects";

const COALESCE_MS = 200;

export interface Listener {
  /** There is no report while the daemon is down. */
  onReport(report: Report | undefined): void;
  onRefresh(event: RefreshEvent): void;
}

export class Monitor {
  private readonly life = new AbortController();
  private readonly poll: NodeJS.Timeout;
  private heard = Promise.resolve();
  private reading = false;
  private wanted = false;

  constructor(
    readonly daemon: Daemon,
    pollSeconds: number,
    private readonly listener: Listener,
  ) {
    // No event says that a session has fallen behind, or has ended.
    this.poll = setInterval(() => this.update(), pollSeconds * 1000);
    // Hearing an event looks at the disk, so a chain keeps them in order.
    const onEvent = (event: DaemonEvent) => {
      this.heard = this.heard.then(() => this.hear(event)).catch(console.error);
    };
    void daemon.follow(this.life.signal, onEvent, () => this.update());
  }

  /** Reads the status, one read at a time. Whatever happens during a read causes one more. */
  async update(): Promise<void> {
    this.wanted = true;
    if (this.reading) return;
    this.reading = true;
    while (this.wanted && !this.life.signal.aborted) {
      await sleep(COALESCE_MS);
      this.wanted = false;
      const report = await this.read().catch(() => undefined);
      if (!this.life.signal.aborted) this.listener.onReport(report);
    }
    this.reading = false;
  }

  dispose(): void {
    clearInterval(this.poll);
    this.life.abort();
  }

  private async read(): Promise<Report> {
    const report = await this.daemon.status();
    const served = new Set(report.projects.map(({ path }) => path));
    const missing = (await workspaceProjects()).filter(({ path, isWorkTree }) => isWorkTree && !served.has(path));
    // A project has no refreshes until the daemon serves it, and asking for its diff starts that.
    const asked = await Promise.allSettled(missing.map(({ path }) => this.daemon.diff(path)));
    return asked.some(({ status }) => status === "fulfilled") ? this.daemon.status() : report;
  }

  private async hear(event: DaemonEvent): Promise<void> {
    // A guard changes nothing that the editor shows.
    if (event.type === "guard") return;
    const own = (await workspaceProjects()).some(({ path }) => path === event.project);
    if (own || event.project === null) void this.update();
    if (own && event.type === "refresh") this.listener.onRefresh(event as RefreshEvent);
  }
}
