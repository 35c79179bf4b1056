// Makes the view fill the window of a page of the same origin that embeds it, such as the dashboard, or else the screen.
import { byId, root } from "./shared.js";

const FILLING = { position: "fixed", inset: 0, width: "100%", height: "100%", minHeight: 0, margin: 0, padding: 0, border: 0, borderRadius: 0 };

export function offerEnlarging() {
  const button = byId("enlarge"), frame = window.frameElement, ownStyle = frame?.style.cssText;
  const isEnlarged = () => Boolean(frame ? frame.popover : document.fullscreenElement);

  function draw() {
    button.ariaPressed = String(isEnlarged());
    button.querySelector("use").setAttribute("href", isEnlarged() ? "#i-shrink" : "#i-enlarge");
  }

  function enlarge(isWanted) {
    if (isWanted === isEnlarged()) return;
    if (!frame) return isWanted ? root.requestFullscreen() : document.exitFullscreen();
    // A popover lies over all else without leaving its place in the document, which would load the view again.
    frame.popover = isWanted ? "manual" : null;
    frame.style.cssText = ownStyle;
    if (isWanted) {
      Object.assign(frame.style, FILLING);
      frame.showPopover();
    }
    draw();
  }

  button.hidden = !frame && !document.fullscreenEnabled;
  button.addEventListener("click", () => enlarge(!isEnlarged()));
  document.addEventListener("fullscreenchange", draw);
  root.addEventListener("over", () => enlarge(false)); // The button goes with the toolbar.
  addEventListener("keydown", (event) => event.key === "Escape" && !event.target.closest("main") && enlarge(false));
}
