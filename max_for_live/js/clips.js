// Reading the user's clips, and loading a file as a new one.

var Clips = (function () {
    var NUMBERS = [
        "is_arrangement_clip", "looping", "loop_start", "loop_end", "start_marker", "end_marker", "start_time",
        "end_time", "has_envelopes"
    ];
    var OF_AUDIO = ["warping", "gain", "pitch_coarse", "pitch_fine", "warp_mode"];

    // Max reads a backslash as an escape, and Windows is as happy with slashes.
    function fileOf(where) {
        var path = Lom.text(where, "file_path");
        return max.os === "windows" ? path.replace(/\\/g, "/") : path;
    }

    function folderOf(path) {
        return path.replace(/\/[^\/]*$/, "");
    }

    function stemOf(path) {
        return path.replace(/^.*\//, "").replace(/\.[^.]*$/, "");
    }

    function secondsOf(clip) {
        return Lom.number(clip, "sample_length") / Lom.number(clip, "sample_rate");
    }

    // The id of the selected clip, or 0.
    function selected() {
        return Lom.find("live_set view detail_clip") || Lom.find("live_set view highlighted_clip_slot clip");
    }

    // All that a result inherits. `start` and `end` are the seconds of the file that the clip can play.
    function describe(clip) {
        if (!Lom.find(clip)) {
            throw new Error("No clip is selected. Click a clip in the Session or the Arrangement.");
        }
        var isAudio = Lom.number(clip, "is_audio_clip"), state = {id: clip, name: Lom.text(clip, "name").trim()};
        NUMBERS.concat(isAudio ? OF_AUDIO : []).forEach(function (property) {
            state[property] = Lom.number(clip, property);
        });
        state.groove = Lom.ids(clip, "groove")[0] || 0;
        var place = /tracks (\d+)(?: clip_slots (\d+)|( take_lanes))?/.exec(Lom.pathOf(clip));
        state.track = Lom.find("live_set tracks " + place[1]);
        state.slot = Number(place[2] || 0);
        state.isTake = Boolean(place[3]);
        if (isAudio) {
            state.file = fileOf(clip);
            state.seconds = secondsOf(clip);
            if (!state.file || !(state.seconds > 0)) {
                throw new Error("This clip's file is offline or still recording. Try again once it plays.");
            }
            state.name = state.name || stemOf(state.file);
            state.markers = state.warping ? Warp.read(clip) : null;
        } else {
            Notes.describe(state);
        }
        var first = Warp.firstBeat(state);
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

    // A clip's state as it is now, or null if it is gone or has another file or other notes.
    function again(state) {
        try {
            var now = describe(state.id);
            return now.file === state.file && String(now.notes) === String(state.notes) ? now : null;
        } catch (gone) {
            return null;
        }
    }

    // The id of a new clip among those `children` of a slot, or of a track or a take lane, which need a `beat`.
    // Live splits a call's arguments at spaces, and Max may or may not quote the path for us.
    function load(where, children, path, beat) {
        var clip = [path, '"' + path.replace(/"/g, "&quot;") + '"'].reduce(function (found, spelling) {
            return found || Lom.added(where, children, function () {
                Lom.call.apply(null, [where, "create_audio_clip", spelling].concat(beat === undefined ? [] : beat));
            });
        }, 0);
        if (!clip) {
            throw new Error("Live would not load the result.");
        }
        return clip;
    }

    // Where results go inside the project, or "" if the Set was never saved or this Live does not say.
    function resultsFolder() {
        var path = Lom.has("live_set", "file_path") ? fileOf("live_set") : "";
        return path.indexOf("/") < 0 ? "" : folderOf(path) + "/Samples/Processed/Retimbre";
    }

    return {
        fileOf: fileOf, folderOf: folderOf, stemOf: stemOf, secondsOf: secondsOf, selected: selected,
        describe: describe, again: again, load: load, resultsFolder: resultsFolder
    };
}());
