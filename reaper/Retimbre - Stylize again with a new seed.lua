-- Adds another take to each selected item, from the same original.
dofile(reaper.GetResourcePath() .. "/Scripts/Retimbre/retimbre/action.lua")("reseed")
