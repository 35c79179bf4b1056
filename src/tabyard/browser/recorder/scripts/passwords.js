// Masks the fields that hold a secret. The server masks the same text wherever else it turns up.
const MASKED_TYPES = { input: true, textarea: true };

const maskInput = (text, field) => (noticeSecret(field) || field.type === "hidden" ? "*".repeat(text.length) : text);
