// Reading the Live Set. Only ids and plain values are kept, since paths shift and LiveAPI objects go stale.

var Clips = (function () {
    var NUMBERS = [
        "is_arrangement_clip", "warping", "looping", "loop_start", "loop_end", "start_marker", "end_marker",
        "start_time", "end_time", "gain", "pitch_coarse", "pitch_fine", "warp_mode"
    ];

    function idOf(object) {
        return Number(String(object.id).replace("id ", ""));
    }

    // The object at a path or with an id, or null.
    function find(where) {
        var object = new LiveAPI(typeof where === "number" ? "id " + where : where);
        return idOf(object) ? object : null;
    }

    function number(object, property) {
        return Number(object.get(property)[0]);
    }

    function text(object, property) {
        return object.get(property).join(" ");
    }

    function ids(object, children) {
        return object.get(children).filter(function (word) {
            return word !== "id" && Number(word);
        }).map(Number);
    }

    // What Live offers depends on its version.
    function has(object, member) {
        return new RegExp("\\b" + member + "\\b").test(object.info);
    }

    // Max reads a backslash as an escape, and Windows is as happy with slashes.
    function pathIn(object) {
        var path = text(object, "file_path");
        return max.os === "windows" ? path.replace(/\\/g, "/") : path;
    }

    function folderOf(path) {
        return path.replace(/\/[^\/]*$/, "");
    }

    function stemOf(path) {
        return path.replace(/^.*\//, "").replace(/\.[^.]*$/, "");
    }

    function secondsOf(clip) {
        return number(clip, "sample_length") / number(clip, "sample_rate");
    }

    // The id of the selected clip, or 0.
    function selected() {
        var clip = find("live_set view detail_clip") || find("live_set view highlighted_clip_slot clip");
        return clip ? idOf(clip) : 0;
    }

    // All that a result inherits. `start` and `end` are the seconds of the file that the clip can play.
    function describe(id) {
        var clip = id && find(id);
        if (!clip) {
            throw new Error("No clip is selected. Click an audio clip in the Session or the Arrangement.");
        }
        if (!number(clip, "is_audio_clip")) {
            throw new Error("This is a MIDI clip. Bounce it to audio, or freeze and flatten its track, first.");
        }
        var state = {id: id, file: pathIn(clip), seconds: secondsOf(clip)};
        if (!state.file || !(state.seconds > 0)) {
            throw new Error("This clip's file is offline or still recording. Try again once it plays.");
        }
        NUMBERS.forEach(function (property) {
            state[property] = number(clip, property);
        });
        var place = /tracks (\d+)(?: clip_slots (\d+))?/.exec(clip.unquotedpath);
        state.track = idOf(find("live_set tracks " + place[1]));
        state.slot = Number(place[2] || 0);
        state.name = text(clip, "name").trim() || stemOf(state.file);
        state.markers = state.warping ? Warp.read(clip) : null;
        var first = state.looping ? Math.min(state.start_marker, state.loop_start) : state.loop_start;
        var span = [first, state.loop_end].map(function (time) {
            return state.warping ? Warp.secondsAt(state.markers, time) : time;
        });
        state.start = Math.max(span[0], 0);
        state.end = Math.min(span[1], state.seconds);
        if (state.end <= state.start) {
            throw new Error("This clip plays no part of its file. Move its start and end over the audio.");
        }
        state.isOneLoop = Boolean(state.looping) && first === state.loop_start &&
            span[1] - span[0] < state.end - state.start + 0.001;
        return state;
    }

    // Where results go inside the project, or "" if the Set was never saved or this Live does not say.
    function resultsFolder() {
        var song = find("live_set"), path = has(song, "file_path") ? pathIn(song) : "";
        return path && folderOf(path) + "/Samples/Processed/Retimbre";
    }

    return {
        idOf: idOf, find: find, number: number, ids: ids, has: has, folderOf: folderOf, stemOf: stemOf,
        secondsOf: secondsOf, selected: selected, describe: describe, resultsFolder: resultsFolder
    };
}());
