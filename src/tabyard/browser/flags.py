"""Builds Chrome's command line and first preferences."""

from collections.abc import Sequence
from pathlib import Path

from tabyard.cdp import Json
from tabyard.core.spec import Kind

# Chrome refuses port 1 itself, so a service that has no off switch gives up without a lookup.
_NOWHERE = "https://127.0.0.1:1/"

_AUTOMATION = (
    "--remote-debugging-pipe",
    "--remote-debugging-port=0",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-search-engine-choice-screen",
    "--disable-field-trial-config",
    "--disable-popup-blocking",
    "--disable-prompt-on-repost",
    "--deny-permission-prompts",
    "--disable-hang-monitor",
    "--disable-ipc-flooding-protection",
    "--allow-pre-commit-input",
    "--noerrdialogs",
    # A bar in one tab would hide the foot of its page once another tab has sized the window.
    "--disable-infobars",
    "--mute-audio",
    "--force-color-profile=srgb",
    # Clients wait for load events, which a page restored from this cache does not fire.
    "--disable-back-forward-cache",
    # An agent works in every tab, whichever is in front.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    # No keyring: a profile reads the same on every machine.
    "--password-store=basic",
    "--use-mock-keychain",
    # WebGL with no graphics card.
    "--enable-unsafe-swiftshader",
    "--use-angle=swiftshader-webgl",
    # Errors only. The shell would otherwise print pages' console messages.
    "--log-level=2",
)
_SILENCE = (
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-client-side-phishing-detection",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-sync",
    "--metrics-recording-only",
    "--no-service-autorun",
    f"--component-updater=url-source={_NOWHERE}",
    f"--gaia-url={_NOWHERE}",
    f"--gcm-checkin-url={_NOWHERE}",
    # All traffic is TCP, through the relay.
    "--disable-quic",
)
# These draw parts of Chrome's own window in renderers of their own.
WEBUI_PRELOADS = (
    "InitialWebUI",
    "PreloadTopChromeWebUI",
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxFullPopup",
    "WebUIOmniboxPopup",
    "WebUIReloadButton",
)
_DISABLED_FEATURES = (
    # These call Google.
    "AimEnabled",
    "AutofillServerCommunication",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PreconnectToSearch",
    "Prewarm",
    "Translate",
    # These would load another address than the one asked for, or wait for a person.
    "HttpsUpgrades",
    "HttpsFirstBalancedModeAutoEnable",
    "LocalNetworkAccessChecks",
    # These upset CDP clients.
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "PaintHolding",
    *WEBUI_PRELOADS,
    # The first page takes over the blank tab's renderer and frame, so these only add work.
    "RenderDocument",
    "SpareRendererForSitePerProcess",
)
_ENABLED_FEATURES = ("CDPScreenshotNewSurface",)
# The GPU and network services as threads of the browser. Only the GPU process needed the second zygote.
_IN_PROCESS = ("--in-process-gpu", "--no-unsandboxed-zygote")
_IN_PROCESS_FEATURES = ("NetworkServiceInProcess2",)
_BY_KIND = {
    Kind.HEADLESS: ("--headless", "about:blank"),
    Kind.HEADFUL: (
        "--ozone-platform=x11",
        "--window-position=0,0",
        "--window-size=1280,800",
        # A Chrome that opens its first window by itself also quits with its last.
        "--no-startup-window",
    ),
    Kind.SHELL: ("--site-per-process", "about:blank"),
}

# The GPU thread sets this while it starts. Adding a variable makes glibc move them all, and another thread
# that is reading one just then dies of signal 11. Changing one moves nothing.
PRESET_VARIABLES = {"VK_ICD_FILENAMES": "none"}

PREFERENCES: Json = {
    "alternate_error_pages": {"enabled": False},
    "autofill": {"credit_card_enabled": False, "profile_enabled": False},
    "browser": {"enable_spellchecking": False},
    "credentials_enable_autosignin": False,
    "credentials_enable_service": False,
    "net": {"network_prediction_options": 2},
    # A new tab would otherwise show the search engine's page.
    "newtab_page_location_override": "about:blank",
    "profile": {"password_manager_leak_detection": False},
    "safebrowsing": {"enabled": False},
    "search": {"suggest_enabled": False},
    "signin": {"allowed": False, "allowed_on_next_startup": False},
    # Chrome fetches a dictionary for each language named here, even with spell checking off.
    "spellcheck": {"dictionaries": [], "dictionary": ""},
    "translate": {"enabled": False},
}


def chrome_flags(
    kind: Kind, profile: Path, *, in_process: bool, more_features: Sequence[str] = ()
) -> list[str]:
    enabled = (*_ENABLED_FEATURES, *more_features, *(_IN_PROCESS_FEATURES if in_process else ()))
    return [
        f"--user-data-dir={profile}",
        *_AUTOMATION,
        *_SILENCE,
        f"--disable-features={','.join(_DISABLED_FEATURES)}",
        f"--enable-features={','.join(enabled)}",
        *(_IN_PROCESS if in_process else ()),
        *_BY_KIND[kind],
    ]
