// Finding room for a result: an empty slot, a take lane or a track, where nothing of the user's can be cut or replaced.

var Tracks = (function () {
    var SONG = "live_set", VIEW = "live_set view", DEVICE = "Retimbre", PREFIX = "Retimbre-";

    // With no space, since Live would cut the name there if Max did not quote it.
    function nameFor(style) {
        return PREFIX + style.replace(/[\s"]+/g, "-");
    }

    // Audio clips, that is.
    function takesClips(track) {
        return Boolean(Lom.find(track)) && !Lom.number(track, "is_frozen") && !Lom.number(track, "has_midi_input");
    }

    // Live selects a new track, and this device would vanish from under the mouse.
    function addTrack(verb, index) {
        var selected = Lom.ids(VIEW, "selected_track")[0];
        var track = Lom.added(SONG, "tracks", function () {
            Lom.call(SONG, verb, index);
        });
        if (selected) {
            Lom.set(VIEW, "selected_track", "id", selected);
        }
        return track;
    }

    function plainTrack(beside, style) {
        var index = Lom.ids(SONG, "tracks").indexOf(beside);
        var track = addTrack("create_audio_track", index < 0 ? -1 : index + 1);
        if (!track) {
            throw new Error("Live would not add a track.");
        }
        Lom.set(track, "name", nameFor(style));
        return track;
    }

    function fullSlots(track) {
        return Lom.ids(track, "clip_slots").filter(function (slot) {
            return Lom.number(slot, "has_clip");
        });
    }

    // A track with the original's effects, mixer and routing, but none of its clips and not this device. Or 0.
    function emptyCopy(original, style) {
        var index = Lom.ids(SONG, "tracks").indexOf(original), track = addTrack("duplicate_track", index);
        if (!track) {
            return 0;
        }
        Lom.ids(track, "arrangement_clips").forEach(function (clip) {
            Lom.call(track, "delete_clip", "id", clip);
        });
        fullSlots(track).forEach(function (slot) {
            Lom.call(slot, "delete_clip");
        });
        if (Lom.ids(track, "arrangement_clips").length || fullSlots(track).length) {
            Lom.call(SONG, "delete_track", Lom.ids(SONG, "tracks").indexOf(track));
            if (Lom.ids(SONG, "tracks").indexOf(track) >= 0) {
                throw new Error("Live kept a copy of the track, which doubles it: delete that.");
            }
            return 0;
        }
        var ours = Lom.ids(track, "devices").map(function (device) {
            return Lom.text(device, "name");
        }).indexOf(DEVICE);
        if (ours >= 0) {
            Lom.call(track, "delete_device", ours);
        }
        if (Lom.number(track, "arm")) {
            Lom.set(track, "arm", 0);
        }
        Lom.set(track, "name", nameFor(style));
        return track;
    }

    // The tracks that were made for results, which lie right below their original's.
    function resultTracks(original) {
        var tracks = Lom.ids(SONG, "tracks"), first = tracks.indexOf(original) + 1, end = first;
        while (first && end < tracks.length && Lom.text(tracks[end], "name").indexOf(PREFIX) === 0) {
            end++;
        }
        return tracks.slice(first, end);
    }

    // Whether a lane or a track has no clip from `beat` on, other than those that are `ours`.
    function isEmptyFrom(lane, beat, ours) {
        return Lom.ids(lane, "arrangement_clips").every(function (clip) {
            return ours.indexOf(clip) >= 0 || Lom.number(clip, "end_time") < beat + Shaping.NEAR;
        });
    }

    // The style's lane or track, if it is empty from `beat` on: a new clip is at first as long as its whole file.
    function withRoom(lanes, style, beat) {
        return lanes.filter(function (lane) {
            return Lom.text(lane, "name") === nameFor(style) && isEmptyFrom(lane, beat, []);
        })[0] || 0;
    }

    // A take lane of the original's track, or 0 where Live has none to give.
    function takeLane(source, style) {
        var track = source.track;
        if (!takesClips(track) || !Lom.has(track, "create_take_lane")) {
            return 0;
        }
        var lane = withRoom(Lom.ids(track, "take_lanes"), style, source.start_time);
        if (!lane) {
            lane = Lom.added(track, "take_lanes", function () {
                Lom.call(track, "create_take_lane");
            });
            if (lane) {
                Lom.set(lane, "name", nameFor(style));
            }
        }
        return lane;
    }

    // A track below the original's. The copy of a frozen track would be frozen too.
    function trackBelow(source, style) {
        return withRoom(resultTracks(source.track).filter(takesClips), style, source.start_time) ||
            (takesClips(source.track) && emptyCopy(source.track, style)) || plainTrack(source.track, style);
    }

    function sessionTrack(original, style) {
        return resultTracks(original).filter(takesClips).filter(function (track) {
            return Lom.text(track, "name") === nameFor(style);
        })[0] || plainTrack(original, style);
    }

    // The first from that row down, in a new scene if need be.
    function emptySlot(track, row) {
        function first() {
            return Lom.ids(track, "clip_slots").slice(row).filter(function (slot) {
                return !Lom.number(slot, "has_clip");
            })[0];
        }
        if (!first()) {
            Lom.call(SONG, "create_scene", -1);
        }
        if (!first()) {
            throw new Error("Live would not add a scene.");
        }
        return first();
    }

    return {
        nameFor: nameFor, takesClips: takesClips, sessionTrack: sessionTrack, resultTracks: resultTracks,
        takeLane: takeLane, trackBelow: trackBelow, emptySlot: emptySlot, isEmptyFrom: isEmptyFrom
    };
}());
