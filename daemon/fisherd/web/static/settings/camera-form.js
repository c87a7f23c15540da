// Adding a camera, or changing one that was added here, with a test of its picture.

import { get, path, send } from "../shared/daemon.js";
import { fill, make } from "../shared/dom.js";
import { change, notify } from "../shared/notice.js";
import { button, buttons, field, option } from "../shared/parts.js";
import { openSheet } from "../shared/sheets.js";
import { sentence } from "../shared/words.js";

const FORM_ID = "camera-form";

// An added camera is not in the configuration, which the cause of a refused certificate speaks of.
export const inPageWords = (cause, how = "below") =>
  cause.replace(/trust it with certificate_sha256 = "(.*)"/, `trust it ${how}. Its SHA-256 fingerprint is $1`);

const verbatim = (more) => make("input", { autocapitalize: "off", spellcheck: false, ...more });

// The fields that say where a camera is. `read` gives them as the daemon takes them.
function connectionFields({ makes, usb }, added) {
  const plugged = usb.map(({ label, address }) => option(label, address));
  const kind = make("select", {}, option("Any make, by its URL", ""),
    make("optgroup", { label: "USB cameras" }, plugged.length ? plugged : Object.assign(option("None is plugged in"), { disabled: true })),
    make("optgroup", { label: "Common makes" }, Object.keys(makes).map((name) => option(name))));
  kind.value = usb.some(({ address }) => address === added?.address) ? added.address : "";
  const address = verbatim({ inputMode: "url", maxLength: 2000, value: added?.address ?? "" });
  const user = verbatim({ maxLength: 2000, value: added?.user ?? "" }), hint = make("p.quiet");
  const password = make("input", { type: "password", maxLength: 2000, autocomplete: "new-password", placeholder: added?.has_password ? "unchanged" : "" });
  const network = make(".stack.close", {}, field("Address", address), hint, make(".pair", {}, field("User", user), field("Password", password)));
  const isUsb = () => kind.value.startsWith("/dev/");

  function explain() {
    const usual = makes[kind.value];
    network.hidden = isUsb();
    Object.assign(address, { required: !isUsb(), placeholder: usual ? "192.168.1.9" : "rtsp://192.168.1.9/live" });
    hint.textContent = usual && !address.value.includes("://")
      ? `Its IP address or host name. The usual path is ${usual.replace(/^.*?HOST(:\d+)?/, "")}`
      : "The whole URL of its stream or still picture.";
  }

  explain();
  return {
    element: make(".stack", { oninput: explain }, field("Make", kind), network), kind, address,
    read: (certificate) => isUsb() ? { address: kind.value }
      : { address: address.value, make: kind.value || null, user: user.value, password: password.value || null, certificate },
  };
}

function trialPicture(base64) {
  const src = URL.createObjectURL(new Blob([Uint8Array.from(atob(base64), (each) => each.charCodeAt(0))]));
  const onload = ({ target }) => (URL.revokeObjectURL(src), target.parentNode?.scrollIntoView({ block: "nearest" }));
  return make("img.trial", { src, alt: "What the camera sees", onload });
}

function fillSheet(sheet, choices, source) {
  let { rotate = 0, certificate = null } = source?.added ?? {}, shown = 0;
  const connection = connectionFields(choices, source?.added), result = make(".stack.close", { role: "status" });
  const name = verbatim({
    value: source?.name ?? "", placeholder: "front-door", required: true, maxLength: 40,
    pattern: "[A-Za-z0-9_\\-]+", title: "Letters from A to Z, digits, _ and -",
  });
  const saver = make("button.main", {}, "Save");
  saver.setAttribute("form", FORM_ID); // it stands in the footer, outside its form
  const show = (...content) => (fill(result, content), result.scrollIntoView({ block: "nearest" }), ++shown);
  const say = (look, text) => make(`p.${look}`, {}, sentence(text));

  async function test() {
    if (!connection.address.reportValidity()) return;
    const mine = show(say("quiet.waiting", "Connecting. A camera that sleeps can take half a minute…"));
    const trial = { connection: connection.read(certificate), rotate, camera: source?.name };
    const { jpeg, size, cause, certificate: offered } = await send("POST", path("camera-test"), trial).catch((error) => ({ cause: error.message }));
    if (mine !== shown) return; // the fields have changed since
    if (jpeg) show(say("good", `It works: ${size.join("×")} pixels`), trialPicture(jpeg), button("Turn", () => ((rotate = (rotate + 90) % 360), test())));
    else show(say("bad", inPageWords(cause)), offered && button("Trust this certificate", () => ((certificate = offered), test())));
  }

  async function onsubmit(event) {
    event.preventDefault();
    const camera = { name: name.value, connection: connection.read(certificate), rotate };
    saver.disabled = true;
    try {
      await (source ? send("PATCH", path("cameras", source.name), camera) : send("POST", path("cameras"), camera));
    } catch (error) {
      saver.disabled = false;
      return show(say("bad", error.message));
    }
    sheet.close();
    change("Saving…", async () => `${camera.name} is ${source ? "changed" : "added"}.`);
  }

  function oninput({ target }) {
    if (target === connection.address || target === connection.kind) certificate = null;
    if (target !== name) (fill(result), shown++);
  }

  sheet.body.append(make("form.stack", { id: FORM_ID, autocomplete: "off", onsubmit, oninput },
    connection.element, field("Call it", name), result));
  sheet.footer.append(buttons(button("Test", test), saver));
}

export async function openCameraForm(source) {
  const sheet = openSheet(source ? `Change ${source.name}` : "Add a camera", { nameless: true });
  try {
    fillSheet(sheet, await get(path("camera-choices")), source);
  } catch (error) {
    sheet.close();
    notify({ text: error.message, failed: true });
  }
}
