/** Wires the daemon to the status bar, notifications, commands and callbacks. */

import { basename } from "node:path";
import * as vscode from "vscode";
import { Daemon, type RefreshEvent, type Report } from "./daemon";
import { DIFF_SCHEME, Diffs } from "./diffs";
import { type Listener, Monitor } from "./monitor";
import { activeProject, workspaceProjects } from "./projects";
import { readSettings } from "./settings";
import * as wording from "./wording";

type Callback = (event: RefreshEvent) => unknown;

/** What other extensions get from `activate()`. */
export interface Api {
  onRefresh(callback: Callback): vscode.Disposable;
}

export function activate(context: vscode.ExtensionContext): Api {
  const extension = new Extension();
  const update = () => extension.monitor.update();
  context.subscriptions.push(
    extension,
    vscode.workspace.registerTextDocumentContentProvider(DIFF_SCHEME, extension.diffs),
    command("livectx.refreshNow", (project) => extension.refresh(project, false)),
    command("livectx.forceRefresh", (project) => extension.refresh(project, true)),
    command("livectx.showDiff", (project) => extension.showDiff(project)),
    vscode.workspace.onDidSaveTextDocument(update),
    vscode.workspace.onDidChangeWorkspaceFolders(update),
    vscode.window.onDidChangeActiveTextEditor(() => extension.draw()),
    vscode.workspace.onDidChangeConfiguration(
      (change) => change.affectsConfiguration("livectx") && extension.restart(),
    ),
  );
  return { onRefresh: (callback) => extension.attach(callback) };
}

class Extension implements Listener {
  readonly diffs = new Diffs();
  private readonly item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right);
  private readonly callbacks = new Set<{ run: Callback }>();
  private readonly lastAnnounced = new Map<string, RefreshEvent>();
  private readonly announcedForReview = new Map<string, Set<string>>();
  private report: Report | undefined;
  monitor = this.connect();

  constructor() {
    this.item.name = "livectx";
    this.item.command = "livectx.showDiff";
    void this.draw();
  }

  restart(): void {
    this.monitor.dispose();
    this.monitor = this.connect();
    void this.monitor.update();
  }

  dispose(): void {
    this.monitor.dispose();
    this.item.dispose();
  }

  attach(callback: Callback): vscode.Disposable {
    const entry = { run: callback };
    this.callbacks.add(entry);
    return new vscode.Disposable(() => this.callbacks.delete(entry));
  }

  onReport(report: Report | undefined): void {
    this.report = report;
    void this.draw();
    if (report) void this.announceReview(report);
  }

  onRefresh(event: RefreshEvent): void {
    const settings = readSettings();
    if (settings.announce) this.announce(event, false);
    for (const entry of settings.callbacks) {
      void runCallback((copy) => vscode.commands.executeCommand(entry.command, ...(entry.args ?? [copy])), event);
    }
    for (const { run } of [...this.callbacks]) void runCallback(run, event);
  }

  async refresh(project: string, force: boolean): Promise<void> {
    for (const event of await this.monitor.daemon.refresh(project, force)) this.announce(event, true);
  }

  async showDiff(project: string): Promise<void> {
    const text = await this.monitor.daemon.diff(project);
    if (text) await this.diffs.show(project, text);
    else void vscode.window.showInformationMessage(wording.notification("no change to show"));
  }

  async draw(): Promise<void> {
    const project = await activeProject();
    if (!project) return this.item.hide();
    const status = this.report && wording.statusOf(this.report, project);
    this.item.text = wording.indicator(status);
    this.item.tooltip = wording.details(status);
    this.item.show();
  }

  private connect(): Monitor {
    const { socket, pollSeconds } = readSettings();
    return new Monitor(new Daemon(socket), pollSeconds, this);
  }

  /** This goes by the status and not by events, so that it includes what waited before the editor connected. */
  private async announceReview(report: Report): Promise<void> {
    const own = new Set((await workspaceProjects()).map(({ path }) => path));
    for (const { path, review = [] } of report.projects.filter((project) => own.has(project.path))) {
      const news = review.filter((entry) => !this.announcedForReview.get(path)?.has(wording.reviewKey(entry)));
      this.announcedForReview.set(path, new Set(review.map(wording.reviewKey)));
      if (news.length > 0) warn(wording.reviewAnnouncement(news) + nameAmongSeveral(path));
    }
  }

  private announce(event: RefreshEvent, asked: boolean): void {
    if (!wording.isNews(event, this.lastAnnounced.get(event.project), asked)) return;
    this.lastAnnounced.set(event.project, event);
    const text = wording.announcement(event) + nameAmongSeveral(event.project);
    if (!event.success) {
      warn(text);
      return;
    }
    const buttons = event.changes_detected.length > 0 ? ["Show Diff"] : [];
    void vscode.window
      .showInformationMessage(wording.notification(text), ...buttons)
      .then((pressed) => (pressed ? this.showDiff(event.project).catch(warn) : undefined));
  }
}

function nameAmongSeveral(project: string): string {
  return (vscode.workspace.workspaceFolders?.length ?? 0) > 1 ? ` (${basename(project)})` : "";
}

function command(name: string, run: (project: string) => Promise<void>): vscode.Disposable {
  return vscode.commands.registerCommand(name, async () => {
    const project = await activeProject();
    if (project) await run(project).catch(warn);
    else warn("open a folder first.");
  });
}

async function runCallback(callback: Callback, event: RefreshEvent): Promise<void> {
  try {
    await callback(structuredClone(event));
  } catch (failure) {
    warn(`a callback failed: ${reason(failure)}`);
  }
}

function warn(failure: unknown): void {
  void vscode.window.showWarningMessage(wording.notification(reason(failure)));
}

function reason(failure: unknown): string {
  return failure instanceof Error ? failure.message : String(failure);
}
