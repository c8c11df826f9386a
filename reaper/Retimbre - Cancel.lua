-- Stops everything that this Reaper asked of the engine.
dofile(reaper.GetResourcePath() .. "/Scripts/Retimbre/retimbre/action.lua")("cancel")
