// This is the entry point of every JavaScript plugin.

import { log } from "ctask:plugin/host@API_VERSION";

export * from "./plugin.js";

// The engine has no console of its own.
const show = (value) => (typeof value === "object" && !(value instanceof Error) ? JSON.stringify(value) : String(value));
const print = (...values) => log(values.map(show).join(" "));
globalThis.console = { log: print, info: print, debug: print, warn: print, error: print };

// Building a plugin saves the engine's state, so each call would otherwise get the same random
// numbers. The clocks are all that differs between calls.
const savedRandom = Math.random;

Math.random = () => {
  let bits = Date.now() ^ Math.imul(performance.now() * 1e6, 0x9e3779b1);
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (savedRandom() + (bits >>> 0) / 2 ** 32) % 1;
};
