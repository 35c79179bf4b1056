// Draws a picture again at a smaller size. The canvas never joins the page.

async function main({ base64, type, quality, width, height }) {
  const picture = new Blob([Uint8Array.fromBase64(base64)]);
  const shrunk = await createImageBitmap(picture, { resizeWidth: width, resizeHeight: height, resizeQuality: "high" });
  const canvas = Object.assign(document.createElementNS("http://www.w3.org/1999/xhtml", "canvas"), { width, height });
  canvas.getContext("2d").drawImage(shrunk, 0, 0);
  shrunk.close();
  return canvas.toDataURL(type, quality).split(",")[1];
}
