/** The user's settings. Each has the scope `machine` in package.json, so a workspace cannot set it. */

import { homedir } from "node:os";
import { resolve } from "node:path";
import * as vscode from "vscode";

export interface Settings {
  socket: string;
  announce: boolean;
  pollSeconds: number;
  callbacks: { command: string; args?: unknown[] }[];
}

/** The editor only underlines a value of the wrong type, so such a value gives way to the default here. */
export function readSettings(): Settings {
  const { home, announce, pollSeconds, callbacks } = vscode.workspace.getConfiguration("livectx");
  const named = (typeof home === "string" && home) || process.env.LIVECTX_HOME || "~/.livectx";
  return {
    // A relative home counts from the user's folder, never from the workspace.
    socket: resolve(homedir(), named.replace(/^~(?=\/|$)/, "."), "livectx.sock"),
    announce: announce !== false,
    pollSeconds: typeof pollSeconds === "number" ? Math.min(Math.max(pollSeconds, 1), 3600) : 10,
    callbacks: Array.isArray(callbacks) ? callbacks : [],
  };
}
