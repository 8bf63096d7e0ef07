"""What a node says about itself, parsed."""

import http.client

from harness import PATIENCE_SECONDS


def fields_of(text, separator):
    pairs = (field.split("=", 1) for field in text.split(separator))
    return {name: int(value) if value.isdigit() else value for name, value in pairs}


def info(client, *sections):
    """Whole numbers are ints, and a value such as `keys=1,expires=0` is a dict."""
    reply = client("INFO", *sections or ["all"])
    lines = getattr(reply, "value", reply).decode().removeprefix("txt:").splitlines()
    pairs = (line.split(":", 1) for line in lines if ":" in line)
    return {
        name: fields_of(text, ",") if "=" in text else int(text) if text.isdigit() else text for name, text in pairs
    }


def http_get(port, path):
    """The status and the body."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def http_status(node, path):
    return http_get(node.port, path)[0]


def scrape(port):
    return http_get(port, "/metrics")[1]


def metrics(port):
    samples = (line.rsplit(" ", 1) for line in scrape(port).splitlines() if not line.startswith("#"))
    return {name: float(value) for name, value in samples}
