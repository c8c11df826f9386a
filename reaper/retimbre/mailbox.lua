-- How an action reaches the background script: each has a Lua state of its own, but all share Reaper's ExtState.
local SECTION = "Retimbre"
local mailbox = {}

function mailbox.post(command) reaper.SetExtState(SECTION, "command", command, false) end

-- This never goes stale: the script stands still for as long as a dialog is open or Reaper renders.
function mailbox.is_attended() return reaper.GetExtState(SECTION, "running") ~= "" end

function mailbox.attend(is_running) reaper.SetExtState(SECTION, "running", is_running and "1" or "", false) end

-- The command that waits, if any.
function mailbox.take()
  local command = reaper.GetExtState(SECTION, "command")
  if command == "" then return nil end
  mailbox.post("")
  return command
end

return mailbox
