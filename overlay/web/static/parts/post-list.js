// A list of posts that loads its next page as the reader nears its end.
import { api } from "../kit/api.js";
import { button, failure, skeleton } from "../kit/controls.js";
import { debounced, fill, h, whenVisible } from "../kit/dom.js";
import { announce } from "../kit/events.js";
import { postCard } from "./post.js";

export function seenReporter() {
  const posts = [];
  const send = () => api.post("/timeline/seen", { posts: posts.splice(0) }).then(() => announce("seen"), () => {});
  const report = debounced(send, 500);
  return (item) => (posts.push(item.id), report());
}

/**
 * `load(cursor)` gives `{items, cursor}`. `ending(count)` is what stands below the last post.
 * While `divided()`, new posts are marked, and a line parts the first of them from those that were seen before.
 */
export function postList(view, { load, ending, onseen, divided = () => false, ranked = () => false }) {
  const cards = h("div", { class: "posts" });
  const foot = h("div", { class: "foot" }, skeleton());
  const shown = new Map(); // for each post, what stops its card's event listeners
  const line = h("div", { class: "read-line", role: "separator", "aria-label": "Seen before" }, "Seen before");
  const all = () => [...cards.children].filter((each) => each !== line);
  let lastNew = null;
  let turn = 0;
  let finished = false;

  function card(item) {
    shown.set(item.id, new AbortController());
    const element = postCard(item, view, { ranked: ranked(), signal: AbortSignal.any([view.signal, shown.get(item.id).signal]) });
    if (onseen) whenVisible(element, () => onseen(item), { rootMargin: "0px 0px -20% 0px" });
    element.classList.toggle("new", divided() && Boolean(item.unread));
    return element;
  }

  /** Pinned posts stand out of order, and our own are never new, so neither places the line. */
  function append(item) {
    const element = card(item);
    cards.append(element);
    if (!divided() || line.parentNode) return;
    if (item.unread) lastNew = element;
    else if (!item.pinned_until && item.author !== view.me.peer_id) lastNew?.after(line);
  }

  function finish() {
    if (finished) fill(foot, ending(shown.size));
  }

  /** With no cursor, it starts from the top and adds only what is not yet shown. */
  async function extend(cursor, prepare) {
    const mine = ++turn;
    try {
      const page = await load(cursor);
      if (mine !== turn) return;
      prepare?.();
      page.items.filter((item) => !shown.has(item.id)).forEach(append);
      finished = !page.cursor;
      if (finished) return finish();
      const more = button("Show more posts", () => extend(page.cursor));
      fill(foot, h("div", { class: "more" }, more));
      whenVisible(more, () => more.click(), { rootMargin: "800px" });
    } catch (error) {
      if (mine !== turn) return;
      // A cursor lapses when many lists have been opened since.
      if (cursor && error.status === 400) return extend();
      fill(foot, failure(error, () => extend(cursor, prepare)));
    }
  }

  function drop(doomed) {
    for (const element of doomed) {
      shown.get(element.dataset.id).abort();
      shown.delete(element.dataset.id);
      element.remove();
    }
    if (!line.previousSibling || !line.nextSibling) line.remove();
  }

  function clear() {
    for (const listening of shown.values()) listening.abort();
    shown.clear();
    lastNew = null;
    fill(cards);
  }

  const dropWhere = (doomed) => (drop(all().filter(({ dataset }) => doomed(dataset))), finish());
  view.on("recount", finish);
  view.on("dismissed", ({ id }) => dropWhere((post) => post.id === id));
  return {
    node: h("div", {}, cards, foot),
    has: (id) => shown.has(id),
    size: () => shown.size,
    finished: () => finished,
    endInSight: () => finished && foot.isConnected && foot.getBoundingClientRect().top < innerHeight,
    extend: () => extend(),
    close: () => (turn++, (finished = false), clear()),
    restart: () => extend(null, clear),
    prepend: (item) => shown.has(item.id) || (cards.prepend(card(item)), finish()),
    dropAuthor: (peer) => dropWhere(({ author }) => author === peer),
    /** Removes one card, and orders afresh all that is below it. */
    restartBelow(element) {
      const below = all().slice(all().indexOf(element) + 1);
      return extend(null, () => (drop(below.filter((each) => each.parentNode)), element.remove()));
    },
    /** Puts such a card back under the one that stood `above` it, and orders afresh all that is below. */
    putBack(item, above) {
      return extend(null, () => {
        const below = all().filter((each) => !cards.contains(above) || above.compareDocumentPosition(each) & Node.DOCUMENT_POSITION_FOLLOWING);
        drop(below);
        shown.get(item.id)?.abort();
        cards.append(card(item));
      });
    },
  };
}
