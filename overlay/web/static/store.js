// The one copy of each post on the page. Cards draw from it, and the peer's events keep it current.
import { api } from "./kit/api.js";
import { debounced } from "./kit/dom.js";
import { listen } from "./kit/events.js";

const BATCH = 50;
const LONGEST_PAUSE = 20_000;
const IN_FLIGHT = 5000; // how long ago the peer may have read a list that reaches the page now
const EVERY_POST = Symbol();
// These can change a name, a block or who is in a circle, and so any post.
const SWEEPING = new Set(["person", "friendship", "circle", "caught-up", "resumed"]);

const entries = new Map(); // by id: {post, watchers}
const stale = new Set();
const touched = new Map(); // when each post last changed, oldest first
let [pause, polling] = [500, null];

function tell(entry) {
  for (const watcher of [...entry.watchers]) watcher.draw(entry.post, watcher.replies);
}

/** No event says that something has left this peer, so we ask, less and less often. */
function pollWaiting() {
  const waiting = () => [...entries.values()].filter(({ post }) => post && [post, ...post.replies].some((each) => each.waiting));
  polling ??= setTimeout(() => {
    polling = null;
    pause = Math.min(2 * pause, LONGEST_PAUSE);
    for (const { post } of waiting()) renewSoon(post.id);
  }, pause);
}

/** Reads these posts again. The route sends nothing to other peers, so they cannot tell what is on the screen. */
export async function renew(...ids) {
  const asked = ids.filter((id) => entries.has(id)).map((id) => {
    const entry = entries.get(id);
    return { id, entry, turn: ++entry.turn, parts: [...entry.watchers].filter((watcher) => watcher.part()) };
  });
  if (!asked.length) return;
  const posts = asked.flatMap(({ id, parts }) => [{ id }, ...parts.map((watcher) => ({ id, ...watcher.part() }))]);
  const answers = await api.post("/timeline/held", { posts });
  for (const { entry, turn, parts } of asked) {
    const [post, ...pages] = answers.splice(0, 1 + parts.length);
    if (turn < entry.shownTurn) continue; // a later answer overtook this one
    Object.assign(entry, { post, shownTurn: turn });
    parts.forEach((watcher, index) => (watcher.replies = pages[index]?.replies));
    tell(entry);
  }
  pollWaiting();
}

const renewStale = debounced(async () => {
  while (stale.size) {
    const ids = [...stale].slice(0, BATCH);
    for (const id of ids) stale.delete(id);
    await renew(...ids).catch((error) => error.expected || reportError(error)); // "resumed" follows a lost connection
  }
}, 100);

function renewSoon(id) {
  if (!entries.has(id)) return;
  stale.add(id);
  renewStale();
}

function touch(id) {
  const now = performance.now();
  touched.delete(id);
  touched.set(id, now);
  for (const [each, when] of touched) {
    if (now - when < IN_FLIGHT) break;
    touched.delete(each);
  }
  pause = 500;
  for (const each of id === EVERY_POST ? entries.keys() : [id]) renewSoon(each);
}

listen("*", ({ kind, post }) => {
  if (SWEEPING.has(kind)) touch(EVERY_POST);
  else if (post && (entries.has(post) || (kind !== "post" && kind !== "posted"))) touch(post);
});

/**
 * Puts a post that a route has just given into the store, and calls `draw(post, replies)` now and after each change,
 * until `signal` aborts. `post` is null once the peer no longer shows it.
 * A post holds its last few replies. For others, `part()` gives `{first, limit}` or `{matching}`, and they come as `replies`.
 */
export function watchPost(post, draw, signal, part = () => null) {
  if (signal.aborted) return draw(post, post.replies);
  const entry = entries.get(post.id) ?? { watchers: new Set(), turn: 0, shownTurn: 0, post };
  const watcher = { draw, part, replies: post.replies };
  const differs = entry.post !== post;
  entries.set(post.id, entry);
  entry.watchers.add(watcher);
  signal.addEventListener("abort", () => {
    entry.watchers.delete(watcher);
    if (!entry.watchers.size) entries.delete(post.id);
  });
  draw((entry.post ??= post), watcher.replies);
  // If the store has a different copy, or the post changed while the request was in flight, read it again.
  if (differs || [post.id, EVERY_POST].some((id) => performance.now() - touched.get(id) < IN_FLIGHT)) renewSoon(post.id);
  pollWaiting();
}
