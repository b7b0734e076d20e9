// Numbers, times and names as people read them.

const CLIENTS = {
  "claude-code": "Claude Code",
  codex: "Codex",
  "gemini-cli": "Gemini CLI",
  opencode: "OpenCode",
  cursor: "Cursor",
  copilot: "Copilot",
  "qwen-code": "Qwen Code",
  pi: "pi",
};

export const clientName = (name) => CLIENTS[name] ?? name;
export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const folderName = (path) => path.split("/").at(-1) || path;
export const shortPath = (path, { user_home: home }) => (path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path);
export const short = (version) => version?.slice(0, 7);

/** A project's folder name, with as many of its parent folders as tell it apart from the other `paths`: `work/api`. */
export function projectName(path, paths) {
  const ending = (one, length) => one.split("/").slice(-length).join("/");
  let length = 1;
  while (paths.some((other) => other !== path && ending(other, length) === ending(path, length))) length += 1;
  return ending(path, length) || path;
}

/** The same among all the projects that the daemon serves. */
export const servedName = (path, { projects }) => projectName(path, projects.map((project) => project.path));

export function some(names, most = 2) {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${number(names.length - most)} more` : "");
}

export function bytes(count) {
  if (count < 1000) return `${count} B`;
  return count < 1e6 ? `${(count / 1e3).toFixed(1)} kB` : `${(count / 1e6).toFixed(1)} MB`;
}

export function ago(date) {
  const minutes = Math.floor((Date.now() - date) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)} h ago` : date.toLocaleDateString([], { dateStyle: "medium" });
}
