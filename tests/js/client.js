// node client.js INVITE
// Finds the inviter through the DHT, accepts, asks, verifies the answer and likes each post. Prints JSON.
import './node20.js'
import { noise } from '@chainsafe/libp2p-noise'
import { yamux } from '@chainsafe/libp2p-yamux'
import { generateKeyPair } from '@libp2p/crypto/keys'
import { identify } from '@libp2p/identify'
import { kadDHT, passthroughMapper } from '@libp2p/kad-dht'
import { ping } from '@libp2p/ping'
import { tcp } from '@libp2p/tcp'
import { multiaddr } from '@multiformats/multiaddr'
import { createLibp2p } from 'libp2p'
import { decode, encode, hpke, idOf, openSigned, readInvite, seal, sign, unseal, verify } from './wire.js'

const key = await generateKeyPair('Ed25519')
const box = await hpke.kem.generateKeyPair()
const boxKey = Buffer.from(await hpke.kem.serializePublicKey(box.publicKey))
let lastVersion = 0
const nextVersion = () => (lastVersion = Math.max(Date.now(), lastVersion + 1))

// Section 3.
async function openCard (dhtKey, value) {
  const card = await openSigned('Card', 'peer_id', value)
  if (Buffer.from(dhtKey).toString() !== `/card/${card.peer_id}`) throw new Error("another peer's card")
  return card
}

function newest (dhtKey, values) {
  const versions = values.map((value) => Number(decode('Card', decode('Signed', value).body).version))
  return versions.indexOf(Math.max(...versions))
}

const node = await createLibp2p({
  privateKey: key,
  transports: [tcp()],
  connectionEncrypters: [noise()],
  streamMuxers: [yamux()],
  services: {
    identify: identify(),
    ping: ping(),
    dht: kadDHT({
      protocol: '/p2pcf/kad/1.0.0',
      clientMode: true,
      peerInfoMapper: passthroughMapper,
      validators: { card: openCard },
      selectors: { card: newest }
    })
  }
})
const me = node.peerId.toString()
const myCard = await sign(key, 'Card', { peer_id: me, version: nextVersion(), box_key: boxKey })

// Section 4.
async function * frames (stream) {
  let buffer = Buffer.alloc(0)
  for await (const chunk of stream) {
    buffer = Buffer.concat([buffer, chunk.subarray()])
    while (buffer.length >= 4 && buffer.length >= 4 + buffer.readUInt32BE()) {
      const end = 4 + buffer.readUInt32BE()
      yield decode('Frame', buffer.subarray(4, end))
      buffer = buffer.subarray(end)
    }
  }
}

// A function that sends one request on a long-lived stream, and returns its reply.
async function openLine (card, protocol) {
  const addrs = card.addrs.map((address) => multiaddr(`${address}/p2p/${card.peer_id}`))
  const stream = await node.dialProtocol(addrs, protocol)
  const replies = frames(stream)
  let id = 0
  return async (kind, fields, replyKind) => {
    const letter = { sender: me, recipient: card.peer_id, kind, body: encode(kind, fields), reply_key: boxKey }
    if (fields.version) letter.card = myCard
    const frame = encode('Frame', { id: ++id, envelope: await seal(key, letter, card.box_key) })
    const length = Buffer.alloc(4)
    length.writeUInt32BE(frame.length)
    stream.send(Buffer.concat([length, frame]))
    const { value: reply } = await replies.next()
    if (Number(reply.id) !== id) throw new Error('a reply to another request')
    if (reply.error) throw Object.assign(new Error(reply.error.reason), { code: reply.error.code })
    const answer = await unseal(box, reply.envelope, card.peer_id, me)
    if (answer.kind !== replyKind) throw new Error(`${answer.kind} in reply to ${kind}`)
    return decode(replyKind, answer.body)
  }
}

const invite = await readInvite(process.argv[2])
const inviter = (await openSigned('Card', 'peer_id', invite.card)).peer_id
await Promise.any(invite.servers.map((server) => node.dial(multiaddr(server))))
const dhtKey = Buffer.from(`/card/${inviter}`)
const card = await openCard(dhtKey, await node.contentRouting.get(dhtKey))

const social = await openLine(card, '/p2pcf/social/1.0.0')
const recommend = await openLine(card, '/p2pcf/recommend/1.0.0')
const asStranger = await recommend('Ask', {}, 'Answer').then(() => 'answered', (error) => error.code)
const profile = { version: nextVersion(), name: 'js' }
await social('Accept', { version: nextVersion(), secret: invite.secret, profile }, 'Ack')

const posts = []
for (const entry of (await recommend('Ask', {}, 'Answer')).entries) {
  const post = decode('Post', entry.post)
  if (post.public) await verify(post.author, 'post', entry.post, entry.signature)
  else if (post.author !== inviter) throw new Error("another author's post for friends")
  const id = idOf(entry.post)
  await social('React', { version: nextVersion(), post: id, reactions: [{ kind: 'like' }] }, 'Ack')
  posts.push({ id, text: post.text, public: post.public })
}

console.log(JSON.stringify({ peer_id: me, dialled: card.addrs, as_stranger: asStranger, posts }))
await node.stop()
