"""Serves rows of features from baton over HTTP: GET /features?id=1&id=2&column=spend_30d"""

import argparse
import json
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

import baton


class Handler(BaseHTTPRequestHandler):
    def __init__(self, customers: baton.Table, *arguments: Any) -> None:
        self.customers = customers
        super().__init__(*arguments)

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path != "/features":
            self.answer(HTTPStatus.NOT_FOUND, {"error": "try /features?id=1"})
            return
        query = parse_qs(url.query)
        try:
            ids = [int(text) for text in query.get("id", [])]
            self.answer(HTTPStatus.OK, self.customers.get_many(ids, columns=query.get("column")))
        except (ValueError, baton.NoSuchColumn) as error:
            self.answer(HTTPStatus.BAD_REQUEST, {"error": str(error)})
        except baton.Error as error:
            self.answer(HTTPStatus.SERVICE_UNAVAILABLE, {"error": str(error)})

    def answer(self, status: HTTPStatus, body: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        # JSON has no exact form for a Decimal or a datetime, so those become text.
        self.wfile.write(json.dumps(body, default=str).encode() + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=7186, help="the node's port")
    parser.add_argument("--listen", type=int, default=8000, help="the port to serve on")
    options = parser.parse_args()
    with baton.connect(port=options.port) as db:
        handler = partial(Handler, db.table("customers"))
        with ThreadingHTTPServer(("127.0.0.1", options.listen), handler) as server, suppress(KeyboardInterrupt):
            print(f"serving on http://127.0.0.1:{server.server_port}", flush=True)
            server.serve_forever()


if __name__ == "__main__":
    main()
