// Rebuilds the vectors of section 14 from the spec's words. Throws at the first that differs.
import assert from 'node:assert/strict'
import { createHash, hkdfSync } from 'node:crypto'
import { Chacha20Poly1305 } from '@hpke/chacha20poly1305'
import { generateKeyPairFromSeed } from '@libp2p/crypto/keys'
import { peerIdFromPrivateKey } from '@libp2p/peer-id'
import { decode, encode, hpke, idOf, readInvite, sign, spec, unseal, verify } from './wire.js'

const text = Object.fromEntries([...spec.matchAll(/^([\w.]+) = (\S+)/gm)].map((line) => line.slice(1)))
const bytes = (name) => Buffer.from(text[name], 'hex')
const same = (name, value) => assert.equal(Buffer.from(value).toString('hex'), text[name], name)
const [aliceId, bobId] = [text['alice.peer_id'], text['bob.peer_id']]

const alice = await generateKeyPairFromSeed('Ed25519', bytes('alice.seed'))
const bob = await generateKeyPairFromSeed('Ed25519', bytes('bob.seed'))
assert.equal(peerIdFromPrivateKey(alice).toString(), aliceId)
const boxPrivate = hkdfSync('sha256', bytes('alice.seed'), '', 'p2pcf/1/box\0', 32)
same('alice.box_private', boxPrivate)

const card = { peer_id: aliceId, version: 1, box_key: bytes('alice.box_key'), addrs: ['/ip4/192.0.2.1/tcp/4001'] }
same('card', await sign(alice, 'Card', card))
same('token', await sign(alice, 'Token', { owner: aliceId, nonce: Buffer.alloc(8) }))
same('card', (await readInvite(text.invite)).card)

assert.equal(idOf(bytes('post')), text['post.id'])
assert.equal(decode('Post', bytes('post')).text, 'Héllo 🌍')
await verify(aliceId, 'post', bytes('post'), bytes('post.signature'))
await verify(aliceId, 'deletion', Buffer.from(text['post.id']), bytes('deletion.signature'))
await assert.rejects(verify(aliceId, 'card', bytes('post'), bytes('post.signature')))

const letter = await unseal(await hpke.kem.deserializePrivateKey(boxPrivate), bytes('envelope'), bobId, aliceId)
same('letter', await sign(bob, 'Letter', letter))
same('react', letter.body)
same('react.digest', createHash('sha256').update('React\0').update(letter.body).digest().subarray(0, 16))
same('frame.card_request', [0, 0, 0, 4, ...encode('Frame', { id: 1, card: Buffer.alloc(0) })])

const cipher = new Chacha20Poly1305().createEncryptionContext(Uint8Array.from(bytes('alice.seed')).buffer)
same('picture', await cipher.seal(new ArrayBuffer(12), new TextEncoder().encode('RIFF').buffer, new ArrayBuffer(0)))
