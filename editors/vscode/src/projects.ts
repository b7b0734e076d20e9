/** The projects of the workspace's folders, found as the daemon finds them. */

import { realpath, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import * as vscode from "vscode";
import { DIFF_SCHEME } from "./diffs";

export interface Project {
  path: string;
  isWorkTree: boolean;
}

export function workspaceProjects(): Promise<Project[]> {
  return Promise.all(folders().map(projectAround));
}

/** That of the active diff, or of the folder that holds the active file, else of the first folder. */
export async function activeProject(): Promise<string | undefined> {
  const file = vscode.window.activeTextEditor?.document.uri;
  if (file?.scheme === DIFF_SCHEME) return file.query;
  const folder = (file && vscode.workspace.getWorkspaceFolder(file)) ?? folders()[0];
  return folder && (await projectAround(folder)).path;
}

function folders(): vscode.WorkspaceFolder[] {
  return (vscode.workspace.workspaceFolders ?? []).filter((folder) => folder.uri.scheme === "file");
}

async function projectAround({ uri }: vscode.WorkspaceFolder): Promise<Project> {
  const real = await realpath(uri.fsPath).catch(() => uri.fsPath);
  for (let above = real; ; above = dirname(above)) {
    if (await stat(join(above, ".git")).catch(() => undefined)) return { path: above, isWorkTree: true };
    if (above === dirname(above)) return { path: real, isWorkTree: false };
  }
}
