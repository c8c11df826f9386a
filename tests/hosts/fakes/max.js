// What Max's `js` object gives a script, as far as the device needs it, for mujs. Anything else is undefined.
(function (global, readline, print, load) {
    var tasks = [], draws = [];

    // mujs reads 255 characters at most, so a value comes as short lines and then an empty one.
    function receive() {
        for (var text = "", line = readline(); line; line = readline()) {
            text += line;
        }
        return JSON.parse(text);
    }

    function host() {
        print(JSON.stringify(arrayfromargs(arguments)));
        return receive();
    }

    ["compile", "console", "gc", "load", "print", "quit", "read", "readline", "repr", "require", "write"].forEach(
        function (name) {
            delete global[name];
        }
    );
    Math.random = function () { // mujs seeds by the second, so two devices would draw alike
        return draws.length ? draws.shift() : host("random");
    };
    global.arrayfromargs = function (list) {
        return Array.prototype.slice.call(list);
    };
    global.outlet = function (number) {
        host("outlet", number, [].concat.apply([], arrayfromargs(arguments).slice(1)));
    };
    global.max = {
        os: scriptArgs[0],
        launchbrowser: function (url) {
            host("launchbrowser", url);
        }
    };
    global.Task = function (work, self) {
        var task = this;
        task.repeat = function () {
            host("repeat", task.interval);
            tasks.push(work.bind(self));
        };
        task.cancel = function () {
            tasks = [];
        };
    };
    global.File = function (path, access) {
        var file = this, text = host("open", path, access);
        file.isopen = text !== null;
        file.eof = file.isopen ? text.length : 0;
        file.readstring = function (count) {
            return text.slice(0, count);
        };
        file.close = function () {
            host("close");
        };
    };
    global.LiveAPI = function (where) {
        var api = this, serial = host("build"), found = host("point", serial, where);
        ["id", "path", "unquotedpath", "info"].forEach(function (key) {
            Object.defineProperty(api, key, {
                get: function () {
                    return found[key];
                },
                set: function (value) {
                    var next = host("point", serial, key === "id" ? "id " + value : value);
                    found = key === "id" && !next.unquotedpath ? found : next; // a bad id leaves it where it was
                }
            });
        });
        ["get", "set", "call"].forEach(function (verb) {
            api[verb] = function () {
                return host("live", verb, found, arrayfromargs(arguments));
            };
        });
    };

    for (;;) {
        var order = receive();
        try {
            if (order[0] === "load") {
                load(order[1]);
                host("loaded", inlets, outlets);
            } else if (order[0] === "luck") {
                draws.push(order[1]);
            } else if (order[0] === "tick") {
                tasks.forEach(function (task) {
                    task();
                });
            } else {
                global[order[1]].apply(global, order.slice(2));
            }
            print('["end"]');
        } catch (problem) {
            print(JSON.stringify(["failed", String(problem), problem.stackTrace]));
        }
    }
}(this, readline, print, load));
