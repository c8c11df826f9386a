// A clip's warp markers: the map between seconds of its file and its beats.

var Warp = (function () {
    var SLOWEST = 5.5 / 60, FASTEST = 990 / 60; // beats a second, just inside the 5 to 999 BPM that Live allows
    var NEAR_S = 0.001, NEAR_BEATS = 0.00001, MAX_STRIDES = 500;

    // The last marker is Live's hidden one, which only sets the tempo after the others.
    function read(clip) {
        try {
            return JSON.parse(Lom.text(clip, "warp_markers")).warp_markers;
        } catch (cutShort) { // Max ends a string at 32,767 characters
            throw new Error("This clip has more warp markers than Max can read. Crop or consolidate it first.");
        }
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

    // Walk a clip's only two markers to their beats, in strides that keep the tempo between them legal.
    function walk(clip, beats) {
        for (var stride = 0, idle = 0; stride < MAX_STRIDES && idle < 2; stride++) {
            var pair = visible(clip), i = stride % 2, side = i ? 1 : -1;
            if (pair.length !== 2) {
                return;
            }
            var seconds = pair[1].sample_time - pair[0].sample_time, other = pair[1 - i].beat_time;
            var gap = Math.min(Math.max(side * (beats[i] - other), SLOWEST * seconds), FASTEST * seconds);
            var distance = other + side * gap - pair[i].beat_time;
            idle = Math.abs(distance) < NEAR_BEATS ? idle + 1 : 0;
            if (!idle) {
                Lom.call(clip, "move_warp_marker", pair[i].beat_time, distance);
            }
        }
    }

    // Give `clip` the map of `markers` over the `seconds` of its file, and say whether Live took it.
    // The hidden marker cannot be set, so a marker at each end of the file holds the first and the last tempo.
    function copy(markers, clip, seconds) {
        var end = seconds - NEAR_S / 10;
        pin(clip, 0);
        pin(clip, end);
        visible(clip).slice(1, -1).forEach(function (marker) {
            Lom.call(clip, "remove_warp_marker", marker.beat_time);
        });
        var ends = visible(clip).map(function (marker) {
            return marker.sample_time;
        });
        walk(clip, ends.map(function (at) {
            return beatAt(markers, at);
        }));
        var inner = markers.slice(0, -1).filter(function (marker) {
            return marker.sample_time > NEAR_S && marker.sample_time < end - NEAR_S;
        });
        inner.forEach(function (marker) {
            Lom.call(clip, "add_warp_marker", {beat_time: marker.beat_time, sample_time: marker.sample_time});
        });
        var taken = read(clip);
        return [0, end].concat(inner.map(function (marker) {
            return marker.sample_time;
        })).every(function (at) {
            return Math.abs(secondsAt(taken, beatAt(markers, at)) - at) < NEAR_S;
        });
    }

    return {read: read, secondsAt: secondsAt, beatAt: beatAt, copy: copy};
}());
