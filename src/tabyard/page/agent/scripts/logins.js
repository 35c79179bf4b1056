// Recognises login forms, for sessions that fill them unasked.

const SIGN_IN = /(sign|log)[\s_-]?(in|on)/i;
const GOES_ON = /(sign|log)[\s_-]?(in|on)|continue|next|submit|verify/i;
const offered = new WeakSet();

const hintsOf = (field) => ["autocomplete", "name", "id"].map((name) => attr(field, name) ?? "").join(" ");

// The parts and IDs of the fields of a form that has not been offered before, in the order to fill them.
function newLoginFields(wanted) {
  if (document.readyState === "loading") return [];
  const inputs = [...everyRoot()].flatMap((root) => [...root.querySelectorAll("input")]);
  const usable = inputs.filter((field) => TYPED_TYPES.has(field.type) && !field.disabled && !field.readOnly && isShown(field));
  const found = loginFieldsAmong(usable, wanted).filter(([part]) => wanted[part] !== false);
  const last = found.at(-1)?.[1];
  if (!last || offered.has(last)) return [];
  for (const [, field] of found) offered.add(field);
  return found.map(([part, field]) => [part, enter(field).id]);
}

function loginFieldsAmong(fields, wanted) {
  const isCode = (field) => /one-time-code|otp|2fa|mfa|two.?factor/i.test(hintsOf(field));
  const passwords = fields.filter((field) => field.type === "password" && !isCode(field));
  // A form with a new password, or with several, makes an account or changes its password.
  const alone = (field) => passwords.every((other) => other === field || other.form !== field.form);
  const password = passwords.find((field) => alone(field) && !/new-password/.test(hintsOf(field)));
  const code = wanted.totp && fields.find(isCode);
  const codes = code ? [["totp", code]] : [];
  if (password) {
    const before = fields.slice(0, fields.indexOf(password)).filter((field) => field.form === password.form && /^(text|email|tel)$/.test(field.type));
    const username = before.findLast((field) => /user|mail|login|account/i.test(hintsOf(field))) ?? before.at(-1);
    return [...(username ? [["username", username]] : []), ["password", password], ...(code?.form === password.form ? codes : [])];
  }
  if (code || passwords.length) return codes;
  // The first step of a login that asks for the password on its next page.
  const first = fields.find((field) => {
    const single = fields.every((other) => other === field || other.form !== field.form);
    const signsIn = SIGN_IN.test(`${location.pathname} ${document.title}`) && /user|mail|login/i.test(`${field.type} ${hintsOf(field)}`);
    return single && (/\busername\b/.test(attr(field, "autocomplete") ?? "") || signsIn);
  });
  return first ? [["username", first]] : [];
}

function blurField(id) {
  controlOf(id).style.setProperty("filter", "blur(5px)", "important");
}

function submitLogin(id) {
  const field = controlOf(id);
  if (!field?.isConnected) return;
  field.blur();
  const around = field.form ?? field.getRootNode();
  const buttons = [...(field.form ? Element : around instanceof Document ? Document : DocumentFragment).prototype.querySelectorAll.call(around, "button, input[type=submit], [role=button]")].filter(isShown);
  const submits = field.form ? buttons.filter((button) => button.type === "submit") : [];
  const goesOn = (button) => GOES_ON.test(nameOf(button, "button")) && !/\bwith\b/i.test(nameOf(button, "button"));
  const button = submits.find(goesOn) ?? submits[0] ?? buttons.find(goesOn);
  if (button) vouch(button, "click");
  if (button) button.click();
  else if (field.form) HTMLFormElement.prototype.requestSubmit.call(field.form);
}
