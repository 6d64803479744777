// The timeline: at once from the cache, then from friends' answers, without moving what is being read.
import { api } from "../kit/api.js";
import { button, empty, iconButton, tabs } from "../kit/controls.js";
import { debounced, fill, h } from "../kit/dom.js";
import { announce } from "../kit/events.js";
import { isolated, plural } from "../kit/text.js";
import { audiences } from "../parts/audience.js";
import { composer } from "../parts/composer.js";
import { postList, seenReporter } from "../parts/post-list.js";
import { welcome } from "../parts/welcome.js";

function roundReport({ asks, answered }) {
  if (!asks) return "";
  return answered ? `${answered} of ${plural(asks, "friend")} reached` : "Friends are offline";
}

async function render(view) {
  let order = localStorage.getItem("order") === "newest" ? "newest" : "ranked";
  let started = Date.now() / 1000;
  const arrivals = new Set();
  const state = h("span", { class: "state", role: "status" });
  const fresh = button("New posts", restart, { kind: "primary", icon: "spark", hidden: true });
  const orders = tabs("Order", { ranked: "Ranked", newest: "Newest" }, order, (chosen) => {
    localStorage.setItem("order", (order = chosen));
    return restart();
  });
  const load = (cursor) => api.get("/timeline", { order, cursor, own: true });
  const list = postList(view, { load, ending, onseen: seenReporter(), divided: () => true, ranked: () => order === "ranked" });

  function ending(count) {
    const joining = audiences().find(({ pending }) => pending);
    if (!view.me.friends && !joining) return welcome();
    if (!view.me.friends) {
      const text = "This finishes by itself when the person who invited you is online. The circle’s posts then appear here.";
      return empty({ icon: "clock", title: `Waiting to be let into ${isolated(joining.label)}`, text });
    }
    const all = order === "ranked" && button("Show everything, newest first", () => orders.lastChild.click());
    const text = count || all ? "New posts from friends appear here as they arrive." : "Write the first post. Your friends’ posts will join it.";
    return empty({ icon: count ? "check" : "home", title: count ? "You’re all caught up" : "Nothing new here", text, action: all });
  }

  async function restart() {
    fresh.hidden = true;
    arrivals.clear();
    started = Date.now() / 1000;
    await list.restart();
    if (view.node.isConnected) scrollTo(0, 0);
  }

  async function ask() {
    fill(state, view.me.friends > 0 && "Asking friends…");
    fill(state, await api.post("/timeline/refresh").then(roundReport, () => "Saved posts"));
    announce("asked");
  }

  // Only a post that has really just come counts: the first page also changes as seen posts sink.
  const arrived = debounced(async () => {
    const come = new Set(arrivals);
    arrivals.clear();
    if (!fresh.hidden) return;
    const { items, cursor } = await load();
    const whole = list.finished();
    const added = items.filter((item) => !list.has(item.id) && (whole || come.has(item.id) || item.created > started));
    // A first sync brings old posts, which belong below a list that seemed to have ended.
    const below = whole && cursor && [...come].some((id) => !list.has(id));
    if (!added.length && !below) return;
    if (!list.node.querySelector(".post")) await list.restart();
    else if (order === "ranked" && list.endInSight() && !added.some((item) => item.pinned_until)) await list.extend();
    else fresh.hidden = false;
  });

  const again = () => Promise.all([restart(), ask()]);
  view.on("post", ({ post }) => (arrivals.add(post), arrived()));
  // A post that was written on another screen is there on return. While Home is being read, it waits like any other.
  view.on("posted", ({ post }) => (arrivals.add(post), arrived()));
  view.on("written", ({ post }) => list.prepend(post));
  view.on("resumed", arrived);
  view.on("audiences", () => announce("recount"));
  view.on("again: follow unfollow", again);
  view.on("unmute unblock muted-words", restart); // without asking friends, who could tell from the timing
  view.on("less", ({ card }) => list.restartBelow(card));
  view.on("less-undone", ({ item, above }) => (item ? list.putBack(item, above) : restart()));
  view.on("mute block", ({ peer }) => list.dropAuthor(peer));
  view.on("friendship", debounced(async () => {
    Object.assign(view.me, await api.get("/status"));
    for (const { peer_id, state } of await api.get("/people")) if (state === "blocked") list.dropAuthor(peer_id);
    announce("recount");
    await ask();
  }));

  await list.extend();
  ask().then(arrived);
  return [
    composer(view),
    h("div", { class: "toolbar" }, orders, state, iconButton("refresh", "Ask friends again", again)),
    h("div", { class: "fresh", "aria-live": "polite" }, fresh),
    list.node,
  ];
}

export default { path: "", title: "Home", icon: "home", nav: true, tab: "both", keep: true, render };
