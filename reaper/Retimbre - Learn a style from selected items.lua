-- Learns one style from all the selected items, within the time selection if there is one.
dofile(reaper.GetResourcePath() .. "/Scripts/Retimbre/retimbre/action.lua")("learn")
