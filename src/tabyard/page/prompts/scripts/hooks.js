// Wraps the functions that open Chrome's prompts, and gives the page what a person's dismissal would. It runs in the page's world.

const { apply } = Reflect;
const { addEventListener: listen, dispatchEvent: dispatch } = EventTarget.prototype;
const { CustomEvent, DOMException, Promise, Proxy, performance, navigator } = window;
const { stringify } = JSON;

// A new frame hands its window on to its first real document, and this then runs there a second time.
if (!performance.dispatchEvent(new Event(`${signal}-hooked`, { cancelable: true }))) return;
performance.addEventListener(`${signal}-hooked`, (event) => event.preventDefault());

let questions = 0;

// Tells the server, which answers whether a client handles this kind itself.
const tell = (kind, subject = "") =>
  new Promise((resolve) => {
    const number = ++questions;
    apply(listen, performance, [`${signal}-${number}`, (event) => resolve(event.detail), { once: true }]);
    apply(dispatch, performance, [new CustomEvent(signal, { detail: stringify([number, kind, subject.slice(0, 200)]) })]);
  });

// `instead` gets Chrome's own function, the arguments and the receiver.
function wrap(owner, name, instead) {
  if (!owner?.[name]) return;
  owner[name] = new Proxy(owner[name], {
    apply: (own, receiver, given) => instead((...changed) => apply(own, receiver, changed.length ? changed : given), given, receiver),
  });
}

// With no click or key before it, Chrome refuses by itself.
const afterInput = (instead) => (own, ...rest) => (navigator.userActivation.isActive ? instead(own, ...rest) : own());
const fail = (name, message) => Promise.reject(new DOMException(message, name));
const dismissing = (kind, subject, dismiss) => afterInput(async (own) => ((await tell(kind, subject)) ? own() : dismiss()));

wrap(window, "print", () => {
  tell("print");
  for (const type of ["beforeprint", "afterprint"]) apply(dispatch, window, [new Event(type)]);
});

// The launch flag denies these. They are wrapped only to be reported.
const reporting = (permissionsOf) => (own, given) => {
  for (const name of permissionsOf(...given)) {
    navigator.permissions.query({ name }).then(({ state }) => state === "granted" || tell("permission", name), () => {});
  }
  return own();
};
wrap(window.Notification, "requestPermission", reporting(() => ["notifications"]));
for (const name of ["getCurrentPosition", "watchPosition"]) wrap(window.Geolocation?.prototype, name, reporting(() => ["geolocation"]));
if (!isSecureContext) return;
for (const name of ["read", "readText"]) wrap(window.Clipboard?.prototype, name, reporting(() => ["clipboard-read"]));
wrap(window.MediaDevices?.prototype, "getUserMedia", reporting((asked) => [asked?.video && "camera", asked?.audio && "microphone"].filter(Boolean)));

async function credential(own, [options]) {
  // A conditional request only offers to fill a field, and blocks nothing.
  if (options?.mediation === "conditional" || options?.signal?.aborted) return own();
  if (options?.publicKey) {
    if (await tell("passkey")) return own();
    // Chrome still finds fault with a malformed request.
    await own({ ...options, signal: AbortSignal.abort() }).catch((error) => error.name === "AbortError" || Promise.reject(error));
    return fail("NotAllowedError", "The operation either timed out or was not allowed. See: https://www.w3.org/TR/webauthn-2/#sctn-privacy-considerations-client.");
  }
  if (!(options?.digital || options?.identity?.mode === "active") || (await tell("identity"))) return own();
  return fail(options.digital ? "NotAllowedError" : "NetworkError", "Error retrieving a token.");
}
for (const name of ["create", "get"]) wrap(window.CredentialsContainer?.prototype, name, credential);

const noDevice = (api) => () => fail("NotFoundError", `Failed to execute 'requestDevice' on '${api}': No device selected.`);
wrap(window.USB?.prototype, "requestDevice", dismissing("device", "USB", noDevice("USB")));
wrap(window.Bluetooth?.prototype, "requestDevice", dismissing("device", "Bluetooth", noDevice("Bluetooth")));
wrap(window.HID?.prototype, "requestDevice", dismissing("device", "HID", () => []));
wrap(window.Serial?.prototype, "requestPort", dismissing("device", "serial", () => fail("NotFoundError", "Failed to execute 'requestPort' on 'Serial': No port selected by the user.")));
wrap(window.EyeDropper?.prototype, "open", dismissing("eyeDropper", "", () => fail("AbortError", "Failed to execute 'open' on 'EyeDropper': The user canceled the selection.")));
wrap(window.MediaDevices?.prototype, "getDisplayMedia", () => tell("screenSharing").then(() => fail("NotAllowedError", "Permission denied by user")));
wrap(window.PaymentRequest?.prototype, "show", async (own, _, request) => {
  if (!(await request.canMakePayment().catch(() => true))) return own(); // There is no sheet to show.
  await tell("payment");
  return fail("AbortError", "User closed the Payment Request UI.");
});

wrap(window, "showOpenFilePicker", afterInput((_, [options]) => pickers().open(options)));
wrap(window, "showDirectoryPicker", afterInput(() => pickers().folder()));
wrap(window, "showSaveFilePicker", afterInput(async (_, [options]) => pickers().save(options)));
