"""A page with a button for each of Chrome's own prompts, and a page behind HTTP authentication."""

import base64

from tests.support.site import Reply

PASSKEY = """navigator.credentials.create({publicKey: {
  challenge: new Uint8Array(8), rp: {name: "Shop"}, pubKeyCredParams: [{type: "public-key", alg: -7}],
  user: {id: new Uint8Array(4), name: "ada", displayName: "Ada"}}}).then((made) => made.type)"""
PLACE = """new Promise((done) =>
  navigator.geolocation.getCurrentPosition(() => done("found"), (error) => done(error.code)))"""

# By button: its script, the type of prompt, and what the page then sees.
ASKS = {
    "call": ("void (location = 'tel:+15550100')", "externalLink", "undefined"),
    "redirect": ("void (location = '/to-app')", "externalLink", "undefined"),
    "frame": ("void (document.querySelector('iframe').src = 'app://in')", "externalLink", "undefined"),
    "staff": ("fetch('/staff').then((answer) => answer.status)", "httpAuthentication", "401"),
    "passkey": (PASSKEY, "passkey", "NotAllowedError"),
    "place": (PLACE, "permission", "1"),
    "paper": ("print()", "print", "undefined"),
    "usb": ("navigator.usb.requestDevice({filters: []})", "device", "NotFoundError"),
    "share": ("navigator.mediaDevices.getDisplayMedia()", "screenSharing", "NotAllowedError"),
    "colour": ("new EyeDropper().open()", "eyeDropper", "AbortError"),
    "popup": ("void open('mailto:ada@example.com')", "externalLink", "undefined"),
}
PAGE = "<!doctype html><iframe></iframe><p></p>" + "".join(
    f"""<button id={name}>{name}</button><script>document.getElementById("{name}").onclick = async () => {{
      const seen = await (async () => {script})().catch((error) => error.name);
      document.querySelector("p").textContent = `{name}: ${{seen}}`;
    }}</script>"""
    for name, (script, _, _) in ASKS.items()
)


def guarded(password):
    token = base64.b64encode(f"ada:{password}".encode()).decode()

    def answer(request):
        if request.headers.get("Authorization") == f"Basic {token}":
            return "<title>Inside</title>"
        return Reply("Staff only", 401, {"WWW-Authenticate": 'Basic realm="office"'})

    return answer
