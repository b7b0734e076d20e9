-- The plugin's public interface: `setup`, `statusline`, `on_refresh` and the :Livectx commands.
local daemon = require("livectx.daemon")
local display = require("livectx.display")
local monitor = require("livectx.monitor")
local wording = require("livectx.wording")

local M = {}

---@class livectx.Options
---@field home? string the livectx home; by default $LIVECTX_HOME, else ~/.livectx
---@field announce? boolean whether to announce each refresh; true by default
---@field poll_seconds? number how often the status is read when nothing happens; 10 by default

local indicator = wording.indicator(nil)
---@type { run: fun(event: table) }[]
local callbacks = {}
local running, last_announced
---@type table<string, table<string, boolean>> by project
local announced_for_review = {}

---This goes by the status and not by events, so that it includes what waited before the editor connected.
---@param status livectx.Status
local function announce_review(status)
  local news, known = wording.new_to_review(status.review, announced_for_review[status.project] or {})
  announced_for_review[status.project] = known
  if #news > 0 then
    display.warn(wording.review_announcement(news))
  end
end

---@param status? livectx.Status
local function show_status(status)
  local text = wording.indicator(status)
  if text ~= indicator then
    indicator = text
    vim.cmd.redrawstatus({ bang = true })
  end
  if status and status.served then
    announce_review(status)
  end
end

---@param event table
---@param asked boolean
local function announce(event, asked)
  if wording.is_news(event, last_announced, asked) then
    last_announced = event
    local say = event.success and display.notify or display.warn
    say(wording.announcement(event))
  end
end

---@param event table
local function run_callbacks(event)
  for _, callback in ipairs(vim.list_slice(callbacks)) do
    local ok, failure = pcall(callback.run, vim.deepcopy(event))
    if not ok then
      display.warn("a callback failed: " .. tostring(failure))
    end
  end
end

---@param use fun(answer: table)
---@return fun(answer: table?, failure: string?)
local function or_warn(use)
  return function(answer, failure)
    if answer then
      use(answer)
    else
      display.warn(failure)
    end
  end
end

---@param socket string
local function define_commands(socket)
  local function show_refreshes(events)
    for _, event in ipairs(events) do
      announce(event, true)
    end
  end
  local function show_diff(diff)
    if diff.text == "" then
      return display.notify("no change to show")
    end
    display.split("diff", vim.split(diff.text, "\n", { plain = true, trimempty = true }), "diff")
  end
  local function show_details(status)
    display.split("status", wording.details(status), "text")
  end

  vim.api.nvim_create_user_command("LivectxRefresh", function(command)
    daemon.ask(socket, "/v1/refresh", { project = monitor.project(), force = command.bang }, or_warn(show_refreshes))
  end, { bang = true, desc = "Refresh the project now; with !, skip the limits" })
  vim.api.nvim_create_user_command("LivectxDiff", function()
    monitor.diff(socket, monitor.project(), or_warn(show_diff))
  end, { desc = "Show the latest change to the project's rules" })
  vim.api.nvim_create_user_command("LivectxStatus", function()
    monitor.status(socket, or_warn(show_details))
  end, { desc = "List the project's sessions and problems" })
end

---Connects to the daemon and defines the commands. A later call replaces the options.
---@param options? livectx.Options
function M.setup(options)
  options = options or {}
  local poll_seconds = options.poll_seconds or 10
  assert(type(poll_seconds) == "number" and poll_seconds >= 1, "livectx: poll_seconds must be a number, at least 1")
  local home = options.home or vim.env.LIVECTX_HOME ~= "" and vim.env.LIVECTX_HOME or "~/.livectx"
  assert(type(home) == "string" and home ~= "", "livectx: home must be the path of a folder")
  local socket = vim.fn.fnamemodify(home .. "/livectx.sock", ":p")

  if running then
    running.stop()
  end
  show_status(nil)
  running = monitor.start(socket, poll_seconds, show_status, function(event)
    if options.announce ~= false then
      announce(event, false)
    end
    run_callbacks(event)
  end)
  vim.api.nvim_create_autocmd({ "BufWritePost", "DirChanged", "FocusGained" }, {
    group = vim.api.nvim_create_augroup("livectx", {}),
    callback = running.update,
  })
  define_commands(socket)
end

---Whether the project's sessions are current, in a few words. It does no I/O.
---@return string
function M.statusline()
  return indicator
end

---Calls a function with each refresh event of the project.
---@param callback fun(event: table)
---@return fun() detach
function M.on_refresh(callback)
  local entry = { run = callback }
  table.insert(callbacks, entry)
  return function()
    callbacks = vim.tbl_filter(function(other)
      return other ~= entry
    end, callbacks)
  end
end

return M
