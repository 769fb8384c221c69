// Node loads this before a program that modelseam runs. Connections to the contract's hosts go to modelseam instead,
// since most Node clients ignore the proxy variables. MODELSEAM_REDIRECT is our port, then each `host:port` to catch.
"use strict";
const net = require("net");

const [port, ...caught] = (process.env.MODELSEAM_REDIRECT || "").split(" ");
const connect = net.Socket.prototype.connect;

net.Socket.prototype.connect = function (...args) {
  // Node's own callers pass one array, [options, callback].
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  const options = typeof first === "object" && first ? first : { port: first, host: second };
  const host = typeof options.host === "string" ? options.host.toLowerCase() : "localhost";
  if (options.path || !caught.includes(`${host}:${options.port}`)) {
    return connect.apply(this, args);
  }
  const callback = args.flat().find((each) => typeof each === "function");
  return connect.call(this, { ...options, host: "127.0.0.1", port: Number(port) }, callback);
};
