"""An OAuth token endpoint on loopback, for one client."""

import base64
import http.server
import json
import ssl
import threading
import time
import urllib.parse
from pathlib import Path

CLIENT_ID = "reports"
CLIENT_SECRET = "jacquard-1804"


def unsigned_jwt(claims: dict[str, object]) -> str:
    """A token of the kind that Kafka's default validator takes."""
    parts = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in ({"alg": "none"}, claims)]
    return ".".join(part.rstrip("=") for part in parts) + "."


class TokenEndpoint:
    """With `identity`, a PEM file that holds a certificate and its key, it speaks https."""

    def __init__(self, lifetime_seconds: float = 3600, identity: Path | None = None) -> None:
        self.is_down = False
        self.status_while_down = 503
        self.refused_while_down = 0
        self.expiries: dict[str, float] = {}  # By token, in the order of their issue.
        self.scopes: set[str] = set()
        endpoint = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                form = dict(urllib.parse.parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
                status, answer = self.answer(form)
                body = json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def answer(self, form: dict[str, str]) -> tuple[int, dict[str, object]]:
                if endpoint.is_down:
                    endpoint.refused_while_down += 1
                    return endpoint.status_while_down, {}
                is_form = self.headers["Content-Type"] == "application/x-www-form-urlencoded"
                if self.path != "/token" or not is_form or form.get("grant_type") != "client_credentials":
                    return 400, {"error": "invalid_request"}
                client = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
                if client != f"{CLIENT_ID}:{CLIENT_SECRET}":
                    return 401, {"error": "invalid_client", "error_description": f"{client} is unknown"}
                endpoint.scopes.add(form.get("scope", ""))
                expiry = time.time() + lifetime_seconds
                token = unsigned_jwt({"sub": CLIENT_ID, "exp": expiry})
                endpoint.expiries[token] = expiry
                return 200, {"access_token": token, "token_type": "Bearer", "expires_in": lifetime_seconds}

            def log_message(self, format: str, *arguments: object) -> None:
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"{'https' if identity else 'http'}://127.0.0.1:{self.server.server_port}/token"
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(identity)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def accepts(self, authorization: str | None) -> bool:
        """Whether the value of an Authorization header is a token of this endpoint that has not expired."""
        return self.expiries.get((authorization or "").removeprefix("Bearer "), 0) > time.time()

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()
