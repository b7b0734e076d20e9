/** Shows a project's diff as a read-only document. */

import { basename } from "node:path";
import * as vscode from "vscode";

/** The query of such a URI is the project. */
export const DIFF_SCHEME = "livectx";

export class Diffs implements vscode.TextDocumentContentProvider {
  private readonly texts = new Map<string, string>();
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.texts.get(uri.query) ?? "";
  }

  async show(project: string, text: string): Promise<void> {
    const uri = vscode.Uri.from({ scheme: DIFF_SCHEME, path: `/${basename(project)} rules.diff`, query: project });
    this.texts.set(project, text);
    this.changed.fire(uri);
    await vscode.window.showTextDocument(uri);
  }
}
