-- Shows the style, the settings, the progress, and a button for each of the other actions.
dofile(reaper.GetResourcePath() .. "/Scripts/Retimbre/retimbre/action.lua")("show")
