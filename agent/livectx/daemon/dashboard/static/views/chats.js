import { get, getOnce } from "../api.js";
import { h } from "../dom.js";
import * as ui from "../parts.js";
import { linkWith } from "../route.js";
import { bytes, counted } from "../words.js";

export async function chats(params) {
  const report = await get("/page/chats");
  const chosen = report.chats.find((chat) => chat.role === params.role && chat.user === params.user);
  const listed = ui.matching(report.chats, (chat) => [chat.role, chat.user]);
  const line = (chat) =>
    ui.row(
      "thread",
      { href: linkWith({ role: chat.role, user: chat.user }), chosen: chat === chosen },
      h(".what", h("strong", chat.user)),
      h("", ui.badge(chat.role)),
      h(".tokens", counted(chat.message_count, "message")),
      h(".seen", bytes(chat.size_bytes)),
    );
  const problem = report.problem && ui.notice("bad", h("span", ui.prose(report.problem)));
  if (problem && !report.chats.length) return [problem, ui.empty("The chats cannot be listed", "They show again once their store answers.")];
  const none = report.chats.length
    ? ui.empty("No chat matches", "Try fewer words.")
    : ui.empty("No live chats", "Your own assistant can keep its chats here, with `livectx.chat` or the `/v1/chats` routes.");
  return [
    ui.figures(
      ["Active chats", report.chats.length],
      ["Hit rate", report.hit_rate === null ? null : `${Math.round(100 * report.hit_rate)}%`],
      ["Average size", report.average_bytes === null ? null : bytes(report.average_bytes)],
    ),
    problem,
    ui.split(
      ui.card("Live chats", ui.searchBox("Filter chats"), listed.length ? ui.onePage(listed).map(line) : none, ui.pager(listed.length)),
      // Each look goes into the audit log, so an unchanged chat is not read again.
      chosen && detail(chosen, await getOnce("/page/chat", { role: chosen.role, user: chosen.user }, chosen)),
    ),
  ];
}

function detail({ role, user }, chat) {
  const file = ({ path, start_line: first, end_line: last }) =>
    ui.row("file", {}, ui.mono(path), first && ui.muted(last > first ? `lines ${first}–${last}` : `line ${first}`));
  const code = (block) =>
    h(
      "article.entry",
      h(".about", block.language && ui.badge(block.language), block.file && ui.mono(block.file), ui.muted(`message ${block.message}, ${counted(block.tokens, "token")}`)),
      h("pre", block.code),
    );
  const none = (words) => h("p.entry.muted", words);
  return [
    ui.card(`${user} (${role})`, ui.closer({ role: null, user: null }), none(chat.summary ?? "Read-only. Looking does not keep a chat alive.")),
    ui.card("Referenced files", null, chat.referenced_files.length ? chat.referenced_files.map(file) : none("None so far.")),
    ui.card("Code", null, chat.code_blocks.length ? chat.code_blocks.map(code) : none("None so far.")),
  ];
}
