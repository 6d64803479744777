// Phones: the part of Settings that lets one in, and what the phone shows until it is signed in.
import { api, signIn, whenSignedOut } from "../kit/api.js";
import { button, empty, field, form, note, row, section } from "../kit/controls.js";
import { fill, h } from "../kit/dom.js";
import { icon } from "../kit/icons.js";
import { confirm, dialog, toast } from "../kit/overlays.js";
import { ago, isolated } from "../kit/text.js";

const offeredCode = () => /^#pair=([\w-]+)$/.exec(location.hash)?.[1];

function askToSignIn(code) {
  async function onsubmit(values) {
    const { token } = await api.post("/devices/pair", { code: values.code.split("#pair=").pop(), name: values.name });
    signIn(token);
    history.replaceState(null, "", "/#/");
    location.reload();
  }
  const text = code
    ? "It will be able to read and post as you, until you revoke it on your computer."
    : "It is not signed in, or was revoked. On your computer, open Settings and choose Add a phone.";
  const fields = [
    field("Code", { name: "code", value: code ?? "", required: true, class: "code", autocapitalize: "characters", spellcheck: "false" }),
    field("Name of this device", { name: "name", value: /iPhone|iPad|Android/.exec(navigator.userAgent)?.[0] ?? "Phone", maxlength: 60 }),
  ];
  const heading = empty({ icon: "phone", title: "Sign in this device", text, level: "h1" });
  document.body.replaceChildren(h("main", { class: "alone" }, h("div", { class: "pairing" }, heading, form({ submit: "Sign in", onsubmit }, fields))));
}

/** A press spends the code, so that a scanner's preview of the link cannot. */
async function start() {
  if (location.protocol !== "https:") return;
  addEventListener("hashchange", () => offeredCode() && location.reload());
  whenSignedOut(() => document.querySelector(".pairing") || askToSignIn());
  if (!offeredCode()) return;
  askToSignIn(offeredCode());
  await new Promise(() => {}); // signing in loads the page again
}

async function offer() {
  const { url, code } = await api.post("/devices/offer");
  return dialog(
    "Add a phone",
    h("p", {}, "Scan this with the phone’s camera, or open ", h("b", {}, new URL(url).host), " there and type the code."),
    h("img", { class: "qr", src: URL.createObjectURL(await api.post("/qr", { text: url })), alt: "The sign-in link as a QR code" }),
    field("Code", { readonly: true, value: code, class: "code" }),
    note("lock", "It works once, for ten minutes. Whoever uses it can read and post as you."),
  );
}

async function settings(view) {
  const phones = await api.get("/devices").catch((error) => error);
  if (phones.status === 403) {
    return section("This device", note("phone", "To keep this page on your home screen, choose Install or Add to Home Screen in the browser’s menu."));
  }
  if (phones instanceof Error) throw phones;
  const node = section();
  let offering;

  const setOrigin = async (origin) => draw(await api.put("/devices", { origin }));

  async function revoke({ id, name }) {
    await api.post("/devices/revoke", { device: id });
    toast(`${isolated(name)} is signed out.`);
  }

  async function turnOff() {
    const text = "Every device is signed out, and needs a new code to come back.";
    if (await confirm({ title: "Turn phones off?", text, action: "Turn off", danger: true })) await setOrigin(null);
  }

  const line = (device) =>
    row({
      lead: icon("phone"),
      title: h("bdi", {}, device.name),
      detail: `Last seen ${ago(device.seen)}`,
      actions: button("Revoke", () => revoke(device), { "aria-label": `Revoke ${device.name}` }),
    });

  function draw({ origin, upstream, devices }) {
    const address = { name: "origin", required: true, inputmode: "url", placeholder: "https://peer.example.org" };
    const hint = `Off. To open this page on a phone, have an HTTPS proxy or VPN of yours send requests to ${upstream}.`;
    const add = button("Add a phone", async () => (offering = await offer()), { kind: "primary", icon: "add" });
    fill(
      node,
      h("h2", {}, "Phones"),
      origin
        ? [row({ title: origin, detail: `Your proxy sends this to ${upstream}.` }), devices.map(line), h("div", { class: "actions" }, add, button("Turn off", turnOff))]
        : form({ submit: "Turn on", onsubmit: (values) => setOrigin(values.origin) }, field("Your proxy’s address", address, hint)),
    );
  }

  view.on("device resumed", async ({ kind }) => {
    if (kind === "device") offering?.close();
    draw(await api.get("/devices"));
  });
  draw(phones);
  return node;
}

export default { start, settings };
