// Putting a result into the Set, in time with its original. Live prints a refusal and carries on, so writes are
// read back. Every clip is built in an empty slot, and so nothing of the user's can be cut or replaced.

var Placing = (function () {
    var NEAR = 0.001, LEAST_TICKS = 2, MOST_TICKS = 50;
    var find = Clips.find, number = Clips.number, ids = Clips.ids;
    var waiting = [];

    // The original as it is now, if the render still covers it, so that a clip moved meanwhile is followed.
    function latest(sent, doubts) {
        var now = null;
        try {
            now = Clips.describe(sent.id);
        } catch (gone) {
            // the state that was sent stands in for it
        }
        if (now && now.file === sent.file && now.start > sent.start - NEAR && now.end < sent.end + NEAR &&
                !(sent.tail && now.looping)) {
            return now;
        }
        doubts.push("The original changed meanwhile, so this follows it as it was.");
        return sent;
    }

    // The original's state as it would be in a file that starts with the region, and ends with the tail.
    function withTail(source, sent) {
        var state = JSON.parse(JSON.stringify(source)), end = source.end - sent.start + sent.tail;
        state.seconds = sent.end - sent.start + sent.tail;
        state.hasTail = true;
        (state.markers || []).forEach(function (marker) {
            marker.sample_time -= sent.start;
        });
        state.loop_start = state.start_marker = source.loop_start - (source.warping ? 0 : sent.start);
        state.loop_end = state.end_marker = source.warping ? Warp.beatAt(state.markers, end) : end;
        return state;
    }

    function addTrack(beside, name) {
        var song = find("live_set"), before = ids(song, "tracks"), view = find("live_set view");
        var selected = ids(view, "selected_track")[0], index = before.indexOf(beside);
        song.call("create_audio_track", index < 0 ? -1 : index + 1);
        var added = ids(song, "tracks").filter(function (id) {
            return before.indexOf(id) < 0;
        })[0];
        if (!added) {
            throw new Error("Live would not add a track.");
        }
        find(added).set("name", name);
        view.set("selected_track", "id", selected); // or this device would vanish from under the mouse
        return added;
    }

    function emptySlot(track, from) {
        function first() {
            return ids(find(track), "clip_slots").slice(from).filter(function (id) {
                return !number(find(id), "has_clip");
            })[0];
        }
        if (!first()) {
            find("live_set").call("create_scene", -1);
        }
        return first();
    }

    // Live splits a call's arguments at spaces, and Max may or may not quote the path for us.
    function load(slotId, path) {
        [path, '"' + path.replace(/"/g, "&quot;") + '"'].forEach(function (spelling) {
            if (slotId && !number(find(slotId), "has_clip")) {
                find(slotId).call("create_audio_clip", spelling);
            }
        });
        var clip = slotId && ids(find(slotId), "clip")[0];
        if (!clip) {
            throw new Error("Live would not load the result.");
        }
        return clip;
    }

    function holds(clip, property, value) {
        return Math.abs(number(clip, property) - value) < NEAR;
    }

    // A start may never pass its end, not even between two writes.
    function setSpan(clip, startName, endName, start, end) {
        var writes = [[startName, start], [endName, end]];
        (start < number(clip, endName) ? writes : writes.reverse()).forEach(function (write) {
            clip.set(write[0], write[1]);
        });
    }

    function setBounds(clip, bounds) {
        setSpan(clip, "loop_start", "loop_end", bounds.loop_start, bounds.loop_end);
        setSpan(clip, "start_marker", "end_marker", bounds.start_marker, bounds.end_marker);
        return holds(clip, "loop_start", bounds.loop_start) && holds(clip, "loop_end", bounds.loop_end) &&
            (!number(clip, "looping") || holds(clip, "start_marker", bounds.start_marker));
    }

    function boundsOf(start, end) {
        return {loop_start: start, loop_end: end, start_marker: start, end_marker: end};
    }

    // Copy the slot's clip to a beat of the Arrangement, and return the copy's id.
    function lay(placing, beat) {
        var before = ids(find(placing.track), "arrangement_clips");
        find(placing.track).call("duplicate_clip_to_arrangement", "id", placing.clip, beat);
        var copy = ids(find(placing.track), "arrangement_clips").filter(function (id) {
            return before.indexOf(id) < 0;
        })[0];
        if (!copy) {
            throw new Error("Live would not copy the result to the Arrangement. It is in the Session.");
        }
        placing.clips.push(copy);
        return copy;
    }

    // A looped clip's edges cannot be moved once it is in the Arrangement. So it is laid with a loop as long as the
    // whole clip, and then given its true loop. If Live refuses a loop that long, each pass is a clip of its own.
    function layLooped(placing) {
        var source = placing.source, beat = source.start_time, from = source.start_marker, exact = true;
        while (exact && source.end_time - beat > NEAR) {
            var length = source.end_time - beat;
            if (!setBounds(find(placing.clip), boundsOf(from, from + length))) {
                length = Math.min(length, source.loop_end - from);
                exact = length > NEAR && setBounds(find(placing.clip), boundsOf(from, from + length));
            }
            exact = setBounds(find(lay(placing, beat)), {
                loop_start: source.loop_start, loop_end: source.loop_end,
                start_marker: from, end_marker: Math.max(source.end_marker, source.loop_end)
            }) && exact;
            beat += length;
            from = source.loop_start;
        }
        return exact;
    }

    function finish(placing) {
        var source = placing.source, clip = find(placing.clip), doubts = placing.doubts;
        if (!clip) {
            throw new Error("The new clip was deleted.");
        }
        if (Math.abs(Clips.secondsOf(clip) - source.seconds) > 2 * NEAR) {
            doubts.push("Live reads the original's file at another length: check the timing.");
        }
        var exact = holds(clip, "warping", source.warping);
        if (source.warping && exact && !Warp.copy(source.markers, clip, Clips.secondsOf(clip))) {
            doubts.push("Live refused some warp markers: check them.");
        }
        ["gain", "pitch_coarse", "pitch_fine"].concat(source.warping ? ["warp_mode", "looping"] : []).forEach(
            function (property) {
                clip.set(property, source[property]);
                exact = holds(clip, property, source[property]) && exact;
            }
        );
        exact = setBounds(clip, source) && exact;
        if (source.is_arrangement_clip) {
            placing.clips = [];
            exact = (source.looping ? layLooped(placing) : lay(placing, source.start_time)) && exact;
            var last = find(placing.clips[placing.clips.length - 1]);
            exact = (source.hasTail || holds(last, "end_time", source.end_time)) && exact;
            find(placing.slot).call("delete_clip");
        }
        if (!exact) {
            doubts.push("Live refused some of the clip's settings: compare it with the original.");
        }
        placing.report([placing.where].concat(doubts).join(" "), placing.clips);
    }

    function begin(placing, sent) {
        if (!Clips.has(find("live_set tracks 0 clip_slots 0"), "create_audio_clip")) {
            throw new Error("This version of Live lets no device add a clip.");
        }
        var now = latest(sent, placing.doubts);
        var source = placing.source = sent.tail ? withTail(now, sent) : now, track = find(source.track);
        var beside = source.is_arrangement_clip || !track || number(track, "is_frozen");
        var name = Clips.stemOf(placing.path);
        placing.track = beside ? addTrack(source.track, name) : source.track;
        placing.where = name + (beside ? " is on a new track." : " is in the next empty slot.");
        placing.slot = emptySlot(placing.track, source.slot);
        placing.clip = load(placing.slot, placing.path);
        placing.clips = [placing.clip];
        var clip = find(placing.clip);
        if (number(clip, "looping")) {
            clip.set("looping", 0);
        }
        clip.set("warping", source.warping);
        waiting.push(placing);
    }

    // Whatever goes wrong, the user learns where the file is.
    function attempt(step, placing, argument) {
        try {
            step(placing, argument);
        } catch (problem) {
            placing.report(problem.message + " Press Show file, and drag in " + placing.path, []);
        }
    }

    // `report` is called once, with a line for the user and the ids of the new clips.
    function place(path, sent, report) {
        attempt(begin, {path: path, report: report, doubts: [], ticks: 0}, sent);
    }

    // Live applies a change of `warping` later, and the units of a clip's bounds change with it.
    function tick() {
        waiting = waiting.filter(function (placing) {
            var clip = find(placing.clip), settled = !clip || holds(clip, "warping", placing.source.warping);
            if (++placing.ticks < (settled ? LEAST_TICKS : MOST_TICKS)) {
                return true;
            }
            attempt(finish, placing);
            return false;
        });
    }

    return {place: place, tick: tick};
}());
