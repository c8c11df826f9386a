// A MIDI clip, as the notes that it plays and as the audio clip that they will become.

var Notes = (function () {
    var MOST = 100000, PAGE = 100, LOOK_BACK = 256, FINEST = 0.01, NEAR = 0.0001; // the last three are in beats
    var UNLISTED = "Live would not list this clip's notes. Bounce it to audio first.";

    // Those that start in a window. Max ends a string at 32,767 characters, so a crowded window is read in halves.
    function read(clip, low, keys, from, span) {
        var answer = Lom.parsed(Lom.call(clip, "get_notes_extended", low, keys, from, span), UNLISTED);
        if (answer) {
            return answer.notes;
        }
        if (span > FINEST) {
            return read(clip, low, keys, from, span / 2).concat(read(clip, low, keys, from + span / 2, span / 2));
        }
        if (keys === 1) {
            throw new Error(UNLISTED);
        }
        return read(clip, low, keys / 2, from, span).concat(read(clip, low + keys / 2, keys / 2, from, span));
    }

    // Whether a track or a rack's chain has a Drum Rack, however deep in other racks.
    function hasDrumRack(where) {
        return Lom.ids(where, "devices").some(function (device) {
            return Lom.number(device, "can_have_drum_pads") ||
                (Lom.number(device, "can_have_chains") && Lom.ids(device, "chains").some(hasDrumRack));
        });
    }

    // What sounds in `beats` from the clip's beat `first` on, through its loop if it has one. As when Live chases
    // notes, one that began earlier starts with the pass. Each is START:LENGTH:KEY:VELOCITY.
    function played(state, first, beats) {
        var from = Math.floor(Math.min(first, state.loop_start)) - LOOK_BACK, texts = [];
        var notes = read(state.id, 0, 128, from, Math.ceil(state.loop_end) - from).filter(function (note) {
            return !note.mute && note.probability !== 0 && note.velocity > 0;
        });
        for (var done = 0, at = first; done < beats - NEAR; done += end - at, at = state.loop_start) {
            var end = state.looping ? Math.min(state.loop_end, at + beats - done) : at + beats;
            notes.forEach(function (note) {
                var start = Math.max(note.start_time, at), stop = Math.min(note.start_time + note.duration, end);
                if (stop > start + NEAR) {
                    var times = [(done + start - at).toFixed(5), (stop - start).toFixed(5)];
                    texts.push(times.concat(note.pitch, Math.ceil(note.velocity)).join(":"));
                }
            });
            if (texts.length > MOST) {
                throw new Error("This clip plays over 100,000 notes, which is the limit. Split it.");
            }
        }
        if (!texts.length) {
            throw new Error("This clip plays no notes. Move its start and end over some.");
        }
        return texts;
    }

    // Add the `notes`, and what a warped audio clip has. In the Arrangement the loop is unrolled. In the Session the
    // result loops as the clip does.
    function describe(state) {
        var start = state.looping ? state.start_marker : state.loop_start;
        var first = state.is_arrangement_clip ? start : Math.min(start, state.loop_start);
        state.beats = state.is_arrangement_clip ? state.end_time - state.start_time : state.loop_end - first;
        state.notes = played(state, first, state.beats);
        state.tempo = Lom.number("live_set", "tempo");
        state.seconds = 60 * state.beats / state.tempo;
        state.name = state.name || Lom.text(state.track, "name") || "MIDI";
        state.isDrums = hasDrumRack(state.track);
        if (state.is_arrangement_clip) {
            state.looping = state.loop_start = first = 0;
            state.loop_end = state.beats;
        }
        state.warping = 1;
        state.markers = [
            {sample_time: 0, beat_time: first}, {sample_time: state.seconds, beat_time: first + state.beats}
        ];
    }

    // The arguments of each `notes` request. A packet holds only so many.
    function pages(state) {
        var list = [], count = Math.ceil(state.notes.length / PAGE);
        for (var page = 0; page < count; page++) {
            list.push([
                state.name.slice(0, 100).replace(/[\ud800-\udbff]$/, ""),
                state.tempo.toFixed(4), state.beats.toFixed(5), page, count,
                state.notes.slice(page * PAGE, (page + 1) * PAGE).join(), "channel", state.isDrums ? 10 : 1
            ]);
        }
        return list;
    }

    // A result is as long as its last notes ring, which only its file tells. One that does not loop plays all of that.
    function ringOut(state, seconds) {
        state.seconds = seconds;
        if (!state.looping) {
            state.loop_end = Warp.beatAt(state.markers, seconds);
            state.end_time = state.start_time + state.loop_end - state.loop_start;
        }
    }

    return {describe: describe, pages: pages, ringOut: ringOut};
}());
