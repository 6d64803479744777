// Writing a post.
import { api, pictureUrl, problem } from "../kit/api.js";
import { button, field, form, iconButton, note, pictureButton } from "../kit/controls.js";
import { fill, h } from "../kit/dom.js";
import { toast } from "../kit/overlays.js";
import { audiences, loadAudiences, usualAudience } from "./audience.js";
import { avatar } from "./avatar.js";

const MAX_PICTURES = 4;
const MAX_FILE_MB = 40;
const DAY = 86400;

/** A browser may not report the refusal of a body that it is still sending. */
export function checkFileSize(file) {
  if (file.size > MAX_FILE_MB * 2 ** 20) throw problem(`That picture is over ${MAX_FILE_MB} MB. Choose a smaller one.`);
}

function attachments() {
  const node = h("div", { class: "attachments" });
  const held = new Map();

  async function add(file) {
    if (held.size >= MAX_PICTURES) throw problem(`A post holds up to ${MAX_PICTURES} pictures.`);
    checkFileSize(file);
    const alt = h("input", { dir: "auto", maxlength: 1000, placeholder: "What it shows" });
    const preview = h("span", { class: "preview" });
    const remove = () => (held.delete(line), line.remove());
    const line = h("div", { class: "attachment" }, preview, field("Description", alt), iconButton("close", "Remove picture", remove));
    const upload = api.post("/drafts", file);
    held.set(line, async () => ({ draft: (await upload).draft, alt: alt.value }));
    node.append(line);
    try {
      fill(preview, h("img", { src: await pictureUrl(`/drafts/${(await upload).draft}`), alt: "Your picture" }));
    } catch (error) {
      remove();
      throw error;
    }
  }

  return {
    node,
    add: (files) => Promise.all([...files].map(add)),
    ready: () => Promise.all([...held.values()].map((read) => read())),
    clear: () => (held.clear(), fill(node)),
  };
}

/** With `only`, an audience's id, there is no other to choose. */
export function composer(view, onposted, only = null) {
  const text = h("textarea", { rows: 2, dir: "auto", "aria-label": "Your post", placeholder: "What would you like to share?" });
  const pictures = attachments();
  let picked = false;
  const choice = h("select", { "aria-label": "Who can see it", onchange: () => ((picked = true), describe()) });
  const seenBy = h("div", { "aria-live": "polite" });
  const lengths = { 1: "For a day", 7: "For a week", 30: "For a month" };
  const days = h("select", { "aria-label": "How long to pin it", hidden: true }, Object.entries(lengths).map(([value, label]) => h("option", { value }, label)));
  const pin = iconButton("pin", "Pin to the top of their timelines", () => setPinned(days.hidden), { "aria-pressed": false });
  const chosen = () => audiences().find(({ id }) => id === choice.value);

  function setPinned(pinned) {
    [days.hidden, pin.ariaPressed] = [!pinned, pinned];
  }

  function describe() {
    const audience = chosen();
    fill(seenBy, audience ? note(audience.icon, audience.seenBy) : note("alert", "Choose who can see it."));
    pin.hidden = !audience?.canPin;
    if (pin.hidden) setPinned(false);
  }

  function listAudiences() {
    const before = choice.value;
    fill(choice, audiences().filter(({ id }) => id === (only ?? id)).map(({ id, label }) => h("option", { value: id }, label)));
    choice.value = only ?? (picked || text.value ? before : usualAudience()); // if that one has gone, none is chosen: never another in its place
    describe();
  }

  async function onsubmit() {
    const audience = chosen();
    if (!audience) throw problem("Choose who can see this post.");
    const pinned_until = days.hidden ? null : Date.now() / 1000 + days.value * DAY;
    const { id } = await api.post("/posts", { text: text.value, pictures: await pictures.ready(), pinned_until, ...audience.fields });
    text.value = "";
    pictures.clear();
    setPinned(false);
    if (choice.value === "public") choice.value = usualAudience(); // going public is chosen each time
    describe();
    toast(`Posted to ${audience.id === "public" ? "everyone" : audience.id === "friends" ? "your friends" : audience.label}.`);
    onposted(await api.get(`/posts/${id}`));
  }

  function takeFiles(event) {
    const { files } = event.clipboardData ?? event.dataTransfer;
    if (!files.length) return;
    event.preventDefault();
    return pictures.add(files);
  }

  const [pick, input] = pictureButton(null, pictures.add, { multiple: true, kind: "quiet round" });
  pick.ariaLabel = pick.title = "Add pictures";
  const send = button("Post", null, { kind: "primary", type: "submit" });
  const tools = h("div", { class: "tools" }, choice, pick, input, pin, days, send);
  const ondragover = (event) => event.dataTransfer.types.includes("Files") && event.preventDefault();
  view.on("compose", () => (scrollTo(0, 0), text.focus()));
  view.on("audiences", listAudiences);
  text.addEventListener("focus", () => loadAudiences(view.pages));
  listAudiences();
  return h(
    "div",
    { class: "composer" },
    avatar(view.me.peer_id, view.me.name),
    form({ onsubmit, onpaste: takeFiles, ondrop: takeFiles, ondragover }, text, pictures.node, tools, seenBy),
  );
}
