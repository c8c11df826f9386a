// Making a new clip play as its original does. Live analyses a new file in the background, gives no sign that it has,
// and may then undo all that was written. So a clip is watched for a while, and written again whenever it changes.

var Shaping = (function () {
    var NEAR = 0.001, STILL_TICKS = 4, ANALYSIS_TICKS = 40, TICKS_A_MINUTE = 20, PATIENCE_TICKS = 100;
    var TIMING = ["sample_length", "warping", "looping", "loop_start", "loop_end", "start_marker"];
    var REFUSED = "Live refused some of the clip's settings: compare it with the original.";
    var OUT_OF_TIME = "Live refused the warp markers.";

    function holds(clip, property, value) {
        return Math.abs(Lom.number(clip, property) - value) < NEAR;
    }

    // Every write is one of Live's undo steps, so none is made in vain.
    function write(clip, property, value) {
        if (!(Math.abs(Lom.number(clip, property) - value) < NEAR / 1000)) {
            Lom.set(clip, property, value);
        }
        return holds(clip, property, value);
    }

    // A start may never pass its end, not even between two writes. With looping off, the start marker is the loop's.
    function setBounds(clip, loopStart, loopEnd, start, end) {
        write(clip, "end_marker", Math.max(end, Lom.number(clip, "end_marker")));
        write(clip, "loop_end", Math.max(loopEnd, Lom.number(clip, "loop_end")));
        var exact = write(clip, "loop_start", loopStart);
        exact = (!Lom.number(clip, "looping") || write(clip, "start_marker", start)) && exact;
        exact = write(clip, "loop_end", loopEnd) && exact;
        write(clip, "end_marker", end);
        return exact;
    }

    // Play from `from` to `to`, through the original's loop if it has one. In the Arrangement a clip's right edge
    // moves only while looping is off. If Live refuses an end that far out, one pass has to do.
    // The clip counts its beats `shift` later than the original.
    function setSpan(clip, source, from, to, shift) {
        function bound(loopStart, loopEnd, end) {
            return setBounds(clip, loopStart + shift, loopEnd + shift, from + shift, end + shift);
        }
        write(clip, "looping", 0);
        var exact = bound(from, to, to);
        if (!source.looping) {
            return exact;
        }
        if (!exact) {
            bound(from, source.loop_end, source.loop_end);
        }
        var end = source.end_marker > from ? source.end_marker : source.loop_end;
        return write(clip, "looping", 1) && bound(source.loop_start, source.loop_end, end);
    }

    // Returns a line for each thing that is not as it should be.
    function shape(clip, source, from, to) {
        var seconds = Clips.secondsOf(clip), doubts = [];
        if (source.notes) {
            Notes.ringOut(source, seconds);
            to = source.loop_end;
        }
        if (Math.abs(seconds - source.seconds) > 2 * NEAR) {
            doubts.push("Live reads the original's file at another length: check the timing.");
        }
        var shift = source.warping ? Warp.copy(source, clip, seconds) : 0;
        if (shift === null) {
            return [OUT_OF_TIME];
        }
        if (source.warping && source.groove) {
            Lom.set(clip, "groove", "id", source.groove);
        }
        var refused = ["gain", "pitch_coarse", "pitch_fine"].concat(source.warping ? "warp_mode" : []).filter(
            function (property) {
                return property in source && !write(clip, property, source[property]);
            }
        );
        return setSpan(clip, source, from, to, shift) && !refused.length ? doubts : doubts.concat(REFUSED);
    }

    function timingOf(clip) {
        return TIMING.map(function (property) {
            return Lom.number(clip, property);
        }).concat(Lom.number(clip, "warping") ? Lom.text(clip, "warp_markers") : []).join();
    }

    // Returns a function to call once a tick. That gives null while it works, and at the end the list of doubts.
    // `from` and `to` are in the original's units. A file that `isNew` has yet to be analysed.
    function start(clip, source, from, to, isNew) {
        var least = isNew ? ANALYSIS_TICKS + Math.round(TICKS_A_MINUTE * source.seconds / 60) : 0;
        var age = 0, still = 0, seen = null, doubts = null;
        return function () {
            var timing = timingOf(clip), isWarped = holds(clip, "warping", source.warping);
            age++;
            still = timing === seen ? still + 1 : 0;
            seen = timing;
            if (!still || (age === least && doubts && doubts.length)) {
                doubts = null;
            }
            if (!isWarped && still % (2 * STILL_TICKS) === 0) { // Live applies it later, and the units change with it
                write(clip, "looping", 0);
                Lom.set(clip, "warping", source.warping);
            } else if (isWarped && !doubts && still >= STILL_TICKS && Clips.secondsOf(clip) > 0) {
                doubts = shape(clip, source, from, to);
                seen = timingOf(clip);
                still = 0;
            }
            if (doubts && still >= STILL_TICKS && age >= least) {
                return doubts;
            }
            return age > least + PATIENCE_TICKS ? doubts || [REFUSED] : null;
        };
    }

    return {NEAR: NEAR, OUT_OF_TIME: OUT_OF_TIME, start: start};
}());
