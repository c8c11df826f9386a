-- An action hands its command to the window's script and ends at once, so it can be run again while jobs go on.
local folder = reaper.GetResourcePath() .. "/Scripts/Retimbre/retimbre/"

return function(command)
  local mailbox = dofile(folder .. "mailbox.lua")
  if mailbox.is_attended() then
    mailbox.post(command)
  elseif command ~= "cancel" then
    mailbox.post(command)
    reaper.Main_OnCommand(dofile(folder .. "register.lua")["Retimbre - Window.lua"], 0)
  end
  reaper.defer(function() end) -- a script that defers leaves no undo point of its own
end
