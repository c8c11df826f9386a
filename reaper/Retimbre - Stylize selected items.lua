-- Adds a stylized take to each selected item, within the time selection if there is one.
dofile(reaper.GetResourcePath() .. "/Scripts/Retimbre/retimbre/action.lua")("stylize")
