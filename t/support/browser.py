"""Headless Chromium, kept off the network."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--disable-dev-shm-usage", "--window-size=1400,1000",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def open_browser():
    """A selenium driver; `get_log("browser")` has the console, policy violations included."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    driver = shutil.which("chromedriver")
    assert options.binary_location and driver, "install chromium and chromium-driver"
    # Chromium's sandbox refuses to start as root.
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(driver), options=options)
