// Python's memory just after the imports, kept on the device so that later starts can skip them. It is taken before
// any home is opened, and so holds nothing of the user's.
//
// Pyodide can save and restore its memory, but not the compiled modules in it, such as numpy's. So each is loaded
// again at its old address and its old place in the table of functions, and then the memory is copied over them.
import { free } from "./free.js";

const CACHE = "snapshot"; // the service worker deletes it with each update
const PAGE_BYTES = 2 ** 16;
const RUN_BYTES = 2 ** 22;

/** The handle is a `struct dso`, in which Emscripten notes where it put the library. */
const placeOf = (Module, handle) => ({ address: Module.HEAPU32[(handle + 12) >> 2], slot: Module.HEAPU32[(handle + 20) >> 2] });

/** Call before the imports. A library that took a freed place in the table would get another when it is reloaded. */
export const keepTableInOrder = (pyodide) => (pyodide._module.freeTableIndexes.push = () => {});

/** `dlopen` keeps a copy of each library's file for other threads to load, and there are none. */
function freeFileOf({ HEAPU8, HEAPU32, _free }, handle) {
  const fields = HEAPU32.subarray((handle + 28) >> 2, (handle + 36) >> 2);
  const [address, size] = fields;
  HEAPU8.fill(0, address, address + size);
  _free(address);
  fields.fill(0);
}

function isBlank({ HEAPU32 }, page) {
  for (let at = page >> 2, end = at + (PAGE_BYTES >> 2); at < end; at++) if (HEAPU32[at]) return false;
  return true;
}

/** `[start, end]` of the parts that are not all zeros. The rest takes no real memory for as long as nobody writes to it. */
function runsInUse(Module) {
  const runs = [];
  for (let page = 0; page < Module.HEAPU8.length; page += PAGE_BYTES) {
    if (isBlank(Module, page)) continue;
    const last = runs.at(-1);
    if (last?.[1] === page && page - last[0] < RUN_BYTES) last[1] += PAGE_BYTES;
    else runs.push([page, page + PAGE_BYTES]);
  }
  return runs;
}

/** `imported` lists the files whose contents are now in memory. */
export async function saveSnapshot(version, pyodide, imported) {
  const Module = pyodide._module;
  const libraries = Object.entries(Module.LDSO.loadedLibsByHandle)
    .filter(([handle, { exports }]) => Number(handle) && exports !== "loading") // one that was not found stays "loading"
    .map(([handle, { name, global }]) => ({ handle: Number(handle), name, global, ...placeOf(Module, Number(handle)) }))
    .sort((a, b) => a.slot - b.slot);
  for (const { handle } of libraries) freeFileOf(Module, handle);
  // Pyodide refuses to save once it has listed any package, and it lists them again at each start.
  for (const name in pyodide.loadedPackages) delete pyodide.loadedPackages[name];
  const whole = pyodide.makeMemorySnapshot();
  const [bytes, runs] = [Module.HEAPU8.length, runsInUse(Module)];
  const [preamble, memory] = [whole.subarray(0, -bytes), whole.subarray(-bytes)];
  const layout = { libraries, imported, runs, bytes, slots: Module.wasmTable.length, preamble: [...preamble] };
  const saved = new Blob(runs.map((run) => memory.subarray(...run)));
  free(whole);
  const cache = await caches.open(CACHE);
  await cache.put(`${version}/memory`, new Response(saved));
  await cache.put(`${version}/layout`, Response.json(layout)); // last, as the mark that it is whole
}

export const forgetSnapshot = () => caches.delete(CACHE);

/**
 * `{preamble, imported, reload(Module)}`, or nothing. Pyodide is given only its own notes, the preamble. `reload` fills
 * the memory piece by piece, so that it is never held twice.
 */
export async function findSnapshot(version) {
  const [found, memory] = await Promise.all(["layout", "memory"].map((part) => caches.match(`${version}/${part}`, { cacheName: CACHE })));
  if (!found || !memory) return null;
  const { libraries, imported, runs, bytes, slots, preamble } = await found.json();

  // Gaps in the table of functions are slots that had been freed.
  function padTable({ wasmTable }, length) {
    if (wasmTable.length > length) throw new Error("The snapshot's table of functions does not fit.");
    wasmTable.grow(length - wasmTable.length);
  }

  async function fill(Module) {
    for (let page = 0; page < bytes; page += PAGE_BYTES) if (!isBlank(Module, page)) Module.HEAPU8.fill(0, page, page + PAGE_BYTES);
    const saved = await memory.blob();
    let at = 0;
    for (const [start, end] of runs) {
      const run = new Uint8Array(await saved.slice(at, (at += end - start)).arrayBuffer());
      Module.HEAPU8.set(run, start);
      free(run);
    }
    if (at !== saved.size) throw new Error("The snapshot is cut short.");
  }

  async function reload(Module) {
    Module.growMemory(bytes);
    for (const { handle, name, global, address, slot } of libraries) {
      padTable(Module, slot);
      Module.placeLibrary = () => address; // build/bundle.mjs adds this hook
      Module.loadDynamicLibrary(name, { global, nodelete: true }, {});
      Module.LDSO.loadedLibsByHandle[handle] = Module.LDSO.loadedLibsByName[name];
    }
    delete Module.placeLibrary;
    padTable(Module, slots);
    await fill(Module);
  }

  return { preamble: new Uint8Array(preamble), imported, reload };
}
