// Rebuilds the vectors of section 14 from the spec's words. Throws at the first that differs.
import assert from 'node:assert/strict'
import { createHash, hkdfSync } from 'node:crypto'
import { Chacha20Poly1305 } from '@hpke/chacha20poly1305'
import { generateKeyPairFromSeed } from '@libp2p/crypto/keys'
import { peerIdFromPrivateKey } from '@libp2p/peer-id'
import {
  END, boxKeyOf, decrypt, digest, itemOf, keyId, mark, openCopies, openRecord, signRecord, spaceId
} from './history.js'
import { decode, encode, hpke, idOf, readInvite, sign, spec, unseal } from './wire.js'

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

same('post.id', idOf(bytes('post')))
assert.equal(decode('Post', bytes('post')).text, 'Héllo 🌍')

const letter = await unseal(await hpke.kem.deserializePrivateKey(boxPrivate), bytes('envelope'), bobId, aliceId)
same('letter', await sign(bob, 'Letter', letter))
same('react', letter.body)
same('react.digest', createHash('sha256').update('React\0').update(letter.body).digest().subarray(0, 16))
same('frame.card_request', [0, 0, 0, 4, ...encode('Frame', { id: 1, card: Buffer.alloc(0) })])

const cipher = new Chacha20Poly1305().createEncryptionContext(Uint8Array.from(bytes('alice.seed')).buffer)
same('picture', await cipher.seal(new ArrayBuffer(12), new TextEncoder().encode('RIFF').buffer, new ArrayBuffer(0)))

const [aliceKey, bobKey] = [alice.publicKey.raw, bob.publicKey.raw]
const space = spaceId({ sort: 2, owner: aliceKey })
same('space.id', space)
const circle = idOf(Buffer.from(`${aliceId} ${'0'.repeat(32)} Choir`))
same('circle.space.id', spaceId({ sort: 4, owner: aliceKey, nonce: circle }))
const grant = encode('RosterChange', { person: bobKey, tag: Buffer.alloc(16), epoch: 1 })
same('pass', await signRecord(alice, { space, kind: 1, step: 1 }, grant))

const secret = bytes('key.secret')
same('key.id', keyId(secret, aliceKey))
same('key.left_out', idOf(Buffer.from('left out'), secret, bobKey).subarray(0, 8))
same('bob.device_box_key', boxKeyOf(bobKey))
same('key.secret', (await openCopies(bob, space, [decode('KeyCopies', bytes('key.copy'))]))[0])

const marks = [mark(aliceKey, bytes('post.id'))]
same('post.mark', marks[0])
const header = { space, kind: 128, step: 2 ** 20, key: bytes('key.id'), marks }
same('record', await signRecord(alice, header, bytes('post.encrypted')))
same('deletion', await signRecord(alice, { space, kind: 32, step: 2 ** 20 + 256, marks, topic: bytes('post.id') }))

const records = await Promise.all(['deletion', 'record', 'pass'].map((name) => openRecord(bytes(name), space)))
same('record.id', records[1].id)
same('record.item', itemOf(records[1]))
same('post', decrypt(secret, records[1]))
await assert.rejects(openRecord(bytes('record'), circle))
const first = 2n ** 52n
same('digest.part', digest(records, first, first + 2n ** 32n))
same('digest.leaf', digest(records, first, first + 2n ** 40n))
same('digest.root', digest(records, 0n, END))
