-- The one script that stays running, and does the actions' work. They start it; there is no need to run it by hand.
local folder = reaper.GetResourcePath() .. "/Scripts/Retimbre/"

-- On Windows, Lua's own search may not find a path outside ASCII, such as a user's folder. Reaper's `loadfile` does.
table.insert(package.searchers, 1, function(name) return (loadfile(folder .. name:gsub("%.", "/") .. ".lua")) end)
require("retimbre.main")()
