// Sends the person's files to the session.
import { linkPath } from "./shared.js";

const randomId = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** Answers the paths to give the page. `goOn` is told the progress, and says whether the files are still wanted. */
export async function upload(files, isFolder, goOn) {
  const folder = randomId(), paths = new Set();
  for (const [index, file] of files.entries()) {
    if (!goOn(files.length > 1 ? `Uploading file ${index + 1} of ${files.length}…` : "Uploading…")) break;
    const query = new URLSearchParams(isFolder ? { name: file.webkitRelativePath, folder } : { name: file.name });
    // With no content type, a sandboxed frame needs no preflight.
    const reply = await fetch(`${linkPath}/files?${query}`, { method: "POST", body: file.slice() });
    const body = await reply.json();
    if (!reply.ok) throw new Error(body.message);
    paths.add(body.path);
  }
  return [...paths];
}
