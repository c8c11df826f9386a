-- The one script that stays running. It shows the style, the settings and the progress, and does the others' work.
package.path = reaper.GetResourcePath() .. "/Scripts/Retimbre/?.lua"
require("retimbre.main")()
