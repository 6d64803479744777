// Which columns of a catalogue file the members of a new pool will get.
import { api } from "../kit/api.js";
import { note, toggle } from "../kit/controls.js";
import { fill, h } from "../kit/dom.js";

const examples = (column) => column.examples.join(", ");

/** `show(file)` lists the file's columns, all switched off. `chosen()` names those that were switched on. */
export function columnChoice() {
  const node = h("div", { class: "pool-columns", "aria-live": "polite" });
  const chosen = new Set();
  let latest, listed;

  function choice(column) {
    const onchange = (on) => (on ? chosen.add(column.name) : chosen.delete(column.name));
    return toggle(h("bdi", {}, column.name), false, onchange, examples(column));
  }

  function draw({ always, optional }) {
    const given = always.map((column) => `“${column.name}” (${examples(column)})`).join(" and ");
    const advice = "Switch on any other columns that they should get. Leave off your own ratings and notes.";
    return [
      note("info", `Every member will see which items the file lists: ${given}.`),
      optional.length > 0 && h("fieldset", {}, h("legend", {}, advice), optional.map(choice)),
    ];
  }

  async function load(file) {
    const content = await api.post("/pools/columns", file, { file: file.name }).then(draw, (error) => note("alert", error.message));
    // Another file may have been picked while this one was read.
    if (file === latest) fill(node, content);
  }

  function show(file) {
    latest = file;
    chosen.clear();
    fill(node, file && note("clock", "Reading the file…"));
    listed = file && load(file);
  }

  return { node, show, chosen: async () => (await listed, [...chosen]) };
}
