// Follows a script that declares `listen`, and keeps that script's listeners in place.

const report = (text) => globalThis[binding]?.(text);

// This runs again for a later viewer, and when a new frame hands its window on to its first real document.
globalThis.stopListening?.();
const retired = new AbortController();
const renew = () => listen({ capture: true, passive: true, signal: retired.signal });
const rewritten = new MutationObserver(renew); // document.open() drops every listener.
globalThis.stopListening = () => (retired.abort(), rewritten.disconnect());
rewritten.observe(document, { childList: true });
renew();
