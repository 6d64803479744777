// The home folder, in the browser's private file system or else in IndexedDB.
//
// Python's file calls are synchronous, and opening a private file is not. So a few numbered files are opened in
// advance, and each says in its first block which of the home's files it holds. A rename rewrites that block alone.
import { findHome, hasPrivateFiles } from "../page/whereabouts.js";
import { openDatabase } from "./database.js";
import { openFolder } from "./folder.js";

const LABEL_BYTES = 4096;
const SPARE = 5;
const PATIENCE_MILLISECONDS = 10_000;
const [EIO, ENOSPC] = [29, 51];
// SQLite maps this file into memory and rebuilds it after a start, so it need not be saved.
const IN_MEMORY = /-shm$/;

async function openStore(onFailure) {
  const late = new Promise((_, reject) => setTimeout(reject, PATIENCE_MILLISECONDS, new DOMException("Another tab has the home.", "InUseError")));
  late.catch(() => {}); // it matters only to one who is still waiting
  return hasPrivateFiles && (await findHome()) !== "database" ? openFolder(late) : openDatabase(late, onFailure);
}

function labelOf(slot) {
  const block = new Uint8Array(LABEL_BYTES);
  slot.read(block, { at: 0 });
  const [, turn, name] = /^(\d+) ([^\0]+)/.exec(new TextDecoder().decode(block)) ?? [];
  return { slot, name, turn: Number(turn ?? 0) };
}

/** `onFailure(error)` is called if what Python has written cannot be kept after all. */
export async function openDisk(onFailure) {
  const { names, open, saving } = await openStore(onFailure);
  const labels = (await Promise.all(names.map(open))).map(labelOf).sort((a, b) => b.turn - a.turn);
  const [files, spare] = [new Map(), []];
  let [turn, next, unflushed, refilling] = [labels[0]?.turn ?? 0, Math.max(-1, ...names.map(Number)) + 1, null, Promise.resolve()];

  /** Gives a promise if the changes are not on the disk by the time that it returns. */
  function flush() {
    unflushed?.flush();
    unflushed = null;
    return saving();
  }

  // Pyodide's SQLite never calls fsync. Changes reach the disk in their order all the same, because one file is
  // flushed before the next is changed; and nothing leaves the worker before the last is flushed.
  function changing(slot) {
    if (unflushed !== slot) flush();
    return (unflushed = slot);
  }

  function write(slot, bytes, at) {
    if (changing(slot).write(bytes, { at }) !== bytes.length) throw new DOMException("The disk is full.", "QuotaExceededError");
    return bytes.length;
  }

  function label(slot, name) {
    const block = new Uint8Array(LABEL_BYTES);
    new TextEncoder().encodeInto(`${++turn} ${name}`, block);
    write(slot, block, 0);
  }

  function release(slot) {
    if (slot.getSize()) changing(slot).truncate(0);
    spare.push(slot);
  }

  async function refill() {
    while (spare.length < SPARE) spare.push(await open(String(next++)));
  }

  // A kill in the middle of a rename leaves two files of one name, and the later one counts.
  for (const { slot, name } of labels) name && !files.has(name) ? files.set(name, slot) : release(slot);
  await refill();

  /** Makes `path` a folder of Emscripten's file system whose files are these. */
  function mount(FS, path) {
    const { MEMFS } = FS.filesystems;
    const home = FS.mkdir(path, 0o700);
    const inMemory = home.node_ops;
    const explained = (work) => (...given) => {
      try {
        return work(...given);
      } catch (error) {
        throw error.errno ? error : new FS.ErrnoError(error.name === "QuotaExceededError" ? ENOSPC : EIO);
      }
    };
    const operations = (all) => Object.fromEntries(Object.entries(all).map(([name, work]) => [name, explained(work)]));

    function back(node, slot) {
      node.slot = slot;
      node.usedBytes = Math.max(slot.getSize() - LABEL_BYTES, 0);
      node.node_ops = operations({
        getattr: MEMFS.node_ops.getattr,
        setattr(node, { size, ...others }) {
          MEMFS.node_ops.setattr(node, others);
          if (size === undefined || size === node.usedBytes) return;
          changing(node.slot).truncate(LABEL_BYTES + size);
          node.usedBytes = size;
        },
      });
      node.stream_ops = operations({
        llseek: MEMFS.stream_ops.llseek,
        read: (stream, heap, start, length, at) => node.slot.read(heap.subarray(start, start + length), { at: LABEL_BYTES + at }),
        write(stream, heap, start, length, at) {
          write(node.slot, heap.subarray(start, start + length), LABEL_BYTES + at);
          node.usedBytes = Math.max(node.usedBytes, at + length);
          return length;
        },
        fsync: () => (flush(), 0),
      });
      return node;
    }

    function forget(node) {
      if (node?.slot) release(node.slot), (node.slot = null);
    }

    for (const [name, slot] of files) back(FS.create(`${path}/${name}`, 0o600), slot);
    home.node_ops = {
      ...inMemory,
      ...operations({
        mknod(parent, name, mode, device) {
          if (!FS.isFile(mode) || IN_MEMORY.test(name)) return inMemory.mknod(parent, name, mode, device);
          refilling = refilling.then(refill).catch(() => {}); // a failure shows as a full disk, when none is spare
          if (!spare.length) throw new FS.ErrnoError(ENOSPC);
          label(spare[0], name);
          return back(inMemory.mknod(parent, name, mode, device), spare.shift());
        },
        rename(node, parent, name) {
          const replaced = parent.contents[name];
          if (node.slot) label(node.slot, name);
          inMemory.rename(node, parent, name);
          forget(replaced);
        },
        unlink(parent, name) {
          forget(parent.contents[name]);
          inMemory.unlink(parent, name);
        },
      }),
    };
  }

  return { flush, mount, hasKey: files.has("key") };
}
