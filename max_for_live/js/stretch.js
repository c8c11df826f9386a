// Audio that needs no warp, for a Live that will not take a clip's markers. The engine writes them into a new file,
// which is in time at the Set's tempo, whether Live then warps it or not.

var Stretch = (function () {
    var RE_PITCH = 3; // the warp mode in which pitch follows speed, and Transpose does nothing
    var MOST_POINTS = 150; // they and two paths fit in one of Max's packets
    var refuses = {straight: false, bent: false};

    function kindOf(source) {
        return Warp.isStraight(source) ? "straight" : "bent";
    }

    // A wrong clip cannot be deleted from a take lane, so a kind of warp that has failed is not tried again.
    function noteRefusal(source) {
        refuses.bent = refuses[kindOf(source)] = true;
    }

    function isRefused(source) {
        return Boolean(source.warping) && refuses[kindOf(source)];
    }

    // Whether the result's file is in time as it is.
    function isNeedless(source) {
        return Boolean(source.isStretched) || source.tempo === Lom.number("live_set", "tempo");
    }

    // The `words` of the request for the file at `path`, and the `source` that the new file then has to play as.
    function plan(source, path) {
        var first = Warp.firstBeat(source), pace = 60 / Lom.number("live_set", "tempo");
        var beats = [first].concat(source.markers.slice(0, -1).map(function (marker) {
            return marker.beat_time;
        }).filter(function (beat) {
            return beat > first + Shaping.NEAR && beat < source.loop_end - Shaping.NEAR;
        }), source.loop_end);
        if (beats.length > MOST_POINTS) {
            throw new Error("Live will not copy warp markers, and this clip has too many to stretch. Consolidate it.");
        }
        var points = beats.map(function (beat) {
            return Warp.secondsAt(source.markers, beat).toFixed(6) + ":" + ((beat - first) * pace).toFixed(6);
        });
        var semitones = (source.pitch_coarse || 0) + (source.pitch_fine || 0) / 100;
        var pitch = source.warp_mode === RE_PITCH ? ["repitch", 1] : ["transpose", semitones.toFixed(4)];
        var state = JSON.parse(JSON.stringify(source));
        state.seconds = (source.loop_end - first) * pace;
        state.markers = [{sample_time: 0, beat_time: first}, {sample_time: state.seconds, beat_time: source.loop_end}];
        state.pitch_coarse = state.pitch_fine = 0;
        state.isStretched = true;
        return {words: [path, points.join(), "output", Clips.folderOf(path)].concat(pitch), source: state};
    }

    // One pass of such a file, with warping off. Its bounds are then seconds.
    function unwarped(source, from) {
        var state = JSON.parse(JSON.stringify(source));
        state.loop_start = Warp.secondsAt(source.markers, from);
        state.loop_end = Warp.secondsAt(source.markers, source.loop_end);
        state.warping = state.looping = 0;
        delete state.notes;
        return state;
    }

    return {noteRefusal: noteRefusal, isRefused: isRefused, isNeedless: isNeedless, plan: plan, unwarped: unwarped};
}());
