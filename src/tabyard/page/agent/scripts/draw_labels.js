// Outlines boxes on a picture, and writes a label by each. The canvas never joins the page.

const COLOURS = ["#c2185b", "#1565c0", "#2e7d32", "#6a1b9a", "#bf360c", "#00695c"];
const LABEL_HEIGHT = 14;

const touches = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && Math.abs(a.y - b.y) < LABEL_HEIGHT;

// The first place in or around a box that no other label has taken.
function placeOf([left, top, right, bottom], width, canvas, taken) {
  const clamp = (value, most) => Math.max(0, Math.min(value, most));
  // Wide boxes come in stacks, where a label above one would seem to be its neighbour's.
  const inside = right - left > 4 * width ? [[Math.min(right, canvas.width) - width, top]] : [];
  const places = [...inside, [left, top - LABEL_HEIGHT], [left, bottom], [right, top], [right - width, top - LABEL_HEIGHT], [left - width, top], [left, top]]
    .map(([x, y]) => ({ x: clamp(x, canvas.width - width), y: clamp(y, canvas.height - LABEL_HEIGHT), width }));
  return places.find((place) => !taken.some((other) => touches(place, other))) ?? places[0];
}

async function main({ base64, type, quality, labels }) {
  const picture = await createImageBitmap(new Blob([Uint8Array.fromBase64(base64)]));
  const canvas = Object.assign(document.createElementNS("http://www.w3.org/1999/xhtml", "canvas"), { width: picture.width, height: picture.height });
  const brush = canvas.getContext("2d");
  brush.drawImage(picture, 0, 0);
  picture.close();
  Object.assign(brush, { font: "bold 11px sans-serif", textBaseline: "middle", direction: "ltr", lineWidth: 1.5 });
  for (const [index, { box: [left, top, right, bottom] }] of labels.entries()) {
    brush.strokeStyle = COLOURS[index % COLOURS.length];
    brush.strokeRect(left, top, right - left, bottom - top);
  }
  const taken = [];
  for (const [index, { box, text }] of labels.entries()) {
    const place = placeOf(box, brush.measureText(text).width + 4, canvas, taken);
    taken.push(place);
    brush.fillStyle = COLOURS[index % COLOURS.length];
    brush.fillRect(place.x, place.y, place.width, LABEL_HEIGHT);
    brush.fillStyle = "white";
    brush.fillText(text, place.x + 2, place.y + LABEL_HEIGHT / 2 + 1);
  }
  return canvas.toDataURL(type, quality).split(",")[1];
}
