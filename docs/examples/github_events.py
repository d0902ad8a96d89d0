"""Forwards GitHub's webhook deliveries to a ctask schedule, once their signatures are verified.

Usage: WEBHOOK_SECRET=... python3 github_events.py PORT SCHEDULE
"""

import hmac
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = os.environ["WEBHOOK_SECRET"].encode()
PORT, SCHEDULE = int(sys.argv[1]), sys.argv[2]
LARGEST_BODY = 25 << 20


class Handler(BaseHTTPRequestHandler):
    timeout = 30

    def do_POST(self) -> None:
        self.send_response(self.forward())
        self.end_headers()

    def forward(self) -> int:
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= LARGEST_BODY:
            return 413
        body = self.rfile.read(length)
        signature = "sha256=" + hmac.new(SECRET, body, "sha256").hexdigest()
        if not hmac.compare_digest(signature.encode(), self.headers.get("X-Hub-Signature-256", "").encode()):
            return 401
        event = [f"--trigger={self.headers['X-GitHub-Event']}", f"--event-id={self.headers['X-GitHub-Delivery']}"]
        sent = subprocess.run(["ctask", "schedule", "trigger", SCHEDULE, *event, "--payload=-"], input=body, check=False)
        return 202 if sent.returncode == 0 else 422


ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
