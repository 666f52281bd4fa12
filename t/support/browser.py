"""Headless Chromium, kept off the network, and what a reader does in it."""

import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

from .process import PATIENCE_SECONDS

LAPTOP, PHONE = (1400, 900), (390, 800)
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


def find(within, selector):
    return within.find_element(By.CSS_SELECTOR, selector)


def texts(within, selector):
    return [element.text for element in within.find_elements(By.CSS_SELECTOR, selector)]


def link(within, text):
    return within.find_element(By.LINK_TEXT, text)


def until(browser, condition):
    """Waits for `condition()`, during which the page may change."""
    return WebDriverWait(browser, PATIENCE_SECONDS, 0.02, [WebDriverException]).until(
        lambda _: condition())


def leave(browser, action):
    """Does something that loads another page, and waits for that."""
    old = find(browser, "html")
    action()
    until(browser, lambda: find(browser, "html") != old and
          browser.execute_script("return document.readyState") == "complete")


def is_in_sight(browser, element):
    """Whether its middle is on the screen, with nothing over it."""
    return browser.execute_script("""
        const box = arguments[0].getBoundingClientRect();
        return arguments[0].contains(
            document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));""", element)


def resize(browser, width, height):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})


def set_scheme(browser, scheme):
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                            {"features": [{"name": "prefers-color-scheme", "value": scheme}]})


def set_scripts(browser, are_on):
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not are_on})
