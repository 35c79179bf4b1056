// IndexedDB holds values that JSON lacks. Each becomes {"$tabyard": type, "value": …}.

const TAG = "$tabyard";
const VIEWS = [
  "Int8Array", "Uint8Array", "Uint8ClampedArray", "Int16Array", "Uint16Array", "Int32Array", "Uint32Array",
  "Float16Array", "Float32Array", "Float64Array", "BigInt64Array", "BigUint64Array", "DataView",
];
const ERRORS = ["Error", "EvalError", "RangeError", "ReferenceError", "SyntaxError", "TypeError", "URIError"];
// Deeper JSON is more than some clients will parse. A value that contains itself ends here too.
const MAX_DEPTH = 64;

// Its message is safe to show: it never quotes a value.
class Unportable extends Error {}

function toBase64(bytes) {
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192) text += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return btoa(text);
}

function fromBase64(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

async function encode(value, depth = 0) {
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (Number.isFinite(value) && !Object.is(value, -0)) return value;
  if (depth > MAX_DEPTH) throw new Unportable("a value that is circular or nested too deeply");
  const type = Object.prototype.toString.call(value).slice(8, -1);
  const tagged = (content, details) => ({ [TAG]: type, value: content, ...details });
  const each = async (items, step = (item) => encode(item, depth + 1)) => {
    const encoded = [];
    for (const item of items) encoded.push(await step(item));
    return encoded;
  };
  const pairs = (entries) => each(entries, (pair) => each(pair));
  const contents = async () => toBase64(new Uint8Array(await value.arrayBuffer()));

  if (VIEWS.includes(type)) return tagged(toBase64(new Uint8Array(value.buffer, value.byteOffset, value.byteLength)));
  switch (type) {
    case "Array": return each(value);
    case "Object": {
      const entries = await pairs(Object.entries(value));
      return Object.hasOwn(value, TAG) ? tagged(entries) : Object.fromEntries(entries);
    }
    case "String": case "Boolean": return value.valueOf();
    case "Undefined": return tagged();
    case "Number": return tagged(Object.is(value, -0) ? "-0" : String(value));
    case "BigInt": return tagged(String(value));
    case "Date": return tagged(value.toJSON());
    case "RegExp": return tagged(value.source, { flags: value.flags });
    case "Error": return tagged(value.message, { name: value.name });
    case "Map": return tagged(await pairs(value));
    case "Set": return tagged(await each(value));
    case "ArrayBuffer": return tagged(toBase64(new Uint8Array(value)));
    case "Blob": return tagged(await contents(), { type: value.type });
    case "File":
      return tagged(await contents(), { type: value.type, name: value.name, lastModified: value.lastModified });
    case "CryptoKey": {
      if (!value.extractable) throw new Unportable("a CryptoKey that is not extractable");
      const details = { algorithm: await encode(value.algorithm), usages: value.usages };
      return tagged(await crypto.subtle.exportKey("jwk", value), details);
    }
    default: throw new Unportable(`a value of type ${type}`);
  }
}

async function decode(json) {
  if (json === null || typeof json !== "object") return json;
  if (Array.isArray(json)) return Promise.all(json.map(decode));
  if (!Object.hasOwn(json, TAG)) return Object.fromEntries(await decode(Object.entries(json)));
  const { [TAG]: type, value } = json;
  if (VIEWS.includes(type)) return new globalThis[type](fromBase64(value).buffer);
  switch (type) {
    case "Object": return Object.fromEntries(await decode(value));
    case "Undefined": return undefined;
    case "Number": return Number(value);
    case "BigInt": return BigInt(value);
    case "Date": return new Date(value ?? NaN);
    case "RegExp": return new RegExp(value, json.flags);
    case "Error": return new globalThis[ERRORS.includes(json.name) ? json.name : "Error"](value);
    case "Map": return new Map(await decode(value));
    case "Set": return new Set(await decode(value));
    case "ArrayBuffer": return fromBase64(value).buffer;
    case "Blob": return new Blob([fromBase64(value)], { type: json.type });
    case "File": return new File([fromBase64(value)], json.name, { type: json.type, lastModified: json.lastModified });
    case "CryptoKey": return crypto.subtle.importKey("jwk", value, await decode(json.algorithm), true, json.usages);
    default: throw new Unportable(`its ${TAG} tag names no known type`);
  }
}
