// perfetto_host.cjs FOLDER: stands in for the browser around the worker in which Perfetto's UI runs its trace processor.
// Standard input and output carry the processor's RPC stream.
const { readFileSync } = require("node:fs");
const { join } = require("node:path");
const { setFlagsFromString } = require("node:v8");
const { runInNewContext } = require("node:vm");

const folder = process.argv[2];
const worker = {
  console: { log() {}, warn: console.warn, error: console.error },
  performance, crypto, setTimeout, TextDecoder, Uint8Array,
  location: { href: "" },
  importScripts() {},
  XMLHttpRequest: class {
    open(method, name) {
      this.response = readFileSync(join(folder, name));
    }
    send() {}
  },
};
const port = { postMessage: reply => process.stdout.write(reply) };

// Compiling all of the module would take seconds.
setFlagsFromString("--wasm-lazy-compilation");
setFlagsFromString("--liftoff-only");
worker.self = worker;
runInNewContext(readFileSync(join(folder, "engine_bundle.js"), "utf8"), worker);
// The worker does not say when it is ready.
process.once("beforeExit", () => {
  worker.onmessage({ data: { enginePort: port } });
  port.onmessage({ data: new Uint8Array(readFileSync(0)) });
});
