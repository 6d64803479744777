// Finding an item of a pool and rating it, and importing ratings.
import { api } from "../kit/api.js";
import { button, field, note, row, section } from "../kit/controls.js";
import { debounced, fill, h } from "../kit/dom.js";
import { confirm, toast } from "../kit/overlays.js";

const SHOWN = 30;

/** A menu of the pool's ratings for one item. */
export function ratingMenu(pool, { item, title, rating = null }, rated) {
  const { low, high, step } = pool.scale;
  const values = Array.from({ length: Math.round((high - low) / step) + 1 }, (_, n) => Number((high - n * step).toFixed(9)));
  async function onchange() {
    const chosen = menu.value === "" ? null : Number(menu.value);
    const saved = await api.post("/pools/rate", { item, rating: chosen }, { pool: pool.id }).catch((error) => {
      menu.value = rating ?? "";
      throw error;
    });
    toast(saved.contributed ? "Saved for your own picks. The pool’s sums keep your earlier rating." : "Saved. Only you can see it.");
    await rated();
  }
  const options = values.map((value) => h("option", { value, selected: value === rating }, `★ ${value}`));
  const none = h("option", { value: "" }, rating === null ? "Rate" : "No rating");
  const menu = h("select", { class: "pool-rating", "aria-label": `Your rating of ${title}`, onchange }, none, options);
  return menu;
}

function importButton(pool, rated) {
  const send = (file, skip) => api.post("/pools/import", file, { pool: pool.id, file: file.name, skip_unknown: skip });
  async function onchange() {
    const [file] = input.files;
    input.value = "";
    if (!file) return;
    const done = await send(file, false).catch(async (error) => {
      const [text, option] = error.message.split(" Correct them, or use");
      if (!option) throw error;
      return (await confirm({ title: "Some items are not in this pool", text, action: "Import the rest" })) && send(file, true);
    });
    if (done) toast(`Ratings imported: ${done.imported}. Only you can see them.`);
    await rated();
  }
  const input = h("input", { type: "file", hidden: true, onchange });
  return [button("Import a file of item,rating", () => input.click(), { icon: "download" }), input];
}

export function ratingList(pool, rated) {
  const list = h("div", { class: "pool-items" });
  const search = h("input", { type: "search", dir: "auto", placeholder: "Title or id", oninput: debounced(refresh) });
  let latest = 0;

  async function refresh() {
    const [turn, words] = [++latest, search.value.trim()];
    const found = await api.get("/pools/items", { pool: pool.id, search: words, rated: !words, limit: SHOWN + 1 });
    if (turn !== latest) return;
    const line = (item) => row({ title: h("bdi", {}, item.title), actions: ratingMenu(pool, item, rated) });
    fill(
      list,
      found.slice(0, SHOWN).map(line),
      found.length > SHOWN && note("search", "There are more. Search to narrow them down."),
      !found.length && note("search", words ? "No item matches." : "You have rated nothing yet."),
    );
  }
  return { refresh, section: section("Your ratings", field("Find an item to rate", search), list, importButton(pool, rated)) };
}
