// After a restore: what the peer still waits for, and the choice to go on without it.
import { api } from "../kit/api.js";
import { button, empty, row, section } from "../kit/controls.js";
import { debounced, h } from "../kit/dom.js";
import { icon } from "../kit/icons.js";
import { confirm, toast } from "../kit/overlays.js";
import { isolated } from "../kit/text.js";

const RISK =
  "This device then knows nothing of what changed since the backup, until that reaches it. People whom you blocked, unfriended " +
  "or removed since then can read what you write, and posts that you deleted since then are handed out again.";
const AWAITED = {
  settings: () => ["settings", "Your friends, blocks and settings"],
  posts: () => ["pen", "Your posts"],
  circle: (name) => ["circle", `The circle ${name}`],
  person: (name) => ["person", `Posts by ${name}`],
};

function line({ what, name }) {
  const [mark, title] = AWAITED[what](isolated(name));
  return row({ lead: icon(mark), title });
}

async function goOn() {
  if (!(await confirm({ title: "Go on without waiting?", text: RISK, action: "Go on", danger: true }))) return;
  await api.post("/catch-up/now");
  toast("This device goes on from the backup.");
}

async function render(view) {
  const { caught_up, awaited } = await api.get("/catch-up");
  view.on("caught-up circle resumed", debounced(view.reload));
  if (!awaited.length) return empty({ icon: "check", title: "This device waits for nothing", action: button("Home", "#/") });
  const meanwhile = caught_up ? "What you write to any of these waits here." : "Until it has your own part, it serves nobody, and what you write waits here.";
  return [
    section(
      "What it waits for",
      h("p", { class: "muted" }, `This device is new or was restored from a backup, and fetches what it lacks from a server or a friend. ${meanwhile}`),
      awaited.map(line),
    ),
    section("If nobody who has them will come back", h("p", { class: "muted" }, `You can go on from the backup as it is. ${RISK}`), button("Go on without waiting", goOn)),
  ];
}

export default { path: "catch-up", title: "Catching up", render };
