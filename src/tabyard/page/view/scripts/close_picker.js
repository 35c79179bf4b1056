// Waits for a field's list or picker to close after Escape, and closes it by another way if it does not.

async function main(id) {
  const field = probe.elementOf(id);
  for (let tries = 0; tries < 20 && field.matches(":open"); tries++) await new Promise((resolve) => setTimeout(resolve, 10));
  if (!field.matches(":open")) return;
  field.focus({ preventScroll: true });
  field.blur();
  field.focus({ preventScroll: true });
}
