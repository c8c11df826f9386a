-- How an action reaches the window's script: each script has a Lua state of its own, but all share Reaper's ExtState.
local SECTION, FRESH_S = "Retimbre", 5
local mailbox = {}

local function write(key, word)
  reaper.SetExtState(SECTION, key, word and ("%s %d"):format(word, math.floor(reaper.time_precise())) or "", false)
end

-- A word goes stale, so that a script which died leaves neither a false sign of life nor an order for later.
local function read(key)
  local word, time = reaper.GetExtState(SECTION, key):match("^(%a+) (%d+)$")
  return word and reaper.time_precise() - tonumber(time) < FRESH_S and word or nil
end

function mailbox.post(command) write("command", command) end

function mailbox.is_attended() return read("window") ~= nil end

function mailbox.leave() write("window", nil) end

-- Show that the window's script runs, and return the command that waits for it, if any.
function mailbox.attend()
  write("window", "running")
  local command = read("command")
  if command then write("command", nil) end
  return command
end

return mailbox
