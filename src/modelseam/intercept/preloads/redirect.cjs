// Node loads this before a program that modelseam runs, since most Node clients ignore the proxy variables.
// Connections to the contract's hosts go to modelseam. Any other host is logged, and refused unless it is admitted.
// proxy.py sets the variables.
"use strict";
const fs = require("fs");
const net = require("net");

const [port, ...caught] = (process.env.MODELSEAM_REDIRECT || "").split(" ");
const admitted = new RegExp(`^(?:${process.env.MODELSEAM_ADMITTED_HOSTS || ".*"})$`);
const log = process.env.MODELSEAM_HOST_LOG;
const logged = new Set(["127.0.0.1"]);
const connect = net.Socket.prototype.connect;

function admit(host) {
  if (log && !logged.has(host)) {
    logged.add(host);
    try {
      fs.appendFileSync(log, `${host}\n`);
    } catch {
      // The program has outlived the run, and so the log's folder.
    }
  }
  return admitted.test(host);
}

function refuse(socket, host) {
  const error = new Error(`modelseam refused ${host}, which the contract does not name (mock.escaped)`);
  socket.connecting = true; // so that what is written meanwhile waits, and fails with this error
  setImmediate(() => socket.destroy(Object.assign(error, { code: "ECONNREFUSED" })));
  return socket;
}

net.Socket.prototype.connect = function (...args) {
  // Node's own callers pass one array, [options, callback].
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  const options = typeof first === "object" && first ? first : { port: first, host: second };
  const named = typeof options.host === "string" && options.host ? options.host : "localhost";
  const host = named.toLowerCase().replace(/\.$/, "");
  if (options.path) {
    return connect.apply(this, args);
  }
  if (caught.includes(`${host}:${options.port}`)) {
    const callback = args.flat().find((each) => typeof each === "function");
    return connect.call(this, { ...options, host: "127.0.0.1", port: Number(port) }, callback);
  }
  return admit(host) ? connect.apply(this, args) : refuse(this, host);
};
