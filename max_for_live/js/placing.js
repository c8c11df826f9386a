// Putting a result into the Set, in time with its original and never on top of it. A placing's `step` is called once
// a tick, and returns the next step, or nothing at the end.

var Placing = (function () {
    var NEAR = Shaping.NEAR, MOST_PIECES = 256;
    var UNWARPED = "Live would not warp it, so it is in time at the present tempo only.";
    var UNWARPED_LOOP = "Live would not warp it, so it plays once, and is in time at the present tempo only.";
    var waiting = [];

    // The original as it is now, if the render still covers it, so that a clip moved meanwhile is followed.
    function latest(sent) {
        var now = Clips.again(sent);
        if (now && now.notes) { // they were played at the tempo of then, and perhaps as a loop
            now.markers = sent.markers;
            return now.looping === sent.looping && now.beats === sent.beats && now;
        }
        return now && now.start > sent.start - NEAR && now.end < sent.end + NEAR && !(sent.tail && now.looping) && now;
    }

    // How far an Arrangement clip moves in a beat of the song: its bounds are beats if it is warped, and else seconds.
    function paceOf(source) {
        return source.warping ? 1 : (source.loop_end - source.loop_start) / (source.end_time - source.start_time);
    }

    // The original's state as it would be in a file that starts with the region, and ends with the tail.
    function withTail(source, sent) {
        var state = JSON.parse(JSON.stringify(source)), end = source.end - sent.start + sent.tail;
        state.seconds = sent.end - sent.start + sent.tail;
        (state.markers || []).forEach(function (marker) {
            marker.sample_time -= sent.start;
        });
        state.loop_start = source.loop_start - (source.warping ? 0 : sent.start);
        state.loop_end = source.warping ? Warp.beatAt(state.markers, end) : end;
        state.end_time = source.start_time + (state.loop_end - state.loop_start) / paceOf(source);
        state.hasOpenEnd = !source.warping; // its beat depends on tempo changes that a device cannot read
        return state;
    }

    function startOf(source) {
        return source.looping ? source.start_marker : source.loop_start;
    }

    // Where in its file the original is at a beat of the song.
    function positionAt(source, beat) {
        var at = startOf(source) + (beat - source.start_time) * paceOf(source);
        if (!source.looping || at < source.loop_end - NEAR) {
            return at;
        }
        var phase = (at - source.loop_start + NEAR) % (source.loop_end - source.loop_start) - NEAR;
        return source.loop_start + Math.max(phase, 0);
    }

    function doubt(placing, line) {
        if (placing.doubts.indexOf(line) < 0) {
            placing.doubts.push(line);
        }
    }

    // Have the engine write the warp into a new file, and start again with that.
    function stretch(placing) {
        var plan = Stretch.plan(placing.source, placing.path), ending = null;
        var job = placing.link.submit("warp", plan.words, placing.sent.name, function (outcome, value) {
            ending = {outcome: outcome, value: value};
        });
        return function step() {
            if (!ending && !job.cancelled) {
                return step;
            }
            if (!ending || ending.outcome !== "done") {
                throw new Error(ending && ending.outcome === "error" ? ending.value : "Cancelled.");
            }
            placing.path = ending.value;
            placing.source = plan.source;
            return lay;
        };
    }

    function makeOffcut(clip) {
        Lom.set(clip, "muted", 1);
        Lom.set(clip, "name", "Offcut");
    }

    // Take back the clips that were made so far. No device can delete one from a take lane.
    function withdraw(placing) {
        placing.clips.filter(Lom.find).forEach(function (clip) {
            if (placing.slot && Lom.ids(placing.slot, "clip")[0] === clip) {
                Lom.call(placing.slot, "delete_clip");
            } else if (placing.isAudible) {
                Lom.call(placing.lane, "delete_clip", "id", clip);
            }
            if (Lom.find(clip)) {
                makeOffcut(clip);
            }
        });
        placing.clips = [];
        placing.slot = placing.lane = 0;
    }

    // The step that shapes a new clip, and goes on with `next`. If Live will not warp the clip as the original is, the
    // result is stretched. If it will not warp that at a steady tempo either, the clip is left unwarped.
    function shape(placing, clip, from, to, next) {
        var source = placing.source;

        function unwarp() {
            var state = Stretch.unwarped(source, from);
            var end = source.looping ? Math.min(Warp.secondsAt(source.markers, to), state.loop_end) : state.loop_end;
            placing.isUnwarped = true;
            doubt(placing, source.looping && placing.slot ? UNWARPED_LOOP : UNWARPED);
            return Shaping.start(clip, state, state.loop_start, end, false);
        }

        var tick = placing.isUnwarped ? unwarp() : Shaping.start(clip, source, from, to, !placing.clips.length);
        placing.clips.push(clip);
        return function step() {
            var doubts = tick();
            if (!doubts) {
                return step;
            }
            if (doubts[0] !== Shaping.OUT_OF_TIME) {
                doubts.forEach(doubt.bind(null, placing));
                return next;
            }
            if (Stretch.isNeedless(source)) {
                tick = unwarp();
                return step;
            }
            Stretch.noteRefusal(source);
            withdraw(placing);
            return stretch(placing);
        };
    }

    function finish(placing, where) {
        if (placing.source.has_envelopes) {
            doubt(placing, placing.source.notes ? "No device can read a clip's bends or controllers, so it has none." :
                "No device can copy the original's clip envelopes: copy them by hand.");
        }
        var line = [Clips.stemOf(placing.path) + " is " + where].concat(placing.doubts).join(" ");
        placing.report(line, Clips.fileOf(placing.clips[0]));
    }

    // A new track's slot is one row down too, or the original's scene would launch both.
    function intoSession(placing) {
        var source = placing.source, isOwn = Tracks.takesClips(source.track);
        var track = isOwn ? source.track : Tracks.sessionTrack(source.track, placing.sent.style);
        var slot = Tracks.emptySlot(track, source.slot + (!isOwn && Lom.find(source.id) ? 1 : 0));
        placing.slot = slot;
        return shape(placing, Clips.load(slot, "clip", placing.path), startOf(source), source.loop_end, function () {
            finish(placing, isOwn ? "in the next empty slot." : "on the track " + Lom.text(track, "name") + ".");
        });
    }

    // A new clip cuts whatever it lies over, and the lane was last known to be empty some seconds ago.
    function loadAt(placing, beat) {
        if (!Tracks.isEmptyFrom(placing.lane, beat, placing.clips)) {
            throw new Error("Another clip was put in the result's way.");
        }
        return Clips.load(placing.lane, "arrangement_clips", placing.path, beat);
    }

    function edgeFollows(clip) {
        var edge = Lom.number(clip, "end_time"), end = Lom.number(clip, "loop_end");
        Lom.set(clip, "loop_end", (Lom.number(clip, "loop_start") + end) / 2);
        var moved = Lom.number(clip, "end_time") !== edge;
        Lom.set(clip, "loop_end", end);
        return moved;
    }

    // Live may keep a clip's right edge where it is. What is too short is continued by another piece. What is too long
    // is cut by a deactivated clip, which no device can delete from a take lane.
    function layFrom(placing, beat, next) {
        var source = placing.source, from = positionAt(source, beat), clip = loadAt(placing, beat);
        if (placing.isAudible) {
            Lom.set(clip, "muted", 1);
        }
        var to = source.warping ? from + source.end_time - beat : source.loop_end;
        return shape(placing, clip, from, to, function () {
            var end = Lom.number(clip, "end_time");
            if (placing.isUnwarped && source.looping) { // it cannot loop, so each pass is a piece
                end = Math.min(end, beat + source.loop_end - from);
            }
            if (source.hasOpenEnd && Math.abs(end - source.end_time) > NEAR && edgeFollows(clip)) {
                return next;
            }
            if (end < source.end_time - NEAR && end > beat + NEAR && placing.clips.length < MOST_PIECES) {
                return layFrom(placing, end, next);
            }
            if (Lom.number(clip, "end_time") > source.end_time + NEAR) {
                makeOffcut(loadAt(placing, source.end_time));
            }
            if (Math.abs(Lom.number(clip, "end_time") - source.end_time) > NEAR ||
                    Math.abs(Lom.number(clip, "start_time") - beat) > NEAR) {
                doubt(placing, "Its edges are not the original's: move them.");
            }
            return next;
        });
    }

    function deactivate(clip) {
        Lom.set(clip, "muted", 1);
        return Lom.number(clip, "muted");
    }

    // Only one of the original and its results may sound. Says whether that can be the new one.
    function silenceRivals(placing) {
        var source = placing.source, original = Lom.find(source.id);
        if (!Lom.find(source.track)) {
            return true;
        }
        if (source.isTake || !placing.isCurrent || !original) {
            return false; // something else may play there now
        }
        var end = Lom.number(original, "end_time");
        return deactivate(original) && Tracks.resultTracks(source.track).every(function (track) {
            return Lom.ids(track, "arrangement_clips").filter(function (clip) {
                var start = Lom.number(clip, "start_time");
                return placing.clips.indexOf(clip) < 0 && start > source.start_time - NEAR && start < end - NEAR;
            }).every(deactivate);
        });
    }

    function intoArrangement(placing) {
        var source = placing.source, style = placing.sent.style, takeLane = Tracks.takeLane(source, style);
        placing.isAudible = !takeLane;
        placing.lane = takeLane || Tracks.trackBelow(source, style);
        return layFrom(placing, source.start_time, function () {
            var name = Tracks.nameFor(style);
            if (takeLane) {
                finish(placing, "on the take lane " + name + ". Choose Show Take Lanes in the track's menu, " +
                    "then audition it, or select it and press Enter.");
            } else if (silenceRivals(placing)) {
                placing.clips.forEach(function (clip) {
                    Lom.set(clip, "muted", 0);
                });
                finish(placing, "on the track " + name + ", and plays in place of the original.");
            } else {
                finish(placing, "on the track " + name + ", deactivated. Select it and press 0 to hear it.");
            }
        });
    }

    // Results for one track may share a lane, so they take turns.
    function isQueued(source) {
        return source.is_arrangement_clip && waiting.some(function (other) {
            return other.step && other.lane && other.source.track === source.track;
        });
    }

    function lay(placing) {
        if (isQueued(placing.source)) {
            return lay;
        }
        return placing.source.is_arrangement_clip ? intoArrangement(placing) : intoSession(placing);
    }

    function begin(placing) {
        if (!Lom.has("live_set tracks 0 clip_slots 0", "create_audio_clip")) {
            throw new Error("This version of Live lets no device add a clip.");
        }
        var sent = placing.sent, now = latest(sent), source = now || sent;
        if (isQueued(source)) {
            return begin;
        }
        if (!now) {
            doubt(placing, "The original changed meanwhile, so this follows it as it was.");
        }
        placing.isCurrent = Boolean(now);
        placing.source = sent.tail ? withTail(source, sent) : source;
        return !source.notes && Stretch.isRefused(placing.source) ? stretch(placing) : lay(placing);
    }

    // `sent` is the original's state, with the `style` and the `tail` that were asked for. `report` is called once,
    // with a line for the user and, if all went well, the file's path as Live spells it.
    function place(path, sent, link, report) {
        waiting.push({path: path, sent: sent, link: link, report: report, step: begin, clips: [], doubts: []});
    }

    // Whatever goes wrong, the user learns where the file is.
    function tick() {
        waiting.forEach(function (placing) {
            try {
                placing.step = placing.step(placing);
            } catch (problem) {
                placing.step = null;
                placing.report(problem.message + " Press Show file, and drag in " + placing.path);
            }
        });
        waiting = waiting.filter(function (placing) {
            return placing.step;
        });
    }

    // The name of the clip whose result is being placed, or "".
    function current() {
        return waiting.length ? waiting[0].sent.name : "";
    }

    return {place: place, tick: tick, current: current};
}());
