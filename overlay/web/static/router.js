// Shows the page that the address names, and gives it a `view`.
import { empty, failure, skeleton } from "./kit/controls.js";
import { h } from "./kit/dom.js";
import { listen } from "./kit/events.js";

const NOT_FOUND = {
  title: "Not found",
  render: () => empty({ icon: "search", title: "There is no such page", text: "Choose one from the menu." }),
};

class View {
  node = h("div", { class: "view" }, skeleton());
  scroll = 0;
  #rendering = new AbortController();
  #next = null;

  constructor(page, args, pages, me, shell) {
    Object.assign(this, { page, args, pages, me, shell, title: page.title });
  }

  /** Aborts when this rendering is replaced, or the page is left. */
  get signal() {
    return (this.#next ?? this.#rendering).signal;
  }

  on = (kinds, listener) => listen(kinds, listener, this.signal);

  setTitle = (title) => {
    this.title = title;
    if (this.node.isConnected) this.shell.setTitle(title);
  };

  reload = async () => {
    if (this.#rendering.signal.aborted) return;
    this.#next?.abort();
    const next = (this.#next = new AbortController());
    let content;
    try {
      content = await this.page.render(this);
    } catch (error) {
      if (!error.expected) reportError(error);
      content = failure(error, this.reload);
    }
    if (next.signal.aborted) return;
    this.#rendering.abort();
    [this.#rendering, this.#next] = [next, null];
    this.node.replaceChildren(...[content].flat().filter(Boolean));
  };

  close() {
    this.#next?.abort();
    this.#rendering.abort();
  }
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function startRouter(pages, me, shell) {
  const kept = new Map(); // a page with `keep` is found as it was left
  let current;

  function route() {
    if (location.hash.startsWith("#token=")) return;
    const [path, ...args] = location.hash.replace(/^#\/?/, "").split("/").map(decoded);
    const page = pages.find((each) => each.path === path && each.render) ?? NOT_FOUND;
    if (current) {
      current.scroll = scrollY;
      if (!current.page.keep) current.close();
    }
    const first = !current;
    current = kept.get(page) ?? new View(page, args, pages, me, shell);
    shell.show(current, first);
    scrollTo(0, current.scroll);
    if (!kept.has(page)) current.reload();
    if (page.keep) kept.set(page, current);
  }

  history.scrollRestoration = "manual";
  addEventListener("hashchange", route);
  route();
}
