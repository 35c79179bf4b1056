// A field that was ever a password stays masked. The server masks the same text wherever else it turns up.
const passwordFields = new WeakSet();
const passwords = new Set();
const MASKED_TYPES = { input: true, textarea: true };

function isPassword(field) {
  if (field.type === "password" || /(current|new)-password/.test(field.autocomplete)) passwordFields.add(field);
  return passwordFields.has(field);
}

function noticePassword(field) {
  if (!(field instanceof HTMLInputElement) || !isPassword(field)) return;
  for (const text of [field.value, field.defaultValue]) {
    if (!text || text.length > 256 || passwords.has(text)) continue;
    if (passwords.size >= 1000) passwords.clear();
    passwords.add(text);
    report("password", text);
  }
}

function typesChanged(changes) {
  for (const { target, oldValue } of changes) {
    if (oldValue?.toLowerCase() === "password") passwordFields.add(target);
    noticePassword(target);
  }
}

const typeWatcher = new MutationObserver(typesChanged);
typeWatcher.observe(document, { subtree: true, attributeFilter: ["type"], attributeOldValue: true });

function maskInput(text, field) {
  typesChanged(typeWatcher.takeRecords());
  noticePassword(field);
  // Some pages reveal a password by putting a new field in its place.
  if (text.length > 3 && passwords.has(text) && field.type === "text") passwordFields.add(field);
  const secret = field.type === "hidden" || isPassword(field);
  return secret ? "*".repeat(text.length) : text;
}

// A form sent by GET leaves the password in the address, which a resumed session opens again.
const maskAddress = (href) => href.replace(/([?&][^=&#]*(?:passw|pwd)[^=&#]*=)[^&#]+/gi, "$1********");
