// This is the entry point of every JavaScript plugin. Building one saves the engine's state, so each
// call would otherwise get the same random numbers. The clocks are all that differs between calls.

export * from "./plugin.js";

const savedRandom = Math.random;

Math.random = () => {
  let bits = Date.now() ^ Math.imul(performance.now() * 1e6, 0x9e3779b1);
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (savedRandom() + (bits >>> 0) / 2 ** 32) % 1;
};
