// node requests.js PEERS REQUEST_BYTES REPLY_BYTES
// One node is connected to PEERS others, all in this process. Each request is unsigned, and has a new stream.
// For each line "PATTERN N" on stdin, it prints the CPU seconds of N passes. js_libp2p.py has the patterns.
import { createInterface } from 'node:readline'
import { noise } from '@chainsafe/libp2p-noise'
import { yamux } from '@chainsafe/libp2p-yamux'
import { tcp } from '@libp2p/tcp'
import { createLibp2p } from 'libp2p'

// js-libp2p 3 uses this, which Node has only from version 22.
Promise.withResolvers ??= () => {
  const resolvers = {}
  resolvers.promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }))
  return resolvers
}

const PROTOCOL = '/p2pcf/baseline/1.0.0'
const [peers, requestBytes, replyBytes] = process.argv.slice(2).map(Number)
const [request, reply] = [new Uint8Array(requestBytes), new Uint8Array(replyBytes)]

function read (stream, bytes) {
  return new Promise((resolve, reject) => {
    stream.addEventListener('message', ({ data }) => (bytes -= data.byteLength) === 0 && resolve())
    stream.addEventListener('close', () => bytes && reject(new Error('a stream ended early')))
  })
}

async function start () {
  const node = await createLibp2p({
    addresses: { listen: ['/ip4/127.0.0.1/tcp/0'] },
    transports: [tcp()],
    connectionEncrypters: [noise()],
    streamMuxers: [yamux()],
    connectionMonitor: { enabled: false } // its pings are no part of a request
  })
  await node.handle(PROTOCOL, async (stream) => {
    await read(stream, requestBytes)
    stream.send(reply)
    await stream.close()
  })
  return node
}

async function ask (connection) {
  const stream = await connection.newStream(PROTOCOL)
  const replied = read(stream, replyBytes)
  stream.send(request)
  await Promise.all([replied, stream.close()])
}

const one = await start()
const [outward, inward] = [[], []]
for (let count = 0; count < peers; count++) {
  const other = await start()
  const opened = new Promise((resolve) => other.addEventListener('connection:open', resolve))
  outward.push(await one.dial(other.getMultiaddrs()))
  inward.push((await opened).detail)
}

for await (const line of createInterface({ input: process.stdin })) {
  const [pattern, passes] = line.split(' ')
  const began = process.cpuUsage()
  for (let pass = 0; pass < Number(passes); pass++) {
    if (pattern === 'outward') await Promise.all(outward.map(ask))
    else if (pattern === 'at-once') await Promise.all(inward.map(ask))
    else for (const connection of inward) await ask(connection)
  }
  const { user, system } = process.cpuUsage(began)
  console.log((user + system) / 1e6)
}
process.exit()
