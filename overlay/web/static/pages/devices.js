// A person's devices and their recovery words.
import { api } from "../kit/api.js";
import { button, field, form, iconButton, note, row, section } from "../kit/controls.js";
import { debounced, fill, h } from "../kit/dom.js";
import { icon } from "../kit/icons.js";
import { confirm, copy, dialog, toast } from "../kit/overlays.js";
import { ago, isolated } from "../kit/text.js";
import { saveWords } from "../parts/recovery-words.js";
import { setAside } from "../parts/set-aside.js";

const WORDS = {
  here: "Twelve words bring you back if you lose every device. Save them now.",
  saved: "You have saved or used them, so this device does not keep them. They can shut out any device.",
  elsewhere: "Not saved yet. They are on the device that you began with.",
  none: "You get them once this device has caught up.",
};

async function offer() {
  const { code } = await api.post("/devices");
  const picture = await api.post("/qr", { text: code }).catch(() => null);
  const text = h("input", { readonly: true, value: code, class: "code", onfocus: () => text.select() });
  return dialog(
    "Add a device",
    h("p", {}, "Scan this with the new device, or give it the code when it asks. Keep this page open meanwhile."),
    picture && h("img", { class: "qr", src: URL.createObjectURL(picture), alt: "The code as a QR code" }),
    field("Device code", text),
    note("lock", "It works once, for ten minutes. Whoever uses it becomes you, so send it to nobody."),
    h("div", { class: "actions" }, button("Copy code", () => copy(code, "Code copied."), { icon: "copy" })),
  );
}

async function revoke({ id, name }) {
  const text = [
    "It keeps what it holds now, but reads nothing new and cannot write as you.",
    "Your unused invites end too, those to your circles included.",
  ];
  if (!(await confirm({ title: `Revoke ${isolated(name)}?`, text, action: "Revoke", danger: true }))) return;
  const { told } = await api.post("/devices/revoke", { device: id });
  toast(told ? `${isolated(name)} is revoked.` : new Error("Revoked here, but nobody else has heard yet. Stay online until they have."));
}

function rename({ id, name }) {
  async function onsubmit(values) {
    await api.post("/devices/rename", { device: id, name: values.name });
    asking.close();
  }
  const input = { name: "name", value: name, required: true, maxlength: 60 };
  const asking = dialog("Rename a device", form({ submit: "Save", onsubmit }, field("Name", input, "Only your own devices see it.")));
}

async function render(view) {
  const node = section();
  let offering;
  let known = Infinity;

  const line = (device, able) =>
    row({
      lead: icon("phone"),
      title: h("bdi", {}, device.name),
      detail: device.this ? "This device" : device.added && `Added ${ago(device.added)}`,
      actions: able && [
        iconButton("pen", `Rename ${device.name}`, () => rename(device)),
        !device.this && button("Revoke", () => revoke(device), { "aria-label": `Revoke ${device.name}` }),
      ],
    });

  async function draw() {
    const [devices, { revoked, words }, aside] = await Promise.all(["/devices", "/status", "/devices/aside"].map((path) => api.get(path)));
    if (devices.length > known && offering?.open) {
      offering.close();
      toast(`${isolated(devices.at(-1).name)} is now one of your devices.`);
    }
    known = devices.length;
    const add = button("Add a device", async () => (offering = await offer()), { kind: "primary", icon: "add" });
    fill(
      node,
      devices.map((device) => line(device, !revoked)),
      revoked
        ? note("alert", "This device is not among them. To use it again, link it from one of them, or recover with your words.")
        : h("div", { class: "actions" }, add),
      row({ lead: icon("lock"), title: "Recovery words", detail: WORDS[words], actions: words === "here" && button("Save them", saveWords) }),
      setAside(aside),
    );
  }

  view.on("device resumed", debounced(draw));
  await draw();
  return node;
}

export default { path: "devices", title: "Devices", render, styles: "css/devices.css" };
