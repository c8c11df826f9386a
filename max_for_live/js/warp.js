// A clip's warp markers: the map between seconds of its file and its beats.

var Warp = (function () {
    var SLOWEST = 5.5 / 60, FASTEST = 990 / 60; // beats a second, just inside the 5 to 999 BPM that Live allows
    var NEAR_S = 0.001, NEAR_BEATS = 0.00001, MAX_STRIDES = 500;

    // The last marker is Live's hidden one, which only sets the tempo after the others.
    function read(clip) {
        var answer = Lom.parsed(Lom.text(clip, "warp_markers"), "Live would not list the clip's warp markers.");
        if (!answer) {
            throw new Error("This clip has more warp markers than Max can read. Crop or consolidate it first.");
        }
        return answer.warp_markers;
    }

    function along(markers, from, to, value) {
        var i = 0;
        while (i < markers.length - 2 && markers[i + 1][from] <= value) {
            i++;
        }
        var a = markers[i], b = markers[i + 1];
        return a[to] + (value - a[from]) * (b[to] - a[to]) / (b[from] - a[from]);
    }

    function secondsAt(markers, beat) {
        return along(markers, "beat_time", "sample_time", beat);
    }

    function beatAt(markers, seconds) {
        return along(markers, "sample_time", "beat_time", seconds);
    }

    function visible(clip) {
        return read(clip).slice(0, -1);
    }

    // A marker at that second, on the beat where it now falls. By beat alone, rounding could put it outside the file.
    function pin(clip, seconds) {
        var pinned = visible(clip).some(function (marker) {
            return Math.abs(marker.sample_time - seconds) < NEAR_S / 10;
        });
        if (!pinned) {
            Lom.call(clip, "add_warp_marker", {beat_time: beatAt(read(clip), seconds), sample_time: seconds});
        }
    }

    // The beat that is nearest to `beat`, and keeps the tempo between the marker and its neighbour legal.
    function beside(neighbour, marker, beat) {
        if (!neighbour) {
            return beat;
        }
        var seconds = marker.sample_time - neighbour.sample_time;
        var limits = [neighbour.beat_time + SLOWEST * seconds, neighbour.beat_time + FASTEST * seconds];
        return Math.min(Math.max(beat, Math.min(limits[0], limits[1])), Math.max(limits[0], limits[1]));
    }

    // Walk each of a clip's markers to the beat that `markers` give its second, until none will go further.
    function walk(clip, markers) {
        var now = visible(clip);
        for (var stride = 0, idle = 0; stride < MAX_STRIDES && idle < now.length; stride++) {
            var i = stride % now.length, marker = now[i], beat = beatAt(markers, marker.sample_time);
            var distance = beside(now[i + 1], marker, beside(now[i - 1], marker, beat)) - marker.beat_time;
            if (Math.abs(distance) >= NEAR_BEATS) {
                Lom.call(clip, "move_warp_marker", marker.beat_time, distance);
                now = visible(clip);
            }
            idle = now[i] && now[i].beat_time !== marker.beat_time ? 0 : idle + 1;
        }
    }

    // Move the hidden marker, so that the clip goes on at so many beats a second.
    function setLastTempo(clip, tempo) {
        var pair = read(clip).slice(-2), beats = tempo * (pair[1].sample_time - pair[0].sample_time);
        Lom.call(clip, "move_warp_marker", pair[1].beat_time, pair[0].beat_time + beats - pair[1].beat_time);
    }

    function firstBeat(source) {
        return source.looping ? Math.min(source.start_marker, source.loop_start) : source.loop_start;
    }

    // The first and the last second of its file that a clip can play.
    function spanOf(source) {
        return [firstBeat(source), source.loop_end].map(function (beat) {
            return Math.min(Math.max(secondsAt(source.markers, beat), 0), source.seconds);
        });
    }

    // Whether `other` maps what the clip plays as its own markers do, but `shift` beats later.
    function agrees(source, other, shift) {
        var span = spanOf(source);
        return span.concat(source.markers.concat(other).map(function (marker) {
            return marker.sample_time;
        })).every(function (at) {
            return at < span[0] || at > span[1] ||
                Math.abs(secondsAt(other, beatAt(source.markers, at) + shift) - at) < NEAR_S;
        });
    }

    function chordOf(source) {
        return spanOf(source).map(function (at) {
            return {sample_time: at, beat_time: beatAt(source.markers, at)};
        });
    }

    // Whether what the clip plays has one tempo.
    function isStraight(source) {
        return agrees(source, chordOf(source), 0);
    }

    // By how many beats `clip` counts later than `source`, or null if their tempos differ.
    function shiftOf(source, clip) {
        var taken = read(clip), first = chordOf(source)[0], shift = beatAt(taken, first.sample_time) - first.beat_time;
        if (agrees(source, taken, 0)) {
            return 0;
        }
        return agrees(source, taken, shift) ? shift : null;
    }

    // Give `clip`, whose file lasts `seconds`, the map of `source`, and return `shiftOf` them. A marker at each end of
    // the file holds the first and the last tempo. Where Live adds none, those that the clip has can hold one tempo.
    function copy(source, clip, seconds) {
        var markers = source.markers, end = seconds - NEAR_S / 10;
        pin(clip, 0);
        pin(clip, end);
        visible(clip).slice(1, -1).forEach(function (marker) {
            Lom.call(clip, "remove_warp_marker", marker.beat_time);
        });
        walk(clip, markers);
        markers.slice(0, -1).filter(function (marker) {
            return marker.sample_time > NEAR_S && marker.sample_time < end - NEAR_S;
        }).forEach(function (marker) {
            Lom.call(clip, "add_warp_marker", {beat_time: marker.beat_time, sample_time: marker.sample_time});
        });
        if (shiftOf(source, clip) === null && isStraight(source)) {
            var chord = chordOf(source);
            setLastTempo(clip, beatAt(chord, 1) - beatAt(chord, 0));
        }
        return shiftOf(source, clip);
    }

    return {read: read, secondsAt: secondsAt, beatAt: beatAt, firstBeat: firstBeat, isStraight: isStraight, copy: copy};
}());
