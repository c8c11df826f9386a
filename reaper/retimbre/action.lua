-- An action hands its command to the background script and ends at once. If it stayed, running it again would make
-- Reaper offer to terminate it, and every job with it.
local separator = package.config:sub(1, 1)
local folder = table.concat({ reaper.GetResourcePath(), "Scripts", "Retimbre", "retimbre", "" }, separator)

return function(command)
  local mailbox = dofile(folder .. "mailbox.lua")
  if mailbox.is_attended() then
    mailbox.post(command)
  elseif command ~= "cancel" then
    mailbox.post(command)
    reaper.Main_OnCommand(reaper.AddRemoveReaScript(true, 0, folder .. "background.lua", true), 0)
  end
  reaper.defer(function() end) -- a script that defers leaves no undo point of its own
end
