// A new Scuttlebutt peer replicates the texts of ./job.json from another, over TCP on loopback.
// Prints the CPU seconds of both. With a `word` in the job, the newcomer also keeps a word index.
const fs = require("node:fs");
const net = require("node:net");
const path = require("node:path");
const { once } = require("node:events");
const { promisify } = require("node:util");
const SecretStack = require("secret-stack");
const caps = require("ssb-caps");
const ssbKeys = require("ssb-keys");
const { where, toPromise } = require("ssb-db2/operators");

const { texts, authors, word } = JSON.parse(fs.readFileSync("job.json"));

// Only what replication needs: no encryption of messages, no migration and no social graph.
function start(name, port, search) {
  const plugins = ["ssb-db2/core", "ssb-classic", "ssb-db2/compat/ebt", "ssb-ebt", ...(search ? ["ssb-search2"] : [])];
  const create = plugins.reduce((stack, plugin) => stack.use(require(plugin)), SecretStack({ appKey: caps.shs }));
  const incoming = port ? { net: [{ scope: "device", host: "127.0.0.1", port, transform: "shs" }] } : {};
  return create({
    path: path.resolve(name),
    keys: ssbKeys.generate(),
    connections: { incoming, outgoing: { net: [{ transform: "shs" }] } },
    timers: { inactivity: 600_000, handshake: 60_000 },
    db2: { addBatchThrottle: 25 }, // a little faster than the default of 250, or than 1,000
  });
}

async function freePort() {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function indexed(peer) {
  for (const index of Object.keys(peer.db.getIndexes())) await promisify(peer.db.onDrain)(index);
}

async function main() {
  const holder = start("holder", await freePort(), false);
  const keys = Array.from({ length: authors }, () => ssbKeys.generate());
  for (const [number, text] of texts.entries()) {
    await promisify(holder.db.create)({ keys: keys[number % authors], content: { type: "post", text } });
  }
  const newcomer = start("newcomer", 0, Boolean(word));
  for (const peer of [holder, newcomer]) {
    await indexed(peer);
    for (const { id } of keys) peer.ebt.request(id, true);
  }
  await new Promise((done) => setTimeout(done, 1000)); // for the holder's last writes

  const began = process.cpuUsage();
  let received = 0;
  const complete = new Promise((done) => newcomer.db.onMsgAdded(() => void (++received === texts.length && done())));
  await promisify(newcomer.connect)(holder.getAddress("device"));
  await complete;
  await indexed(newcomer);
  if (word && (await newcomer.db.query(where(newcomer.search2.operator(word)), toPromise())).length !== 1) {
    throw new Error("the last post cannot be found");
  }
  const { user, system } = process.cpuUsage(began);
  console.log((user + system) / 1e6);
}

function fail(error) {
  console.error(String(error));
  process.exit(1);
}

setTimeout(fail, 900_000, "it did not finish in 15 minutes");
main().then(() => process.exit(0), fail);
