// The Live Object Model, by ids, since paths shift. Live prints a refusal and carries on, so read back what matters.

var Lom = (function () {
    // Each LiveAPI object slows Live for good, and listens to the Set until its path is cleared. So there is one.
    var api = null, pointed = 0;

    // Call it before control goes back to Max.
    function release() {
        if (api && pointed !== null) {
            api.path = "";
        }
        pointed = null;
    }

    // The id of the object at a path or with an id, or 0.
    function find(where) {
        if (!where || where === pointed) {
            return where || 0;
        }
        if (!api) {
            api = new LiveAPI("live_set");
        }
        release(); // a bad id would leave it where it was
        api[typeof where === "number" ? "id" : "path"] = where;
        pointed = Number(String(api.id).replace("id ", ""));
        return pointed;
    }

    function at(where) {
        if (!find(where)) {
            throw new Error("A clip or a track was deleted meanwhile.");
        }
        return api;
    }

    // An empty value may come as anything but a list.
    function words(where, property) {
        var value = at(where).get(property);
        return Array.isArray(value) ? value : typeof value === "string" ? [value] : [];
    }

    function number(where, property) {
        return Number(words(where, property)[0]);
    }

    function text(where, property) {
        return words(where, property).join(" ");
    }

    function ids(where, children) {
        return words(where, children).map(Number).filter(Boolean);
    }

    function pathOf(where) {
        return at(where).unquotedpath;
    }

    // What Live offers depends on its version.
    function has(where, member) {
        return new RegExp("\\b" + member + "\\b").test(at(where).info);
    }

    function set(where) {
        at(where).set.apply(api, arrayfromargs(arguments).slice(1));
    }

    // Arguments reach Live as text, in which Max may keep 6 decimals. It takes more to name a step of Live's beat grid.
    function call(where) {
        var answer = at(where).call.apply(api, arrayfromargs(arguments).slice(1).map(function (value) {
            return typeof value === "number" && value % 1 ? value.toFixed(9) : value;
        }));
        release(); // the object may be gone now
        return answer;
    }

    // An answer in JSON, or null if Max cut it off at 32,767 characters. A refused call gives a number instead.
    function parsed(answer, refusal) {
        if (String(answer).charAt(0) !== "{") {
            throw new Error(refusal);
        }
        try {
            return JSON.parse(answer);
        } catch (cutShort) {
            return null;
        }
    }

    // Do `work`, and return the id that it added to those children, or 0.
    function added(where, children, work) {
        var before = ids(where, children);
        work();
        return ids(where, children).filter(function (id) {
            return before.indexOf(id) < 0;
        })[0] || 0;
    }

    return {
        release: release, find: find, number: number, text: text, ids: ids, pathOf: pathOf, has: has, set: set,
        call: call, parsed: parsed, added: added
    };
}());
