-- Keeps the status of the working folder's project up to date, and passes on its refreshes.
local daemon = require("livectx.daemon")
local wording = require("livectx.wording")

local M = {}

local COALESCE_MS = 200

---The project around the working folder, found as the daemon finds it.
---@return string project
---@return boolean is_work_tree
function M.project()
  -- A deleted folder has no name, and to the daemon an empty one would mean every project.
  local real = vim.uv.fs_realpath(vim.fn.getcwd()) or "."
  local above = real
  while not vim.uv.fs_stat(above .. "/.git") do
    if vim.fs.dirname(above) == above then
      return real, false
    end
    above = vim.fs.dirname(above)
  end
  return above, true
end

---@param socket string
---@param project string
---@param done fun(diff: table?, failure: string?)
function M.diff(socket, project, done)
  daemon.ask(socket, "/v1/diff?visible=true&project=" .. vim.uri_encode(project, "rfc2396"), nil, done)
end

---@param socket string
---@param done fun(status: livectx.Status?, failure: string?)
function M.status(socket, done)
  local project, is_work_tree = M.project()
  local function read(next_step)
    daemon.ask(socket, "/v1/status", nil, function(report, failure)
      next_step(report and wording.status(report, project), failure)
    end)
  end
  read(function(status, failure)
    if not status or status.served or not is_work_tree then
      return done(status, failure)
    end
    -- A project has no refreshes until the daemon serves it, and asking for its diff starts that.
    M.diff(socket, project, function(diff)
      if diff then
        read(done)
      else
        done(status)
      end
    end)
  end)
end

---@param socket string
---@param poll_seconds number
---@param on_status fun(status: livectx.Status?)
---@param on_refresh fun(event: table)
---@return { update: fun(), stop: fun() }
function M.start(socket, poll_seconds, on_status, on_refresh)
  local stopped, reading, wanted = false, false, false

  -- One read at a time. Whatever happens during a read causes one more.
  local function update()
    wanted = true
    if reading or stopped then
      return
    end
    reading = true
    vim.defer_fn(function()
      wanted = false
      M.status(socket, function(status)
        reading = false
        if wanted then
          update()
        end
        if not stopped then
          on_status(status)
        end
      end)
    end, COALESCE_MS)
  end

  local stop_following = daemon.follow(socket, function(event)
    -- A guard changes nothing that the editor shows.
    if event.type ~= "guard" and (event.project == nil or event.project == M.project()) then
      update()
      if event.type == "refresh" then
        on_refresh(event)
      end
    end
  end, update)

  -- No event says that a session has fallen behind, or has ended.
  local poll = assert(vim.uv.new_timer())
  poll:start(poll_seconds * 1000, poll_seconds * 1000, vim.schedule_wrap(update))

  return {
    update = update,
    stop = function()
      stopped = true
      poll:close()
      stop_following()
    end,
  }
end

return M
